//! Identifiers, records and their encodings. Pure. `docs/format.md` gives the byte layouts.

mod band;
mod chunk;
mod delta;
mod entry;
mod geometry;
mod ids;
mod op;
mod piece;
mod retention;
mod root;

pub(crate) use band::{BandRecord, Harm, Kind, Zone};
pub(crate) use chunk::{MAX_CHUNK_ENTRIES, decode_chunk, encode_chunk, encode_chunk_header};
pub(crate) use delta::{Delta, IndexChange, KeyChange, LogChange, Role};
pub use entry::{Entry, NewEntry, TimeRange};
pub(crate) use geometry::{Geometry, RING_START, ROOT_SLOT_BLOCKS, root_slot_start};
pub(crate) use ids::{BandId, Epoch, LogId};
pub use ids::{Offset, Timestamp};
pub(crate) use op::{Op, Placed, decode_ops, placed_in};
pub(crate) use piece::{Extent, Page, Piece, slice_extents};
pub use retention::Retention;
pub(crate) use retention::RetentionRecord;
pub(crate) use root::{
    ClockRecord, DiskRecord, Link, RingRecord, Root, ScrubRecord, Slot, SlotTag, Standing,
    WalRecord,
};

/// No store counts this far, so a number from a disk that is below it can be added to safely.
pub(crate) const MAX_COUNT: u64 = 1 << 62;

/// Bytes that passed their checksum but make no sense.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("malformed {0}")]
pub(crate) struct Malformed(pub &'static str);

#[inline]
fn put_varint(out: &mut Vec<u8>, value: u64) {
    prost::encoding::encode_varint(value, out);
}

#[inline]
fn take_varint(bytes: &mut bytes::Bytes) -> Result<u64, Malformed> {
    // Nearly all are this short.
    let (value, len) = match bytes[..] {
        [low @ ..0x80, ..] => (low.into(), 1),
        [low, high @ ..0x80, ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, 2),
        _ => return prost::encoding::decode_varint(bytes).map_err(|_| Malformed("number")),
    };
    bytes::Buf::advance(bytes, len);
    Ok(value)
}

/// Writes `value` as its distance from `base`, which is short when they are close.
fn put_relative(out: &mut Vec<u8>, value: i64, base: i64) {
    let distance = value.wrapping_sub(base);
    put_varint(out, ((distance << 1) ^ (distance >> 63)) as u64);
}

fn take_relative(bytes: &mut bytes::Bytes, base: i64) -> Result<i64, Malformed> {
    let zigzag = take_varint(bytes)?;
    Ok(base.wrapping_add((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)))
}

fn take_bytes(bytes: &mut bytes::Bytes, len: u64) -> Result<bytes::Bytes, Malformed> {
    if len > bytes.len() as u64 {
        return Err(Malformed("length"));
    }
    Ok(bytes.split_to(len as usize))
}
