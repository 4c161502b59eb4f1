//! Trims logs by their retention.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use futures_util::{StreamExt, stream};
use stripelog_disk::Priority;

use super::Site;
use crate::{
    Error, Result,
    commit::Change,
    format::{LogId, Offset, Piece, RetentionRecord, Role},
    mark::Mark,
};

/// A log may be past its retention by one part in so many, so that it is not trimmed all the time.
const SLACK: u64 = 32;
const SLACK_MILLIS: std::ops::RangeInclusive<u64> = 100..=3_600_000;
const LOGS_AT_ONCE: usize = 32;

/// When to look at logs again, by the store's clock.
#[derive(Default)]
struct Schedule {
    by_log: BTreeMap<LogId, (u64, RetentionRecord)>,
    by_time: BTreeSet<(u64, LogId)>,
}

impl Schedule {
    fn set(&mut self, id: LogId, plan: Option<(u64, RetentionRecord)>) {
        if let Some((due, _)) = self.by_log.remove(&id) {
            self.by_time.remove(&(due, id));
        }
        self.by_log.extend(plan.map(|plan| (id, plan)));
        self.by_time.extend(plan.map(|(due, _)| (due, id)));
    }
}

/// A search for the first entry that a log must keep.
struct Search {
    retention: RetentionRecord,
    start: Offset,
    released: Offset,
    /// How much more may go for the sake of size.
    excess_bytes: u64,
}

pub(crate) struct Expiry {
    site: Site,
    schedule: RefCell<Schedule>,
}

impl Expiry {
    pub(super) fn new(site: Site) -> Self {
        Self { site, schedule: RefCell::default() }
    }

    pub(super) async fn run(&self) {
        let clock = &self.site.bands.members.clock;
        loop {
            let news = self.site.listen();
            let mut ids = std::mem::take(&mut self.site.catalog.borrow_mut().may_expire);
            {
                let schedule = self.schedule.borrow();
                ids.retain(|&id| {
                    let planned = schedule.by_log.get(&id).map(|&(_, retention)| retention);
                    self.begin(id, false)
                        .is_some_and(|it| it.excess_bytes > 0 || Some(it.retention) != planned)
                });
                ids.extend(
                    schedule.by_time.range(..=(clock.now(), LogId(u64::MAX))).map(|it| it.1),
                );
            }
            let _ = self.expire(ids, false).await;
            let next = self.schedule.borrow().by_time.first().map(|&(due, _)| clock.until(due));
            self.site.wait(news, next).await;
        }
    }

    /// Trims every log as far as its retention allows.
    pub async fn expire_all(&self) -> Result<()> {
        let mut ids = self.site.catalog.borrow().logs.ids();
        ids.retain(|&id| self.begin(id, true).is_some());
        if !ids.is_empty() && self.site.catalog.borrow().has_changes() {
            self.site.agenda.flush().await?;
        }
        self.expire(ids, true).await
    }

    async fn expire(&self, ids: impl IntoIterator<Item = LogId>, is_exact: bool) -> Result<()> {
        let each = stream::iter(ids).map(|id| self.expire_one(id, is_exact));
        each.buffer_unordered(LOGS_AT_ONCE).fold(Ok(()), async |all, one| all.and(one)).await
    }

    fn begin(&self, id: LogId, is_exact: bool) -> Option<Search> {
        let catalog = self.site.catalog.borrow();
        let log =
            catalog.logs.get(id).filter(|log| log.role == Role::Log && log.retention.is_set())?;
        let released = log.index.released();
        // Until its last trim is reclaimed, a log's length is not known exactly.
        let excess = log.retention.bytes.filter(|_| released >= log.start).map(|limit| {
            Some(log.held_bytes().saturating_sub(limit))
                .filter(|&it| is_exact || it > limit / SLACK)
        });
        let excess_bytes = excess.flatten().unwrap_or(0);
        Some(Search { retention: log.retention, start: log.start, released, excess_bytes })
    }

    async fn expire_one(&self, id: LogId, is_exact: bool) -> Result<()> {
        let Some(search @ Search { retention, start, .. }) = self.begin(id, is_exact) else {
            self.schedule.borrow_mut().set(id, None);
            return Ok(());
        };
        let (before, mut oldest) = self.search(id, search).await;
        let mut outcome = Ok(());
        if before > start {
            let answer = self.site.committer.borrow_mut().submit_own(Change::Expire {
                id,
                before,
                retention,
            });
            match answer.await.map_err(|_| Error::Closed)? {
                Ok(trimmed) if trimmed.is_empty() => self.site.mark(Mark::ExpiryOvertaken),
                Ok(_) => self.site.mark(Mark::Expired),
                Err(failure) => {
                    self.site.catalog.borrow_mut().may_expire.insert(id);
                    (outcome, oldest) = (Err(failure.error), None);
                }
            }
        }
        let plan = retention.age_millis.zip(oldest).map(|(age, oldest)| {
            let slack = (age / SLACK).clamp(*SLACK_MILLIS.start(), *SLACK_MILLIS.end());
            let soonest = self.site.bands.members.clock.now() + slack;
            (oldest.saturating_add(age).max(soonest), retention)
        });
        self.schedule.borrow_mut().set(id, plan);
        outcome
    }

    /// The offset before which all may go, and no later than when the rest began to be stored.
    async fn search(&self, id: LogId, mut search: Search) -> (Offset, Option<u64>) {
        let (now, age) = (self.site.bands.members.clock.now(), search.retention.age_millis);
        let is_old = |stored: u64| age.is_some_and(|age| stored.saturating_add(age) <= now);
        let (mut before, mut stack) = (search.start, Vec::<Piece>::new());
        loop {
            let Some(piece) = stack.pop().or_else(|| {
                let catalog = self.site.catalog.borrow();
                let index = &catalog.logs.get(id)?.index;
                if index.released() != search.released {
                    search.excess_bytes = 0;
                }
                index.after(before).next()
            }) else {
                return (before, None);
            };
            // A page also counts what has been trimmed under it.
            let bytes =
                if piece.height == 0 || piece.start() >= before { piece.bytes } else { u64::MAX };
            if is_old(piece.stored) || search.excess_bytes >= bytes.max(1) {
                search.excess_bytes = search.excess_bytes.saturating_sub(bytes);
                before = piece.end();
            } else if piece.height > 0
                && (is_old(piece.first_stored()) || search.excess_bytes > 0)
                && let Ok(children) = self.site.reads.children(&piece, Priority::Upkeep).await
            {
                stack.extend(children.into_iter().rev().filter(|child| child.end() > before));
            } else {
                return (before, Some(piece.first_stored()));
            }
        }
    }
}
