//! The blocks of one shard: how they are sealed, read and verified.

use std::{ops::Range, rc::Rc};

use stripelog_disk::{Buffer, Context, Member, Priority};
use stripelog_ec::block::{self, BLOCK_BYTES, Identity, PAYLOAD_BYTES, Tag};

use crate::format::BandId;

/// Whether a set of shards, a bit for each, includes `shard`.
pub(crate) fn has(shards: u32, shard: usize) -> bool {
    shards >> shard & 1 == 1
}

/// The identity and the tag of a block. The tag repeats part of the identity, so that telling a
/// stale block from a fresh one does not rest on the checksum alone, and so that a row can be
/// checked without the index.
pub(super) fn describe(
    context: &Context,
    band: BandId,
    epoch: u64,
    shard: usize,
    row: u32,
) -> (Identity, Tag) {
    let identity = context.identity(block::Kind::Band, epoch, band.0, row.into());
    let mut tag = Tag::default();
    tag[..8].copy_from_slice(&epoch.to_le_bytes());
    tag[8..].copy_from_slice(&(band.0 as u32).to_le_bytes());
    (Identity { shard: shard as u8, ..identity }, tag)
}

/// Rows of one shard, on a disk that is present.
pub(super) struct ShardRows {
    pub hdd: Rc<Member>,
    /// The zone's first block.
    pub start: u64,
    pub band: BandId,
    pub shard: usize,
    pub rows: Range<u32>,
}

pub(super) struct Blocks {
    pub buffer: Buffer,
    /// For each block that belongs where it is, the epoch that wrote it.
    pub epochs: Vec<Option<u64>>,
}

impl ShardRows {
    pub async fn read(self, context: Rc<Context>, priority: Priority) -> Result<Blocks, String> {
        let Self { hdd, start, band, shard, rows } = self;
        let read = hdd.read_as(priority, start + u64::from(rows.start), rows.len()).await;
        let buffer = read.map_err(|fault| fault.to_string())?;
        let epoch_of = |(row, block): (u32, &[u8])| {
            let epoch = u64::from_le_bytes(*block[PAYLOAD_BYTES..].first_chunk()?);
            let (identity, tag) = describe(&context, band, epoch, shard, row);
            (block::verify(block, &identity) == Some(tag)).then_some(epoch)
        };
        Ok(Blocks { epochs: rows.zip(buffer.chunks(BLOCK_BYTES)).map(epoch_of).collect(), buffer })
    }
}
