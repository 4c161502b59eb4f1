//! Chooses the disks of a WAL stream, and turns streams into what a root says of them and back.

use stripelog_disk::{DiskId, Tier};
use stripelog_ec::{Code, block::PAYLOAD_BYTES};
use stripelog_wal::{Position, Ring, Stream};

use super::Members;
use crate::{
    format::{Epoch, Malformed, RingRecord, WalRecord},
    mark::Mark,
};

/// Bounds the memory of one frame, and keeps its rows within the tag's 16 bits.
const MAX_RECORD_BYTES: usize = 16 << 20;

impl Members {
    /// The longest commit that fits a ring, wherever the WAL may have to move.
    pub fn max_record_bytes(&self) -> usize {
        let shortest = self.seats().map(|seat| seat.record().ring_blocks).min().unwrap_or(0);
        (shortest as usize * PAYLOAD_BYTES).min(MAX_RECORD_BYTES)
    }

    /// A stream on the active SSDs or, if they cannot hold its parity, on the active HDDs, which
    /// have their quorum. Its rings take a little more than `buffer_bytes`, if they are that long.
    pub fn new_stream(&self, epoch: Epoch, buffer_bytes: usize) -> Stream {
        let (mut disks, mut widest) = (self.active(Tier::Ssd), self.geometry.wal_code);
        if disks.len() <= widest.parity() {
            self.context.mark(Mark::WalOnHdds);
            (disks, widest) = (self.active(Tier::Hdd), self.geometry.data_code);
        } else if disks.len() < widest.shards() {
            self.context.mark(Mark::WalNarrowed);
        }
        let code = Code::new(widest.data().min(disks.len() - widest.parity()), widest.parity());
        let code = code.expect("more disks than parity shards");
        let rings: Vec<Ring> = disks.iter().filter_map(|disk| self.ring(disk.label.disk)).collect();

        let per_ring = buffer_bytes / 4 * 5 / rings.len() * code.shards() / code.data();
        let wanted = per_ring.max(self.max_record_bytes().div_ceil(code.data()));
        let lengths = rings.iter().map(|ring| ring.blocks.end - ring.blocks.start);
        let span_blocks = lengths.fold(wanted.div_ceil(PAYLOAD_BYTES) as u64, u64::min);
        Stream { epoch: epoch.0, code, span_blocks, rings }
    }

    pub fn stream_of(&self, record: &WalRecord) -> Result<(Stream, Position), Malformed> {
        let rings = record.rings.iter().map(|ring| self.ring(DiskId(ring.disk)));
        let stream = Stream {
            epoch: record.epoch,
            code: record.code()?,
            span_blocks: record.span_blocks,
            rings: rings.collect::<Option<_>>().ok_or(Malformed("ring"))?,
        };
        let rings = record.rings.iter().map(|ring| ring.start).collect();
        Ok((stream, Position { frame: record.first_frame, rings }))
    }

    fn ring(&self, disk: DiskId) -> Option<Ring> {
        let seat = self.seat(disk)?;
        Some(Ring { disk, member: seat.member(), blocks: seat.record().ring() })
    }
}

impl WalRecord {
    /// Says that replay of `stream` begins at `start`.
    pub fn of(stream: &Stream, start: &Position) -> Self {
        let rings = stream.rings.iter().zip(&start.rings);
        Self {
            epoch: stream.epoch,
            data: stream.code.data() as u32,
            parity: stream.code.parity() as u32,
            span_blocks: stream.span_blocks,
            rings: rings.map(|(ring, &start)| RingRecord { disk: ring.disk.0, start }).collect(),
            first_frame: start.frame,
            sealed_at: None,
        }
    }
}
