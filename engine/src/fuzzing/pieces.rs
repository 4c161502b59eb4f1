//! Targets for what lies in bands.

use bytes::Bytes;
use prost::Message;
use stripelog_disk::Priority;

use super::{Target, Verdict, forge::Forge, memory::finish, with_case};
use crate::{
    catalog::Catalog,
    format::{
        Delta, IndexChange, Kind, LogChange, NewEntry, Offset, Page, Piece, Placed, Role,
        TimeRange, Timestamp, encode_chunk_header,
    },
};

/// A link of the checkpoint chain, restored into the catalog and the band table.
pub const CHECKPOINT: Target = Target {
    run: |input| Forge::new().try_with_link(input),
    sample: || {
        let mut forge = Forge::new();
        let bands = forge.bands.space.table().take_changes(true);
        Delta { bands, ..whole_state(&mut forge.catalog) }.encode_to_vec()
    },
};

pub(super) fn whole_state(catalog: &mut Catalog) -> Delta {
    let ids = catalog.logs.ids().into_iter();
    let indexes = ids.filter_map(|id| catalog.take_index_change(id, true)).collect();
    Delta { indexes, ..catalog.freeze(true, 0).delta }
}

/// A piece and the entries in its extents.
pub const CHUNK: Target = Target {
    run: |input| with_case(input, |case: StoredPiece| case.try_at_height(0)),
    sample: || {
        let times = TimeRange { min: Timestamp(-5), max: Timestamp(90) };
        let entries = [
            NewEntry::new("plain").arrive(Offset(0), Timestamp(70)),
            NewEntry::new("full").records(3).tag(2).times(times).arrive(Offset(1), Timestamp(80)),
        ];
        let (mut piece, mut stored) = (Piece::of_entry(&entries[0]), Vec::new());
        piece.cover(&Piece::of_entry(&entries[1]));
        encode_chunk_header(&mut stored, entries.iter());
        stored.extend(entries.iter().flat_map(|entry| &entry.data));
        StoredPiece { piece, stored: stored.into(), is_blob: false }.encode_to_vec()
    },
};

/// A piece and the index page in its extents.
pub const INDEX_PAGE: Target = Target {
    run: |input| with_case(input, |case: StoredPiece| case.try_at_height(1)),
    sample: || {
        let pieces = sample_pieces(&Forge::new(), Role::Log, "log");
        let mut piece = Piece { height: 3, ..pieces[0].clone() };
        pieces[1..].iter().for_each(|next| piece.cover(next));
        let stored = Page { pieces }.encode_to_vec().into();
        StoredPiece { piece, stored, is_blob: false }.encode_to_vec()
    },
};

/// Bands as a bypass record describes them, and extents that are read from them.
pub const BAND_EXTENTS: Target = Target {
    run: |input| {
        with_case(input, |Placed { piece, bands }| {
            let forge = Forge::new();
            let pins: Vec<_> =
                bands.into_iter().map(|band| forge.bands.space.claim(band)).collect();
            let read = finish(forge.bands.read(piece.extents.iter(), Priority::Urgent));
            assert!(read.iter().all(|bytes| bytes.len() as u64 == piece.stored_bytes()));
            Verdict::of(read.is_ok() && pins.iter().all(Result::is_ok))
        })
    },
    sample: || sample_placed().encode_to_vec(),
};

fn sample_pieces(forge: &Forge, role: Role, name: &str) -> Vec<Piece> {
    let logs = &forge.catalog.logs;
    let log = logs.named(role, name).and_then(|id| logs.get(id)).expect("in the sample");
    log.index.after(Offset(0)).collect()
}

/// The bytes of the sample's blob, as an entry that bypassed the WAL.
pub(super) fn sample_placed() -> Placed {
    let forge = Forge::new();
    let piece = sample_pieces(&forge, Role::Blob, "blob").remove(0);
    let band = forge.bands.space.table().get(piece.extents[0].band()).expect("in the sample");
    Placed { piece, bands: vec![(*band).clone()] }
}

#[derive(Message)]
struct StoredPiece {
    #[prost(message, required, tag = "1")]
    piece: Piece,
    #[prost(bytes = "bytes", tag = "2")]
    stored: Bytes,
    #[prost(bool, tag = "3")]
    is_blob: bool,
}

impl StoredPiece {
    /// Tries the store with one more log, which has this piece, at least this high, as its index.
    fn try_at_height(self, height: u32) -> Verdict {
        let forge = Forge::new();
        let Some(extents) = forge.store(Kind::Index, &self.stored) else { return Verdict::Refused };
        let piece = Piece { extents, height: self.piece.height.max(height), ..self.piece };
        let id = forge.catalog.next_log();
        let log = LogChange {
            id,
            role: if self.is_blob { Role::Blob } else { Role::Log }.into(),
            name: Some("forged".to_owned()),
            start: piece.start,
            end: piece.end().0,
            ..LogChange::default()
        };
        let pieces = vec![piece.encode_to_vec().into()];
        let index = IndexChange { id, held_bytes: piece.bytes, pieces, ..IndexChange::default() };
        let delta = Delta {
            logs: vec![log],
            indexes: vec![index],
            bands: forge.bands.space.table().take_changes(false),
            next_log: id + 1,
            ..Delta::default()
        };
        forge.try_with_link(&delta.encode_to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piece_that_starts_as_a_cached_one_but_is_longer_is_refused() {
        let mut case = StoredPiece::decode(&(INDEX_PAGE.sample)()[..]).unwrap();
        let mut page = Page::decode(case.stored).unwrap();
        let extents = page.pieces[0].extents.repeat(2);
        let last = page.pieces.last_mut().unwrap();
        *last = Piece { extents, height: 0, bytes: 0, ..last.clone() };
        case.stored = page.encode_to_vec().into();
        assert_eq!(case.try_at_height(1), Verdict::Refused);
    }
}
