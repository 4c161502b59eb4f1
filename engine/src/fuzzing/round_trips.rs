//! What is encoded decodes to the same, for seeded values that favour the extremes.

use fastrand::Rng;
use prost::Message;

use super::{forge::Forge, pieces::sample_placed, wal::sample_ops};
use crate::{
    format::{
        Delta, Entry, Extent, LogId, NewEntry, Offset, Op, Page, Piece, Slot, SlotTag, TimeRange,
        Timestamp, decode_ops, encode_chunk_header,
    },
    fuzzing::CHECKPOINT,
};

fn for_each_seed(check: impl Fn(&mut Rng)) {
    (0..500).for_each(|seed| check(&mut Rng::with_seed(seed)));
}

fn time(rng: &mut Rng) -> Timestamp {
    Timestamp([i64::MIN, i64::MAX, rng.i64(..) >> rng.u8(..64)][rng.usize(..8).min(2)])
}

fn new_entry(rng: &mut Rng) -> NewEntry {
    let data: Vec<u8> = (0..rng.usize(..300)).map(|_| rng.u8(..)).collect();
    let (one, other) = (time(rng), time(rng));
    NewEntry {
        data: data.into(),
        records: (rng.u32(..) >> rng.u8(..32)).max(1),
        tag: rng.u8(..) >> rng.u8(..8),
        times: rng.bool().then(|| TimeRange { min: one.min(other), max: one.max(other) }),
    }
}

fn entries(rng: &mut Rng) -> Vec<Entry> {
    let mut end = Offset(rng.u64(..1 << 60));
    let entries = (0..rng.usize(1..20)).map(|_| {
        let entry = new_entry(rng).arrive(end, time(rng));
        end = entry.end();
        entry
    });
    entries.collect()
}

fn covering(pieces: &[Piece]) -> Piece {
    let mut whole = pieces[0].clone();
    pieces[1..].iter().for_each(|next| whole.cover(next));
    whole
}

#[test]
fn operations_read_back() {
    let placed = Box::new(sample_placed());
    for_each_seed(|rng| {
        let log = LogId(rng.u64(..1 << 60) >> rng.u8(..60));
        let mut ops = sample_ops(log);
        ops.extend([Op::Clock(time(rng)), Op::AppendPlaced(log, placed.clone())]);
        ops.extend((0..5).map(|_| Op::Append(log, new_entry(rng))));
        rng.shuffle(&mut ops);
        let (first_clock, mut frame) = (time(rng), Vec::new());
        let mut clock = first_clock;
        for op in &ops {
            let before = frame.len();
            op.encode(&mut frame, clock);
            assert!(frame.len() - before <= op.max_encoded_bytes());
            if let Op::Clock(time) = op {
                clock = *time;
            }
        }
        assert_eq!(decode_ops(frame.into(), first_clock).collect::<Result<Vec<_>, _>>(), Ok(ops));
    });
}

#[test]
fn chunks_and_bare_entries_read_back() {
    for_each_seed(|rng| {
        let entries = entries(rng);
        let pieces: Vec<Piece> = entries.iter().map(Piece::of_entry).collect();
        let bare = Piece { bare_tag: Some(entries[0].tag.into()), ..pieces[0].clone() };
        assert_eq!(bare.entries(entries[0].data.clone()), Ok(entries[..1].to_vec()));

        let mut stored = Vec::new();
        encode_chunk_header(&mut stored, entries.iter());
        stored.extend(entries.iter().flat_map(|entry| &entry.data));
        assert_eq!(covering(&pieces).entries(stored.into()), Ok(entries));
    });
}

#[test]
fn index_pages_read_back() {
    for_each_seed(|rng| {
        let mut pieces: Vec<Piece> = entries(rng).iter().map(Piece::of_entry).collect();
        for piece in &mut pieces {
            let (band, row, offset, len) = (rng.u64(..), rng.u32(..), rng.u64(..), piece.bytes + 3);
            piece.extents.push(Extent {
                band,
                row,
                stripe_rows: 1,
                offset,
                len,
                epoch: rng.u64(..),
            });
        }
        let stored = Page { pieces: pieces.clone() }.encode_to_vec();
        assert_eq!(Piece { height: 1, ..covering(&pieces) }.children(stored.into()), Ok(pieces));
    });
}

#[test]
fn a_restored_checkpoint_describes_itself_as_it_was_written() {
    let written = Delta::decode(&(CHECKPOINT.sample)()[..]).unwrap();
    let mut catalog = crate::catalog::Catalog::new(1 << 30);
    catalog.restore(written.clone()).unwrap();
    assert_eq!(
        Delta { bands: written.bands.clone(), ..super::pieces::whole_state(&mut catalog) },
        written
    );
}

#[test]
fn root_slots_and_their_tags_read_back() {
    let root = Forge::new().root;
    for_each_seed(|rng| {
        let slot = Slot { reserved_epoch: rng.u64(..), root: root.clone() };
        let body = slot.encode_to_vec();
        assert_eq!(SlotTag::decode(SlotTag::of(&body).encode()), SlotTag::of(&body));
        assert_eq!(Slot::decode(&body[..]), Ok(slot));
    });
}
