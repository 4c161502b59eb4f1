//! The one stripe writer and reader.

mod reader;
mod writer;

use std::rc::Rc;

use futures_util::{StreamExt, stream};
use stripelog_ec::block::{self, BLOCK_BYTES, Identity, PAYLOAD_BYTES, Tag};

use crate::{Options, format::Extent, members::Members, space::Space};
pub(crate) use reader::Unreadable;

/// Stripes that one write keeps in flight: one on the disks while the next is encoded.
const STRIPES_PER_WRITE: usize = 2;
/// Bypass writes that run beside a flush.
pub(crate) const BYPASS_WRITES: usize = 2;

const DISCARDS_AT_ONCE: usize = 8;
/// No checkpoint can run meanwhile.
const DISCARDS_IN_A_ROUND: usize = 64;

pub(crate) struct Bands {
    pub members: Rc<Members>,
    pub space: Space,
    stripe_rows: u32,
}

impl Bands {
    pub fn new(members: Rc<Members>, space: Space, options: &Options) -> Self {
        let stripes = STRIPES_PER_WRITE * (1 + BYPASS_WRITES);
        let affordable = options.stripes_bytes() / stripes / members.geometry.data_code.shards();
        let rows = options.shard_bytes.min(affordable) / BLOCK_BYTES;
        let stripe_rows = rows.clamp(1, members.geometry.zone_rows as usize) as u32;
        Self { members, space, stripe_rows }
    }

    /// The data in a full stripe.
    pub fn stripe_bytes(&self) -> usize {
        self.stripe_rows as usize * self.members.geometry.data_code.data() * PAYLOAD_BYTES
    }

    /// Gives the space of freed zones back to the file system, where the disks are files. Nothing
    /// that has been promised space may be waiting for it. Says whether more are left.
    pub async fn discard_some(&self) -> bool {
        let zones = self.space.table().take_undiscarded(DISCARDS_IN_A_ROUND);
        let rows = self.members.geometry.zone_rows.into();
        let places = zones.iter().filter_map(|&zone| self.members.locate(zone));
        stream::iter(places)
            .for_each_concurrent(DISCARDS_AT_ONCE, |(hdd, start)| hdd.discard(start, rows))
            .await;
        let mut table = self.space.table();
        table.give_back(&zones);
        table.has_undiscarded()
    }

    /// The identity and the tag of a block. The tag repeats part of the identity, so that telling
    /// a stale block from a fresh one does not rest on the checksum alone, and so that a row can be
    /// checked without the index.
    fn describe(&self, run: &Extent, shard: usize, row: u32) -> (Identity, Tag) {
        let identity =
            self.members.context.identity(block::Kind::Band, run.epoch, run.band, row.into());
        let mut tag = Tag::default();
        tag[..8].copy_from_slice(&run.epoch.to_le_bytes());
        tag[8..].copy_from_slice(&(run.band as u32).to_le_bytes());
        (Identity { shard: shard as u8, ..identity }, tag)
    }
}
