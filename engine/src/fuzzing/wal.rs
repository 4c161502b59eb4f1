//! Targets for what lies in rings.

use std::future::poll_fn;

use bytes::Bytes;
use futures_util::StreamExt;
use prost::Message;
use stripelog_disk::Tier;
use stripelog_ec::block::{Kind, PAYLOAD_BYTES, Tag};
use stripelog_wal::{Ending, Position, Survey, Writer};

use super::{
    Target, Verdict, forge::Forge, memory::finish, pieces::sample_placed, roots::sealed, with_case,
};
use crate::format::{Epoch, KeyChange, LogId, NewEntry, Offset, Op, Placed, TimeRange, Timestamp};

/// The blocks of a stream's rings, scanned and read back as frames.
pub const WAL_RING: Target = Target {
    run: |input| with_case(input, Rings::survey),
    sample: || {
        let wide_frame = (0..2).flat_map(|row| (0..3).map(move |shard| (0, 15_000, row, shard)));
        let narrow_frame = (0..2).map(|shard| (1, 100, 0, shard));
        let blocks = wide_frame.chain(narrow_frame).map(|(frame, payload_bytes, row, shard)| {
            let position = 2 * frame + row;
            RingBlock { ring: shard, position, frame, payload_bytes, row, shard, in_flight: 0 }
        });
        Rings { blocks: blocks.collect(), start: 15, sealed_at: None, absent: 0 }.encode_to_vec()
    },
};

/// Frames of operations, replayed into the catalog.
pub const WAL_OPERATIONS: Target = Target {
    run: |input| with_case(input, Frames::try_store),
    sample: || {
        let log = LogId(Forge::new().catalog.next_log());
        let frame = |op: Op| {
            let mut raw = Vec::new();
            op.encode(&mut raw, Timestamp(0));
            Frame { raw: raw.into(), log: 0, placed: None }
        };
        let mut frames: Vec<Frame> = sample_ops(log).into_iter().map(frame).collect();
        frames.push(Frame { raw: Bytes::new(), log: log.0, placed: Some(sample_placed()) });
        Frames { frames }.encode_to_vec()
    },
};

/// Every kind of operation but a placed append, on logs numbered from `log` on.
pub(super) fn sample_ops(log: LogId) -> Vec<Op> {
    let (blob, doomed) = (LogId(log.0 + 1), LogId(log.0 + 2));
    let times = TimeRange { min: Timestamp(-5), max: Timestamp(90) };
    vec![
        Op::CreateLog(log, "replayed".to_owned()),
        Op::Append(log, NewEntry::new("full").records(3).tag(2).times(times)),
        Op::Clock(Timestamp(70)),
        Op::Seal(log),
        Op::Trim(log, Offset(1)),
        Op::StageBlob(blob),
        Op::Append(blob, NewEntry::new("bytes").records(5)),
        Op::NameBlob(blob, "replayed".to_owned()),
        Op::StageBlob(doomed),
        Op::Delete(doomed),
        Op::SetKey(KeyChange { key: "key".into(), value: Some("new".into()) }),
    ]
}

#[derive(Message)]
struct RingBlock {
    #[prost(uint32, tag = "1")]
    ring: u32,
    /// Counted from the stream's start.
    #[prost(uint32, tag = "2")]
    position: u32,
    #[prost(uint32, tag = "3")]
    frame: u32,
    #[prost(uint32, tag = "4")]
    payload_bytes: u32,
    #[prost(uint32, tag = "5")]
    row: u32,
    #[prost(uint32, tag = "6")]
    shard: u32,
    #[prost(uint32, tag = "7")]
    in_flight: u32,
}

impl RingBlock {
    fn tag(&self) -> Tag {
        let place = self.row & 0xffff | (self.shard & 0xff) << 16 | self.in_flight << 24;
        let words = [self.frame, self.payload_bytes, place].map(u32::to_le_bytes);
        std::array::from_fn(|at| words[at / 4][at % 4])
    }
}

#[derive(Message)]
struct Rings {
    #[prost(message, repeated, tag = "1")]
    blocks: Vec<RingBlock>,
    #[prost(uint32, tag = "2")]
    start: u32,
    #[prost(uint64, optional, tag = "3")]
    sealed_at: Option<u64>,
    /// A bit for each ring.
    #[prost(uint32, tag = "4")]
    absent: u32,
}

impl Rings {
    fn survey(self) -> Verdict {
        let Forge { disks, bands, root, .. } = Forge::new();
        let (members, context) = (&bands.members, &bands.members.context);
        // On the HDDs, which are enough for frames with several data shards.
        for ssd in members.active(Tier::Ssd) {
            ssd.set_aside(String::new());
        }
        members.activate();
        let mut stream = members.new_stream(Epoch(root.epoch), 1 << 20);
        for block in &self.blocks {
            let ring = &stream.rings[block.ring as usize % stream.rings.len()];
            let position = u64::from(self.start) + u64::from(block.position);
            let identity = context.identity(Kind::Ring, stream.epoch, ring.disk.0.into(), position);
            let at = ring.blocks.start + position % (ring.blocks.end - ring.blocks.start);
            disks.0[ring.disk.0 as usize].put(at, sealed(&[], &identity, block.tag()).into());
        }
        for (bit, ring) in stream.rings.iter_mut().enumerate() {
            ring.member.take_if(|_| self.absent >> bit & 1 == 1);
        }
        let start = Position { frame: 0, rings: vec![self.start.into(); stream.rings.len()] };
        let survey = finish(Survey::take(context.clone(), stream, &start, self.sealed_at));
        let is_read = finish(survey.frames().all(async |frame| frame.is_ok()));
        Verdict::of(is_read && survey.ending == Ending::Whole && survey.end_frame > 0)
    }
}

/// Any bytes, and then perhaps a placed append, whose numbers mutations can so reach.
#[derive(Message)]
struct Frame {
    #[prost(bytes = "bytes", tag = "1")]
    raw: Bytes,
    #[prost(uint64, tag = "2")]
    log: u64,
    #[prost(message, optional, tag = "3")]
    placed: Option<Placed>,
}

#[derive(Message)]
struct Frames {
    #[prost(message, repeated, tag = "1")]
    frames: Vec<Frame>,
}

impl Frames {
    fn try_store(self) -> Verdict {
        let Forge { disks, bands, root, .. } = Forge::new();
        let wal = root.wal.expect("the sample was not closed");
        let (stream, start) = bands.members.stream_of(&wal).expect("the sample is sound");
        let mut writer = Writer::new(bands.members.context.clone(), PAYLOAD_BYTES);
        writer.start(stream, start);
        // Each takes a block of every ring.
        for Frame { raw, log, placed } in self.frames.into_iter().take(wal.span_blocks as usize) {
            let mut payload = raw.to_vec();
            if let Some(placed) = placed {
                Op::AppendPlaced(LogId(log), Box::new(placed)).encode(&mut payload, Timestamp(0));
            }
            if (1..=PAYLOAD_BYTES).contains(&payload.len()) {
                writer.push(0, |out| out.extend(payload));
                finish(poll_fn(|cx| writer.poll_durable(cx)));
            }
        }
        disks.try_everything()
    }
}
