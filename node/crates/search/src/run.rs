//! One search, from the indexes of a topic's partitions to its answer.

use std::{cmp::Reverse, collections::BTreeMap, io, ops::Range, sync::Arc};

use futures_util::future::join_all;
use stripelog_engine::{Error, Log};

use crate::{
    Answer, Cursor, Hit, SearchError,
    error::engine_error,
    find::{Found, Gatherer, Patience, fetch, lanes},
    keep::{Index, View, Workers, blocking},
    limits::MAX_PAGE_BYTES,
    piece::Piece,
};

/// A search indexes this many of the latest records for itself, if the index has not got to them.
const MAX_OWN_RECORDS: u64 = 50_000;
/// A log is read backwards in at most this many runs, since gaps can make its offsets vast.
const MAX_STRIDES: u64 = 100;

type Result<T> = std::result::Result<T, SearchError>;

/// A partition, as this search sees it.
struct Source {
    index: Arc<Index>,
    view: View,
    /// Where its log ended when the search began.
    end: u64,
}

impl Source {
    /// Where its log starts now. One that has been deleted has nothing left.
    fn start(&self) -> u64 {
        self.index.partition.watch.offsets().map_or(u64::MAX, |offsets| offsets.start.0)
    }

    fn unindexed(&self) -> Range<u64> {
        self.view.end.max(self.start()).min(self.end)..self.end
    }

    fn damaged(&self, offset: u64, error: &io::Error) -> SearchError {
        if let Some(Error::Closed) = engine_error(error) {
            return Error::Closed.into();
        }
        self.index.report_damage(&self.view, offset);
        SearchError::Damaged(error.to_string())
    }
}

pub struct Run {
    sources: BTreeMap<u32, Source>,
}

impl Run {
    /// Waits until the indexes have the records that were acknowledged by now.
    pub async fn catch_up(indexes: &[Arc<Index>]) -> Result<Self> {
        let sources = join_all(indexes.iter().map(async |index| {
            let end = match index.partition.watch.offsets() {
                Err(Error::NoSuchLog(_)) => 0,
                offsets => offsets?.end.0,
            };
            let source = Source { index: index.clone(), view: index.view_up_to(end).await, end };
            Ok((index.partition.number, source))
        }));
        Ok(Self { sources: sources.await.into_iter().collect::<Result<_>>()? })
    }

    pub async fn answer(
        self,
        workers: &Arc<Workers>,
        gatherer: Gatherer,
        patience: Patience,
    ) -> Result<Answer> {
        let mut gatherer = self.search_pieces(gatherer).await?;
        let (mut unindexed, mut own_records) = (0, 0);
        for source in self.sources.values() {
            let records = source.end - source.unindexed().start;
            if source.view.is_stalled || own_records + records <= MAX_OWN_RECORDS {
                own_records += records;
                gatherer = search_log(source, workers, gatherer, &mut unindexed).await?;
                source.index.promise(source.end);
            } else {
                unindexed += records;
            }
            source.index.promise(source.view.end);
            let (start, pieces) = (source.start(), source.view.pieces.iter());
            let live = pieces.map(|piece| &piece.description).filter(|it| it.end > start);
            unindexed += live.map(|it| it.unindexed()).sum::<u64>();
        }
        Ok(Answer { unindexed, ..self.read_hits(gatherer.finish(), patience).await? })
    }

    async fn search_pieces(&self, mut gatherer: Gatherer) -> Result<Gatherer> {
        let mut pieces = Vec::new();
        for (&partition, source) in &self.sources {
            let start = source.start();
            let bounded = |piece: &Arc<Piece>| {
                Some((gatherer.bound(partition, piece)?, start, piece.clone()))
            };
            pieces.extend(source.view.pieces.iter().filter_map(bounded));
        }
        pieces.sort_unstable_by_key(|(bound, ..)| Reverse(*bound));
        // Told apart from the outcome, which a panic would not give.
        let (reached, last_reached) = tokio::sync::watch::channel(None);
        let searched = blocking(move || {
            for (Cursor { partition, .. }, start, piece) in pieces {
                reached.send_replace(Some((partition, piece.description.start)));
                gatherer.add(partition, start, &piece)?;
            }
            Ok(gatherer)
        });
        searched.await.map_err(|error| match *last_reached.borrow() {
            Some((partition, offset)) => self.sources[&partition].damaged(offset, &error),
            None => Error::Closed.into(),
        })
    }

    async fn read_hits(&self, found: Found, patience: Patience) -> Result<Answer> {
        let Found { places, mut has_more, total, histogram } = found;
        let logs =
            self.sources.iter().map(|(&number, it)| (number, it.index.partition.log.clone()));
        let logs = Arc::new(BTreeMap::<u32, Log>::from_iter(logs));
        let lanes = Vec::from_iter(lanes(&places));
        let max_bytes = MAX_PAGE_BYTES / lanes.len().max(1);
        let fetched = join_all(lanes.iter().map(|&lane| {
            let (lane, logs, patience) = (lane.to_vec(), logs.clone(), patience.clone());
            blocking(move || Ok(fetch(&lane, &logs, max_bytes, &patience)))
        }));
        let (mut hits, mut last) = (Vec::new(), None);
        for (fetched, lane) in fetched.await.into_iter().zip(lanes) {
            let fetched =
                fetched.map_err(failure)?.map_err(|(place, error)| match engine_error(&error) {
                    // The log's loss is not the index's, until a salvage has given the records up.
                    Some(lost @ Error::Lost { .. }) => lost.clone().into(),
                    _ => self.sources[&place.partition].damaged(place.offset, &error),
                })?;
            let is_cut = fetched.len() < lane.len();
            last = lane[..fetched.len()].last().copied();
            hits.extend(fetched.into_iter().flatten());
            if is_cut || hits.iter().map(Hit::bytes).sum::<usize>() > MAX_PAGE_BYTES {
                has_more |= last != places.last().copied() || is_cut;
                break;
            }
        }
        Ok(Answer { total, hits, next: last.filter(|_| has_more), histogram, ..Answer::default() })
    }
}

fn failure(error: io::Error) -> SearchError {
    engine_error(&error)
        .map_or_else(|| SearchError::Damaged(error.to_string()), |it| it.clone().into())
}

/// Searches the records that the index lacks, through pieces that are dropped one by one. The latest go
/// first, so that once a page is full the engine passes over most of the others by their times.
async fn search_log(
    source: &Source,
    workers: &Arc<Workers>,
    mut gatherer: Gatherer,
    unindexed: &mut u64,
) -> Result<Gatherer> {
    let (partition, mut left) = (&source.index.partition, source.unindexed());
    let stride = MAX_OWN_RECORDS.max((left.end - left.start) / MAX_STRIDES);
    while !left.is_empty() {
        let mut run = left.start.max(left.end.saturating_sub(stride))..left.end;
        left.end = run.start;
        while !run.is_empty() {
            let built = workers.build(&partition.log, run.clone(), gatherer.times()).await;
            let piece = Piece::in_memory(built.map_err(failure)?.piece, &workers.cache);
            let (number, start) = (partition.number, source.start());
            run.start = piece.description.end;
            *unindexed += piece.description.unindexed();
            let search = move || gatherer.add(number, start, &piece).map(|()| gatherer);
            gatherer = blocking(search).await.map_err(failure)?;
        }
    }
    Ok(gatherer)
}
