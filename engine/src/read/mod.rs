//! Finds entries: in the buffer, else through the index, the cache and the bands.

mod allowance;
mod cache;
mod walk;

use std::{cell::RefCell, ops::Range, rc::Rc};

use bytes::Bytes;
use stripelog_disk::Priority;

use crate::{
    Error, Options, Result,
    band::{Bands, Unreadable},
    catalog::{Buffered, Catalog, Log},
    format::{Entry, LogId, Malformed, Offset, Piece, Role, TimeRange, slice_extents},
    mark::Mark,
};
use allowance::Allowance;
use cache::Cache;

const MAX_BATCH_BYTES: usize = 4 << 20;
/// Bounds a batch of small entries, whose descriptions outweigh their bytes.
const MAX_BATCH_ENTRIES: usize = 8192;
/// A reader that fetches this much at once is catching up, and gives way to others.
const SCAN_FROM_BYTES: usize = 1 << 20;
/// How often a read starts over because data moved under it.
const MAX_RETRIES: usize = 8;

/// The entries that a read is after.
#[derive(Clone, Debug)]
pub(crate) struct Want {
    pub log: LogId,
    pub offsets: Range<Offset>,
    pub times: TimeRange,
    /// How much to fetch beyond the first chunk.
    pub ahead_bytes: usize,
    /// Whether offsets count bytes, so that part of an entry can be read alone.
    pub is_blob: bool,
}

impl Want {
    fn covers(&self, piece: &Piece) -> bool {
        piece.end() > self.offsets.start
            && piece.start() < self.offsets.end
            && piece.times().overlaps(self.times)
    }

    fn covers_entry(&self, entry: &Entry) -> bool {
        entry.end() > self.offsets.start
            && entry.offset < self.offsets.end
            && entry.times.overlaps(self.times)
    }
}

/// All the wanted entries, possibly none, from the wanted start up to `next`.
#[derive(Debug)]
pub(crate) struct Batch {
    pub entries: Vec<Entry>,
    pub next: Offset,
    pub log_end: Offset,
}

/// Where the next wanted entries are.
enum Source {
    Memory(Vec<Entry>, Offset),
    /// One page, or a run of pieces of height 0.
    Bands(Vec<Piece>),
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

/// The first page among `pieces` that `want` covers, or the first few pieces of height 0.
fn choose(pieces: impl Iterator<Item = Piece>, want: &Want) -> Vec<Piece> {
    let in_range = pieces.take_while(|piece| piece.start() < want.offsets.end);
    let mut covered = in_range.filter(|piece| want.covers(piece));
    let Some(first) = covered.next() else { return Vec::new() };
    let (mut bytes, mut records) = (first.stored_bytes(), 0);
    let is_chunk = |piece: &Piece| piece.height == 0 && !piece.is_gap;
    let takes_more = is_chunk(&first);
    let more = covered.take_while(|piece| {
        bytes = bytes.saturating_add(piece.stored_bytes());
        // Entries are not counted in pieces, but none is shorter than its header.
        records += piece.records.min(piece.stored_bytes().saturating_sub(piece.bytes) / 2);
        takes_more
            && is_chunk(piece)
            && bytes <= want.ahead_bytes as u64
            && records <= MAX_BATCH_ENTRIES as u64
    });
    std::iter::once(first).chain(more).collect()
}

fn locate(log: &Log, want: &Want) -> Source {
    let indexed = choose(log.index.after(want.offsets.start), want);
    if !indexed.is_empty() {
        return Source::Bands(indexed);
    }
    let (mut entries, mut bytes) = (Vec::new(), 0);
    for buffered in log.buffer.after(want.offsets.start) {
        match buffered {
            Buffered::InMemory(entry) if want.covers_entry(entry) => {
                bytes += entry.data.len();
                entries.push(entry.clone());
                if bytes > want.ahead_bytes || entries.len() == MAX_BATCH_ENTRIES {
                    return Source::Memory(entries, entry.end());
                }
            }
            Buffered::Placed(piece) if want.covers(piece) && entries.is_empty() => {
                return Source::Bands(vec![(**piece).clone()]);
            }
            Buffered::Placed(piece) if want.covers(piece) => {
                return Source::Memory(entries, piece.start());
            }
            _ if buffered.end() >= want.offsets.end => break,
            _ => {}
        }
    }
    Source::Memory(entries, log.end)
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

    pub async fn batch(&self, mut want: Want, name: &str) -> Result<Batch> {
        let is_scan = want.ahead_bytes >= SCAN_FROM_BYTES && !want.is_blob;
        let priority = if is_scan { Priority::Scan } else { Priority::Urgent };
        want.ahead_bytes = want.ahead_bytes.min(self.max_batch_bytes);
        let context = &self.bands.members.context;
        let mut retries = 0..MAX_RETRIES;
        loop {
            let moves = self.bands.space.table().moves();
            let (source, log_end) =
                self.inspect(&want, name, |log| (locate(log, &want), log.end))?;
            let found = match source {
                Source::Memory(entries, next) => Ok((detach(entries), next)),
                Source::Bands(pieces) => self.descend(pieces, &want, priority).await,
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
    ) -> Result<(Vec<Entry>, Offset), (Range<Offset>, Option<Unreadable>)> {
        while pieces[0].height > 0 {
            let page = &pieces[0];
            let children = self.children(page, Priority::Urgent).await;
            let children = children.map_err(|cause| (page.offsets(), Some(cause)))?;
            let chosen = choose(children.into_iter(), want);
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
