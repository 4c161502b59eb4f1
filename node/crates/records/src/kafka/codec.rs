//! The four ways in which producers compress the records of a batch.

use std::borrow::Cow;

use super::error::BadBatch;
use crate::inflate::{gunzip, inflate, unzstd};

/// Java's snappy streams start with this and two version numbers. Others send one bare block.
const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";

/// The records in `body`. Compressed ones may take up to `limit` bytes.
pub(super) fn decode(codec: u16, body: &[u8], limit: usize) -> Result<Cow<'_, [u8]>, BadBatch> {
    let mut out = Vec::new();
    match codec {
        0 => return Ok(Cow::Borrowed(body)),
        1 => gunzip(body, limit, &mut out)?,
        2 => unsnappy(body, limit, &mut out)?,
        3 => unlz4(body, limit, &mut out)?,
        4 => unzstd(body, limit, &mut out)?,
        other => return Err(BadBatch::UnknownCodec(other)),
    }
    Ok(Cow::Owned(out))
}

fn unlz4(mut body: &[u8], limit: usize, out: &mut Vec<u8>) -> Result<(), BadBatch> {
    inflate(lz4_flex::frame::FrameDecoder::new(&mut body), limit, out)?;
    // This decoder stops after one frame, and those of some consumers do not.
    body.is_empty().then_some(()).ok_or(BadBatch::UNDECODABLE)
}

fn unsnappy(body: &[u8], limit: usize, out: &mut Vec<u8>) -> Result<(), BadBatch> {
    let Some(stream) = body.strip_prefix(XERIAL_MAGIC) else {
        return unsnappy_block(body, limit, out);
    };
    let mut blocks = stream.get(8..).ok_or(BadBatch::UNDECODABLE)?;
    while !blocks.is_empty() {
        let (len, rest) = blocks.split_first_chunk().ok_or(BadBatch::UNDECODABLE)?;
        let split = rest.split_at_checked(u32::from_be_bytes(*len) as usize);
        let (block, rest) = split.ok_or(BadBatch::UNDECODABLE)?;
        unsnappy_block(block, limit, out)?;
        blocks = rest;
    }
    Ok(())
}

fn unsnappy_block(block: &[u8], limit: usize, out: &mut Vec<u8>) -> Result<(), BadBatch> {
    let len = snap::raw::decompress_len(block).map_err(|_| BadBatch::UNDECODABLE)?;
    let start = out.len();
    if len > limit - start {
        return Err(BadBatch::TooLarge);
    }
    // Three bytes of snappy stand for 64 at most, so a higher claim is not worth the memory.
    if len / 22 > block.len() {
        return Err(BadBatch::UNDECODABLE);
    }
    out.resize(start + len, 0);
    let decoded = snap::raw::Decoder::new().decompress(block, &mut out[start..]);
    decoded.map(drop).map_err(|_| BadBatch::UNDECODABLE)
}
