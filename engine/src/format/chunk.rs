//! A chunk: consecutive entries of one log in a band, all their headers and then all their bytes.

use bytes::Bytes;

use super::{
    Entry, Malformed, Offset, Piece, TimeRange, Timestamp, entry::Header, put_relative, put_varint,
    take_bytes, take_relative, take_varint,
};

/// Keeps the entries that a read decodes at once few, however short they are.
pub(crate) const MAX_CHUNK_ENTRIES: usize = 4096;

/// Packs the first of `entries`, and as many more as make up to `chunk_bytes`. Gives a piece with no
/// extents yet, the chunk, and the entries that are left.
pub(crate) fn encode_chunk(entries: &[Entry], chunk_bytes: usize) -> (Piece, Bytes, &[Entry]) {
    let mut piece = Piece::of_entry(&entries[0]);
    let mut count = 1;
    while let Some(next) = entries.get(count)
        && count < MAX_CHUNK_ENTRIES
        && piece.bytes as usize + next.data.len() <= chunk_bytes
        && piece.records + u64::from(next.records) <= u32::MAX.into()
    {
        piece.cover(&Piece::of_entry(next));
        count += 1;
    }
    let (packed, rest) = entries.split_at(count);
    let mut chunk = Vec::new();
    encode_chunk_header(&mut chunk, packed.iter());
    chunk.reserve_exact(piece.bytes as usize);
    packed.iter().for_each(|entry| chunk.extend_from_slice(&entry.data));
    (piece, chunk.into(), rest)
}

pub(crate) fn encode_chunk_header<'a>(
    out: &mut Vec<u8>,
    entries: impl ExactSizeIterator<Item = &'a Entry>,
) {
    put_varint(out, entries.len() as u64);
    let mut previous = 0;
    for entry in entries {
        put_relative(out, entry.arrived.0, previous);
        previous = entry.arrived.0;
        let times = Some(entry.times).filter(|&times| times != TimeRange::at(entry.arrived));
        let len = entry.data.len() as u64;
        Header { len, records: entry.records, tag: entry.tag, times }.encode(out, entry.arrived);
    }
}

pub(crate) fn decode_chunk(mut bytes: Bytes, start: Offset) -> Result<Vec<Entry>, Malformed> {
    let mut headers = Vec::new();
    let mut arrived = Timestamp(0);
    for _ in 0..take_varint(&mut bytes)? {
        arrived = Timestamp(take_relative(&mut bytes, arrived.0)?);
        headers.push((Header::decode(&mut bytes, arrived)?, arrived));
    }
    let mut entries = Vec::with_capacity(headers.len());
    for (header, arrived) in headers {
        let data = take_bytes(&mut bytes, header.len)?;
        let offset = entries.last().map_or(start, Entry::end);
        entries.push(header.with_data(data).arrive(offset, arrived));
    }
    if bytes.is_empty() { Ok(entries) } else { Err(Malformed("chunk")) }
}
