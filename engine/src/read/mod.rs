//! Finds entries: in the buffer, else through the index, the cache and the bands.

mod allowance;
mod cache;
mod choice;
mod walk;

use std::{cell::RefCell, ops::Range, rc::Rc};

use bytes::Bytes;
use stripelog_disk::Priority;

use crate::{
    Error, Options, Result,
    band::{Bands, Unreadable},
    catalog::{Catalog, Log},
    format::{Entry, Malformed, Offset, Piece, Role, TimeRange, slice_extents},
    mark::Mark,
};
use allowance::Allowance;
use cache::Cache;
pub(crate) use choice::Want;
use choice::{Source, choose, locate};

const MAX_BATCH_BYTES: usize = 4 << 20;

/// How often a read starts over because data moved under it.
const MAX_RETRIES: usize = 8;

/// All the wanted entries, possibly none, from the wanted start up to `next`.
#[derive(Debug)]
pub(crate) struct Batch {
    pub entries: Vec<Entry>,
    pub next: Offset,
    pub log_end: Offset,
}

pub(crate) struct Reads {
    bands: Rc<Bands>,
    catalog: Rc<RefCell<Catalog>>,
    cache: RefCell<Cache>,
    allowance: Allowance,
    max_batch_bytes: usize,
}

impl From<Malformed> for Unreadable {
    fn from(malformed: Malformed) -> Self {
        Self(malformed.to_string())
    }
}

impl Reads {
    pub fn new(bands: Rc<Bands>, catalog: Rc<RefCell<Catalog>>, options: &Options) -> Self {
        Self {
            bands,
            catalog,
            cache: RefCell::new(Cache::new(options.cache_bytes())),
            allowance: Allowance::new(options.reads_bytes()),
            max_batch_bytes: MAX_BATCH_BYTES.min(options.reads_bytes() / 4),
        }
    }

    fn data_shards(&self) -> usize {
        self.bands.members.geometry.data_code.data()
    }

    /// Looks at a log, if `want` starts within it. `name` is for errors.
    fn inspect<T>(&self, want: &Want, name: &str, look: impl FnOnce(&Log) -> T) -> Result<T> {
        let catalog = self.catalog.borrow();
        let log = catalog.logs.get(want.log).filter(|log| want.is_blob || log.role == Role::Log);
        let log = log.ok_or_else(|| Error::NoSuchLog(name.to_owned()))?;
        match want.offsets.start {
            offset if offset < log.start => {
                Err(Error::Trimmed { log: name.to_owned(), offset, start: log.start })
            }
            offset if offset > log.end => {
                Err(Error::PastEnd { log: name.to_owned(), offset, end: log.end })
            }
            _ => Ok(look(log)),
        }
    }

    /// Before it reads chunks from bands, it tells `on_plan` where the batch will end if all goes well.
    pub async fn batch(
        &self,
        mut want: Want,
        name: &str,
        mut on_plan: impl FnMut(Offset),
    ) -> Result<Batch> {
        let priority = if want.is_scan() { Priority::Scan } else { Priority::Urgent };
        want.ahead_bytes = want.ahead_bytes.min(self.max_batch_bytes);
        let context = &self.bands.members.context;
        let mut retries = 0..MAX_RETRIES;
        loop {
            let moves = self.bands.space.table().moves();
            let (source, log_end) =
                self.inspect(&want, name, |log| (locate(log, &want, self.data_shards()), log.end))?;
            let found = match source {
                Source::Memory(entries, next) => Ok((detach(entries), next)),
                Source::Bands(pieces) => self.descend(pieces, &want, priority, &mut on_plan).await,
            };
            let (offsets, cause) = match found {
                Ok((entries, next)) => return Ok(Batch { entries, next, log_end }),
                Err(hole) => hole,
            };
            // The band may have been freed under the read, which is no loss.
            let still_there = self.inspect(&want, name, |_| ());
            still_there.inspect_err(|_| context.mark(Mark::ReadOvertakenByTrim))?;
            let (log, offsets) =
                (name.to_owned(), offsets.start.max(want.offsets.start)..offsets.end);
            match cause {
                None => return Err(Error::Skipped { log, offsets }),
                Some(_)
                    if moves != self.bands.space.table().moves() && retries.next().is_some() =>
                {
                    context.mark(Mark::ReadOvertakenByMove);
                }
                Some(Unreadable(cause)) => return Err(Error::Lost { log, offsets, cause }),
            }
        }
    }

    /// Fails with offsets that cannot be read, and the cause unless they are a gap.
    async fn descend(
        &self,
        mut pieces: Vec<Piece>,
        want: &Want,
        priority: Priority,
        on_plan: impl FnOnce(Offset),
    ) -> Result<(Vec<Entry>, Offset), (Range<Offset>, Option<Unreadable>)> {
        while pieces[0].height > 0 {
            let page = &pieces[0];
            let children = self.children(page, Priority::Urgent).await;
            let children = children.map_err(|cause| (page.offsets(), Some(cause)))?;
            let chosen = choose(children.into_iter(), want, self.data_shards());
            if chosen.is_empty() {
                return Ok((Vec::new(), page.end()));
            }
            pieces = chosen;
        }
        if want.times == TimeRange::ALL && pieces[0].start() > want.offsets.start {
            return Err((want.offsets.start..pieces[0].start(), Some(Malformed("index").into())));
        }
        if pieces[0].is_gap {
            return Err((pieces[0].offsets(), None));
        }
        if want.is_blob {
            pieces.iter_mut().for_each(|piece| clip(piece, &want.offsets));
        }
        on_plan(pieces[pieces.len() - 1].end());
        let mut entries = self.entries(&pieces, priority).await;
        if entries.is_err() && pieces.len() > 1 {
            // What lies before the loss can still be had.
            pieces.truncate(1);
            entries = self.entries(&pieces, priority).await;
        }
        let offsets = pieces[0].start()..pieces[pieces.len() - 1].end();
        let mut entries = entries.map_err(|cause| (offsets.clone(), Some(cause)))?;
        entries.retain(|entry| want.covers_entry(entry));
        Ok((entries, offsets.end))
    }

    /// The pieces that a page lists.
    pub async fn children(
        &self,
        page: &Piece,
        priority: Priority,
    ) -> Result<Vec<Piece>, Unreadable> {
        self.bands.members.context.mark(Mark::IndexPageRead);
        Ok(page.children(self.fetch(std::slice::from_ref(page), priority).await?)?)
    }

    async fn entries(
        &self,
        pieces: &[Piece],
        priority: Priority,
    ) -> Result<Vec<Entry>, Unreadable> {
        let stored_bytes = pieces.iter().map(Piece::stored_bytes).sum::<u64>() as usize;
        // Once as blocks, and once without their trailers.
        let _grant = self.allowance.take(stored_bytes.saturating_mul(2)).await;
        let mut stored = self.fetch(pieces, priority).await?;
        let mut entries = Vec::new();
        for piece in pieces {
            entries.append(&mut piece.entries(stored.split_to(piece.stored_bytes() as usize))?);
        }
        Ok(entries)
    }

    async fn fetch(&self, pieces: &[Piece], priority: Priority) -> Result<Bytes, Unreadable> {
        // A scan would only push out what others will ask for again.
        let key = match pieces {
            [piece] if piece.bare_tag.is_none() => piece.extents.first().copied(),
            _ => None,
        };
        // Pieces from a disk may start alike and yet differ in length.
        if let Some(cached) = key.and_then(|key| self.cache.borrow_mut().get(&key))
            && cached.len() as u64 == pieces[0].stored_bytes()
        {
            return Ok(cached);
        }
        let bytes =
            self.bands.read(pieces.iter().flat_map(|piece| &piece.extents), priority).await?;
        if let Some(key) = key {
            self.cache.borrow_mut().insert(key, bytes.clone());
        }
        Ok(bytes)
    }
}

/// Copies buffered entries out of their frames, which a slow reader would else keep in memory whole.
fn detach(mut entries: Vec<Entry>) -> Vec<Entry> {
    let mut copy =
        Bytes::from(entries.iter().map(|entry| &entry.data[..]).collect::<Vec<_>>().concat());
    entries.iter_mut().for_each(|entry| entry.data = copy.split_to(entry.data.len()));
    entries
}

/// Narrows a bare piece of a blob to the bytes at `offsets`, which it overlaps.
fn clip(piece: &mut Piece, offsets: &Range<Offset>) {
    if piece.bare_tag.is_some() {
        let (start, end) = (offsets.start.max(piece.start()).0, offsets.end.min(piece.end()).0);
        piece.extents = slice_extents(&piece.extents, start - piece.start..end - piece.start);
        (piece.start, piece.records, piece.bytes) = (start, end - start, end - start);
    }
}
