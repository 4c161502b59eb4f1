//! Reads the records of a page from the log.

use std::{collections::BTreeMap, io};

use stripelog_engine::{Error, Log, Offset, Wait};
use stripelog_records::for_each_at;

use super::patience::Patience;
use crate::{Cursor, Hit};

const MAX_LANES: usize = 8;
/// Records that are this near are likely to come with one read.
const NEAR_OFFSETS: u64 = 2048;

/// Cuts a page into runs that are worth reading side by side.
pub fn lanes(places: &[Cursor]) -> impl ExactSizeIterator<Item = &[Cursor]> {
    let mut reads =
        Vec::from_iter(places.iter().map(|it| (it.partition, it.offset / NEAR_OFFSETS)));
    reads.sort_unstable();
    reads.dedup();
    places.chunks(places.len().div_ceil((reads.len() / 2).clamp(1, MAX_LANES)).max(1))
}

/// Reads the first of `places`, and those after it up to `max_bytes`. It gives `None` for a record that
/// has been trimmed since it was found. A failure comes with the place.
pub fn fetch(
    places: &[Cursor],
    logs: &BTreeMap<u32, Log>,
    max_bytes: usize,
    patience: &Patience,
) -> Result<Vec<Option<Hit>>, (Cursor, io::Error)> {
    let mut unread = BTreeMap::from_iter(
        places.iter().zip(0..).map(|(it, rank)| ((it.partition, it.offset), rank)),
    );
    let (mut hits, mut bytes) = (vec![None; places.len()], 0);
    for (rank, place @ &Cursor { partition, offset, .. }) in places.iter().enumerate() {
        if !unread.contains_key(&(partition, offset)) {
            continue;
        }
        if bytes > max_bytes {
            hits.truncate(rank);
            break;
        }
        patience.check().map_err(|error| (*place, error))?;
        let entry = match logs[&partition].read(Offset(offset)..=Offset(offset)).next().wait() {
            Err(Error::Trimmed { .. } | Error::NoSuchLog(_)) => continue,
            Ok(Some(entry)) => entry,
            Ok(None) => {
                return Err((*place, io::Error::other("it names a record that is not there")));
            }
            Err(error) => return Err((*place, io::Error::other(error))),
        };
        let in_entry = unread.range((partition, entry.offset.0)..(partition, entry.end().0));
        let offsets = Vec::from_iter(in_entry.map(|(&(_, offset), _)| offset));
        let read = for_each_at(&entry, &offsets, |record| {
            let (key, value) = (record.key.map(Vec::from), record.value.map(Vec::from));
            bytes += key.iter().chain(&value).map(Vec::len).sum::<usize>();
            if let Some(rank) = unread.remove(&(partition, record.offset)) {
                let Cursor { time, offset, .. }: Cursor = places[rank];
                hits[rank] = Some(Hit { partition, offset, time, key, value });
            }
        });
        read.map_err(|error| (*place, io::Error::other(error)))?;
    }
    Ok(hits)
}
