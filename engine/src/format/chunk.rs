//! A chunk: consecutive entries of one log in a band, all their headers and then all their bytes.

use bytes::Bytes;

use super::{
    Entry, Malformed, Offset, TimeRange, Timestamp, entry::Header, put_relative, put_varint,
    take_bytes, take_relative, take_varint,
};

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
