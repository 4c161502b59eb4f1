//! Decides when to empty sparse and narrow bands, to flatten indexes, and to join short chunks.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use async_lock::Mutex;
use futures_lite::future::yield_now;
use stripelog_ec::block::BLOCK_BYTES;

use super::{
    Site,
    edit::Aim,
    losses::Lost,
    pass::{Outcome, pass},
};
use crate::{
    format::{BandId, LogId, Offset},
    mark::Mark,
    space::{Urge, choose_victims},
};

/// Each pass reads index pages of every log, so it takes on up to this part of what is stored.
const PASS_PART: u64 = 128;
const LEAST_PASS_BANDS: u64 = 8;
/// Joining may write one byte for so many that are flushed, and this many in each second.
const JOIN_PART: i64 = 128;
const JOIN_BYTES_PER_SECOND: i64 = 32 << 10;
const LOGS_JOINED_AT_ONCE: usize = 256;

/// The first offset of each log from which there is something to do.
type Backlog = BTreeMap<LogId, Offset>;

#[derive(Default)]
struct State {
    unflat: Backlog,
    unjoined: Backlog,
    join_credit_bytes: i64,
    credited_at: Duration,
    /// The dirt at which it last found nothing to gain, when space was short and when it was not.
    short_clean_at: Option<u64>,
    idle_clean_at: Option<u64>,
    next_idle_look: Duration,
}

pub(super) struct Cleaner {
    site: Site,
    /// Held for a whole pass, since a checkpoint takes one batch at a time.
    state: Mutex<State>,
}

impl Cleaner {
    pub fn new(site: Site) -> Self {
        let now = site.now();
        let state = State {
            credited_at: now,
            next_idle_look: now + site.options.clean_after,
            ..State::default()
        };
        let logs = site.catalog.borrow().logs.ids();
        site.agenda.folded.borrow_mut().extend(logs.into_iter().map(|id| (id, Offset(0))));
        Self { site, state: Mutex::new(state) }
    }

    pub async fn run(&self) {
        loop {
            let news = self.site.listen();
            let pause = self.step(&mut *self.state.lock().await).await;
            if pause != Some(Duration::ZERO) {
                self.site.wait(news, pause).await;
            }
        }
    }

    /// Does the most pressing thing. Gives how long nothing else will be due, if that is known.
    async fn step(&self, state: &mut State) -> Option<Duration> {
        let (site, demand) = (&self.site, &self.site.bands.demand);
        let dirt = demand.dirt();
        if demand.is_blocked() {
            let has_gained = self.clean(Urge::Blocked).await.0;
            demand.answer((!has_gained).then_some(dirt));
            site.committer.borrow_mut().wake();
            return Some(Duration::ZERO);
        }
        if !site.takes_writes() {
            return None;
        }
        if state.short_clean_at != Some(dirt) && self.is_short() {
            state.short_clean_at = (!self.clean(Urge::Short).await.0).then_some(dirt);
            return Some(Duration::ZERO);
        }
        if state.idle_clean_at != Some(dirt) && site.now() >= state.next_idle_look {
            let (has_gained, has_unripe) = self.clean(Urge::Idle(site.options.clean_after)).await;
            if !has_gained {
                state.idle_clean_at = (!has_unripe).then_some(dirt);
                state.next_idle_look =
                    site.now() + (site.options.clean_after / 2).max(Duration::from_secs(1));
            }
            return Some(Duration::ZERO);
        }
        self.sort_new_pages(state).await;
        if !state.unflat.is_empty() {
            self.flatten(state, false).await;
            return Some(Duration::ZERO);
        }
        let join_in = self.join(state).await;
        let look_in = (state.idle_clean_at != Some(dirt))
            .then(|| state.next_idle_look.saturating_sub(site.now()));
        join_in.into_iter().chain(look_in).min()
    }

    fn is_short(&self) -> bool {
        let mut table = self.site.bands.space.table();
        table.reserve().is_short()
            || !table.reserve().can_grow(self.site.options.buffer_bytes() as u64)
    }

    /// Says whether it gained space, and whether bands were passed over that may yet be worth it.
    async fn clean(&self, urge: Urge) -> (bool, bool) {
        let bands = &self.site.bands;
        let (victims, blocks): (_, Vec<_>) = {
            let mut table = bands.space.table();
            let stored = table.zones().taken() / bands.members.geometry.data_code.shards() as u64;
            // Its bands become free only as it ends, and a blocked commit holds up all behind it.
            let share = if urge == Urge::Blocked { 0 } else { stored / PASS_PART };
            let most = share.max(LEAST_PASS_BANDS) * table.reserve().band_bytes();
            let room = table.reserve().cleaning_room(most).min(most);
            let victims = choose_victims(&table, &bands.members, urge, room);
            let records = victims.bands.iter().filter_map(|&band| table.get(band));
            let blocks = records.map(|band| (band.id(), table.occupied_blocks(&band))).collect();
            (victims, blocks)
        };
        let (mut count, mut written_blocks) = (victims.bands.len(), 0);
        while count > 0 {
            let some = victims.bands[..count].iter().copied().collect();
            let outcome = self.empty(some, urge != Urge::Blocked).await;
            written_blocks += outcome.written_blocks;
            // Chunks that reach into other bands move whole, so they can need more room than was counted.
            count = if outcome.lacked_room { count / 2 } else { 0 };
        }
        // A victim that is left over was closed, and so now wastes the rest of its rows too.
        let table = bands.space.table();
        let still_taken = |band| {
            table
                .get(band)
                .filter(|it| it.live_bytes > 0)
                .map_or(0, |it| table.occupied_blocks(&it))
        };
        let (before, after) =
            blocks.into_iter().fold((0, written_blocks), |(before, after), (band, blocks)| {
                (before + blocks, after + still_taken(band))
            });
        let has_gained = after < before;
        if has_gained {
            self.site.mark(Mark::Cleaned);
        }
        (has_gained, victims.has_unripe)
    }

    fn all_logs(&self) -> impl Iterator<Item = (LogId, Offset)> + use<> {
        self.site.catalog.borrow().logs.ids().into_iter().map(|id| (id, Offset(0)))
    }

    async fn empty(&self, victims: BTreeSet<BandId>, gives_way: bool) -> Outcome {
        if victims.is_empty() {
            return Outcome::default();
        }
        victims.iter().for_each(|&band| self.site.bands.space.table().close(band));
        let may_go_on = |_: &Outcome| !(gives_way && self.site.bands.demand.is_blocked());
        pass(&self.site, &Aim::Empty(victims), self.all_logs(), true, may_go_on).await
    }

    /// Moves what can be read out of `bands`, whatever that costs. Says whether it moved anything.
    pub async fn evacuate(&self, bands: BTreeSet<BandId>) -> bool {
        let _turn = self.state.lock().await;
        self.empty(bands, true).await.rewrites > 0
    }

    /// Makes gaps of the pieces that were found `lost`, if they still are and no disk has failed since.
    pub async fn give_up(&self, lost: Lost) {
        let _turn = self.state.lock().await;
        let aim = Aim::GiveUp(lost);
        while pass(&self.site, &aim, self.all_logs(), true, |_| true).await.rewrites > 0 {}
    }

    /// Cleans and flattens all that is worth it.
    pub async fn tidy(&self) {
        let mut state = self.state.lock().await;
        self.sort_new_pages(&mut state).await;
        self.flatten(&mut state, true).await;
        while self.clean(Urge::Short).await.0 {}
    }

    async fn sort_new_pages(&self, state: &mut State) {
        let chunk_bytes = self.site.options.chunk_bytes;
        for (nth, (id, from)) in self.site.agenda.folded.take().into_iter().enumerate() {
            if nth % 64 == 63 {
                yield_now().await;
            }
            let catalog = self.site.catalog.borrow();
            for piece in catalog.logs.get(id).into_iter().flat_map(|log| log.index.after(from)) {
                for (aim, backlog) in
                    [(Aim::Flatten, &mut state.unflat), (Aim::Join, &mut state.unjoined)]
                {
                    if aim.concerns(&piece, chunk_bytes) {
                        let from = backlog.entry(id).or_insert(piece.start());
                        *from = piece.start().min(*from);
                    }
                }
            }
        }
    }

    async fn flatten(&self, state: &mut State, is_urgent: bool) {
        let (logs, demand) = (std::mem::take(&mut state.unflat), &self.site.bands.demand);
        let outcome =
            pass(&self.site, &Aim::Flatten, logs.clone(), is_urgent, |_| !demand.is_blocked())
                .await;
        if !outcome.is_finished {
            state.unflat = logs;
        }
    }

    /// Joins chunks if there is credit for that. Gives how long it is until there will be again.
    async fn join(&self, state: &mut State) -> Option<Duration> {
        let (site, most) = (&self.site, self.site.options.upkeep_bytes() as i64);
        let seconds = (site.now() - state.credited_at).as_secs();
        state.credited_at += Duration::from_secs(seconds);
        let earned = site.agenda.flushed_bytes.take().min(1 << 60) as i64 / JOIN_PART
            + seconds as i64 * JOIN_BYTES_PER_SECOND;
        state.join_credit_bytes = (state.join_credit_bytes + earned).min(4 * most);
        if state.unjoined.is_empty() {
            return None;
        }
        if state.join_credit_bytes < most {
            let lacking = most - state.join_credit_bytes;
            return Some(Duration::from_secs((lacking / JOIN_BYTES_PER_SECOND) as u64 + 1));
        }
        let logs = Vec::from_iter(
            std::iter::from_fn(|| state.unjoined.pop_first()).take(LOGS_JOINED_AT_ONCE),
        );
        let cost = |outcome: &Outcome| outcome.written_blocks as i64 * BLOCK_BYTES as i64;
        let may_go_on =
            |it: &Outcome| cost(it) < state.join_credit_bytes && !site.bands.demand.is_blocked();
        let outcome = pass(site, &Aim::Join, logs.clone(), false, may_go_on).await;
        state.join_credit_bytes -= cost(&outcome);
        if !outcome.is_finished {
            state.unjoined.extend(logs);
        }
        if outcome.rewrites > 0 {
            site.bands.demand.note_dirt();
        }
        Some(Duration::ZERO)
    }
}
