//! Moves shards off the HDDs that are out, leaving or too full, and out of zones that give read errors.
//!
//! It keeps no record of its own: what is left to do is whatever the band table still has there.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet, VecDeque},
    rc::Rc,
    time::Duration,
};

use futures_channel::oneshot;
use futures_util::{StreamExt, stream::FuturesUnordered};
use stripelog_disk::DiskId;

use super::{
    Site,
    cleaner::Cleaner,
    placement::{Disks, Placement, shards_to_level},
    repair::Repair,
};
use crate::{
    Error, Result,
    band::{Bands, has},
    format::{BandId, BandRecord, DiskRecord, Kind},
    mark::Mark,
    members::millis,
    space::{Repairing, SpareZone},
};

const MAX_LANES: usize = 8;
/// How far down the queue it looks for a band whose disks are idle.
const LOOK_AHEAD: usize = 512;
const RETRY_AFTER: Duration = Duration::from_secs(3600);
/// Planning goes over every band, so one that came to nothing is not repeated at each checkpoint.
const REPLAN_AFTER: Duration = Duration::from_secs(60);

const NO_OTHER_DISK: &str =
    "every HDD that works holds a shard of the same data already; replace the disk, or add one";
const NO_ROOM: &str =
    "the other HDDs have no room; replace the disk, add one, or trim or delete a log";
const UNREADABLE: &str =
    "some data lacks more shards than it has parity; reconnect the disks, or salvage the store";

/// How far the repair of lost, failed or leaving HDDs has come. Lengths are those on these disks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RebuildStatus {
    /// What has been rebuilt since it began, or since the store was opened.
    pub done_bytes: u64,
    /// What is still on them.
    pub left_bytes: u64,
    /// What is left of the grace period, if it has not begun.
    pub starts_in: Option<Duration>,
    /// Why it cannot go on, and what to do.
    pub obstacle: Option<String>,
}

/// The disks to empty, those that leave first, and the disks that do not work.
#[derive(PartialEq)]
struct Situation {
    due: Vec<DiskRecord>,
    broken: Vec<DiskId>,
    epochs: u64,
}

#[derive(Default)]
struct Round {
    has_progressed: bool,
    had_work: bool,
    /// Whether some band is pinned or in another repair for now.
    must_wait: bool,
    obstacle: Option<&'static str>,
    for_cleaner: BTreeSet<BandId>,
    /// For each band, the shard that moves only to level the disks.
    to_level: BTreeMap<BandId, usize>,
}

pub(crate) struct Rebuild {
    site: Site,
    repair: Rc<Repair>,
    cleaner: Rc<Cleaner>,
    demands: RefCell<Vec<oneshot::Sender<Result<()>>>>,
    done_bytes: Cell<u64>,
    obstacle: Cell<Option<&'static str>>,
    /// Bands that were tried in vain, and the number of epochs and the time when that began.
    shelved: RefCell<(BTreeSet<BandId>, u64, Duration)>,
}

impl Rebuild {
    pub(super) fn new(site: Site, repair: Rc<Repair>, cleaner: Rc<Cleaner>) -> Self {
        Self {
            site,
            repair,
            cleaner,
            demands: RefCell::default(),
            done_bytes: Cell::new(0),
            obstacle: Cell::new(None),
            shelved: RefCell::default(),
        }
    }

    /// Ends the grace period, and resolves when nothing more can be done.
    pub async fn demand(&self) -> Result<()> {
        let (demand, answer) = oneshot::channel();
        self.demands.borrow_mut().push(demand);
        self.shelved.borrow_mut().0.clear();
        self.site.bands.announce();
        answer.await.unwrap_or(Err(Error::Closed))
    }

    /// The HDDs that are out or leaving, each with the time until its rebuild.
    fn awaited(&self) -> impl Iterator<Item = (DiskRecord, Duration)> {
        let (members, grace) = (&self.site.bands.members, millis(self.site.options.rebuild_after));
        let is_demanded = self.demands.borrow().iter().any(|demand| !demand.is_canceled());
        members.seats().filter(|seat| seat.record().is_hdd).filter_map(move |seat| {
            let record = seat.record();
            let since = if record.is_leaving { None } else { Some(record.out_since?) };
            let since = since.filter(|_| !is_demanded && seat.is_current());
            Some((
                record,
                since.map_or(Duration::ZERO, |it| members.clock.until(it.saturating_add(grace))),
            ))
        })
    }

    fn zones_on(&self, disk: &DiskRecord) -> u64 {
        self.site.bands.space.table().zones().taken_on(disk.id()).into()
    }

    fn zone_bytes(&self) -> u64 {
        self.site.bands.members.geometry.zone_bytes()
    }

    pub fn status(&self) -> Option<RebuildStatus> {
        let awaited: Vec<_> = self.awaited().filter(|(disk, _)| self.zones_on(disk) > 0).collect();
        let starts_in = awaited.iter().map(|&(_, wait)| wait).min()?;
        let table = self.site.bands.space.table();
        let zones = table.live_from(0).flat_map(|band| &band.zones);
        let left =
            zones.filter(|zone| awaited.iter().any(|(disk, _)| disk.id == zone.disk)).count();
        Some(RebuildStatus {
            done_bytes: self.done_bytes.get(),
            left_bytes: left as u64 * self.zone_bytes(),
            starts_in: Some(starts_in).filter(|wait| !wait.is_zero()),
            obstacle: self.obstacle.get().map(str::to_owned),
        })
    }

    fn situation(&self) -> Situation {
        let due = self.awaited().filter(|(_, wait)| wait.is_zero()).map(|(disk, _)| disk);
        let mut due: Vec<_> = due.collect();
        due.sort_by_key(|disk| !disk.is_leaving);
        let broken = self.site.bands.members.seats().filter(|seat| !seat.works());
        Situation {
            due,
            broken: broken.map(|seat| seat.id()).collect(),
            epochs: self.site.agenda.epochs.get(),
        }
    }

    pub(super) async fn run(&self) {
        let Site { bands, agenda, .. } = &self.site;
        let mut stuck: Option<((Situation, usize), Duration)> = None;
        loop {
            let (news, demands) = (self.site.listen(), self.demands.borrow().len());
            let state = (self.situation(), self.repair.evictions.borrow().len());
            stuck.take_if(|(then, until)| {
                *then != state || demands > 0 || self.site.now() >= *until
            });
            if !self.site.takes_writes() {
                stuck = None;
                if demands > 0
                    && let Err(error) = agenda.flush().await
                {
                    self.answer(demands, Err(error));
                }
            } else if bands.members.is_settled() && stuck.is_none() {
                self.repair.is_rebuilding.set(true);
                let round = self.round().await;
                self.repair.is_rebuilding.set(false);
                if round.has_progressed {
                    // The zones that were left are free only after a checkpoint.
                    if !round.to_level.is_empty() {
                        let _ = agenda.flush().await;
                    }
                    bands.announce();
                    continue;
                }
                self.obstacle.set(round.obstacle);
                if round.had_work && !round.must_wait {
                    stuck = Some((state, self.site.now() + REPLAN_AFTER));
                }
                if demands > 0
                    && !round.must_wait
                    && let Some(outcome) = self.conclude().await
                {
                    self.answer(demands, outcome);
                }
                if self.awaited().all(|(disk, _)| self.zones_on(&disk) == 0) {
                    self.done_bytes.set(0);
                }
            }
            let waits = self.awaited().map(|(_, wait)| wait).filter(|wait| !wait.is_zero());
            let replan_in = stuck.as_ref().map(|(_, until)| until.saturating_sub(self.site.now()));
            self.site.wait(news, waits.chain(replan_in).min()).await;
        }
    }

    fn answer(&self, count: usize, outcome: Result<()>) {
        self.demands
            .borrow_mut()
            .drain(..count)
            .for_each(|demand| drop(demand.send(outcome.clone())));
    }

    /// Makes the moves durable. `None` if a disk is about to be dropped.
    async fn conclude(&self) -> Option<Result<()>> {
        let (bands, epochs) = (&self.site.bands, self.site.agenda.epochs.get());
        if let Err(error) = self.site.agenda.flush().await {
            return Some(Err(error));
        }
        if epochs != self.site.agenda.epochs.get()
            || bands.disk_to_move(&self.site.options).is_some()
        {
            return None;
        }
        let Some(stuck) = bands.members.seats().find(|seat| seat.record().is_leaving) else {
            return Some(Ok(()));
        };
        let obstacle = self.obstacle.get().unwrap_or("too few other HDDs work; add one");
        Some(Err(Error::DiskChange(format!("disk {} cannot leave yet: {obstacle}", stuck.id()))))
    }

    /// The shards of a band that should move.
    fn wanted(&self, band: &BandRecord, due: &[DiskRecord]) -> Vec<usize> {
        let on_due =
            due.iter().filter_map(|disk| band.zones.iter().position(|it| it.disk == disk.id));
        let mut wanted: Vec<usize> = on_due.collect();
        let erring = self.repair.evictions.borrow().get(&band.id()).copied().unwrap_or(0);
        for shard in (0..band.zones.len()).filter(|&shard| has(erring, shard)) {
            wanted.extend(Some(shard).filter(|shard| !wanted.contains(shard)));
        }
        wanted
    }

    /// The bands to work on, worst protected first.
    fn plan(&self, due: &[DiskRecord]) -> VecDeque<BandId> {
        let (Bands { space, members, .. }, mut queue) = (&*self.site.bands, Vec::new());
        self.repair.evictions.borrow_mut().retain(|&band, _| space.table().get(band).is_some());
        if self.repair.evictions.borrow().is_empty() && due.iter().all(|it| self.zones_on(it) == 0)
        {
            return VecDeque::new();
        }
        for band in
            space.table().bands().filter(|band| band.record.live_bytes > 0 || band.is_pinned())
        {
            // The chain is written anew instead.
            if band.record.kind() != Kind::Chain && !self.wanted(&band.record, due).is_empty() {
                queue.push((members.parity_left(&band.record), band.record.id()));
            }
        }
        queue.sort_unstable();
        queue.into_iter().map(|(_, band)| band).collect()
    }

    async fn round(&self) -> Round {
        let (bands, situation, mut round) = (&self.site.bands, self.situation(), Round::default());
        let mut queue = self.plan(&situation.due);
        {
            let (mut shelved, epochs) = (self.shelved.borrow_mut(), self.site.agenda.epochs.get());
            if shelved.1 != epochs || self.site.now() > shelved.2 + RETRY_AFTER {
                *shelved = (BTreeSet::new(), epochs, self.site.now());
            }
            let queued = queue.len();
            queue.retain(|band| !shelved.0.contains(band));
            round.obstacle =
                self.obstacle.get().or(Some(UNREADABLE)).filter(|_| queue.len() < queued);
        }
        if queue.is_empty() && round.obstacle.is_none() {
            round.to_level = shards_to_level(bands);
            queue.extend(round.to_level.keys());
        }
        round.had_work = !queue.is_empty() || round.obstacle.is_some();
        let disks_per_band = bands.members.geometry.data_code.data() + 1;
        let lanes = (bands.members.placeable().len() / disks_per_band).clamp(1, MAX_LANES);
        let (mut busy, mut running) = (BTreeSet::new(), FuturesUnordered::new());
        loop {
            if self.situation() != situation || !self.site.takes_writes() {
                round.has_progressed = true;
                queue.clear();
            }
            while running.len() < lanes
                && let Some((band, sources, targets)) =
                    self.next(&mut queue, &situation.due, &busy, &mut round)
            {
                let read = sources.iter().map(|&shard| band.record.zones[shard].disk());
                let disks: Vec<_> =
                    read.chain(targets.iter().map(|(_, it)| it.zone.disk())).collect();
                busy.extend(&disks);
                running.push(
                    async move { (disks, self.rebuild(band, sources, targets, lanes).await) },
                );
            }
            let Some((disks, outcome)) = running.next().await else { break };
            busy.retain(|disk| !disks.contains(disk));
            match outcome {
                Ok(()) => round.has_progressed = true,
                Err(band) => drop(round.for_cleaner.insert(band)),
            }
        }
        if !round.for_cleaner.is_empty() {
            self.site.mark(Mark::RebuildLeftToCleaner);
            self.shelved.borrow_mut().0.extend(&round.for_cleaner);
            round.obstacle.get_or_insert(UNREADABLE);
            round.has_progressed |=
                self.cleaner.evacuate(std::mem::take(&mut round.for_cleaner)).await;
        }
        round
    }

    /// Takes the first band off the queue that can start now, and those before it that cannot at all.
    fn next(
        &self,
        queue: &mut VecDeque<BandId>,
        due: &[DiskRecord],
        busy: &BTreeSet<DiskId>,
        round: &mut Round,
    ) -> Option<Job> {
        let space = &self.site.bands.space;
        let is_demanded = due.iter().any(|disk| disk.is_leaving);
        let disks = (!queue.is_empty()).then(|| Disks::new(&self.site.bands, busy, is_demanded))?;
        let mut at = 0;
        while let Some(&id) = queue.get(at).filter(|_| at < LOOK_AHEAD) {
            let state = space
                .table()
                .band(id)
                .map(|it| (it.record.clone(), it.is_pinned() || it.is_in_repair()));
            match state {
                Some((_, true)) => round.must_wait = true,
                Some((record, false)) if record.live_bytes > 0 => {
                    let to_level = round.to_level.get(&id);
                    let wanted =
                        to_level.map_or_else(|| self.wanted(&record, due), |&shard| vec![shard]);
                    match disks.place(&record, &wanted, to_level.is_some()) {
                        Placement::Ready { sources, targets } => {
                            queue.remove(at);
                            to_level.inspect(|_| self.site.mark(Mark::DisksLevelled));
                            space.table().close(id);
                            let take = |(shard, disk)| (shard, SpareZone::take(space, disk));
                            let band = Repairing::begin(space, id).expect("just seen idle");
                            return Some((band, sources, targets.into_iter().map(take).collect()));
                        }
                        Placement::Busy => {
                            at += 1;
                            continue;
                        }
                        _ if to_level.is_some() => {}
                        Placement::NoOtherDisk => {
                            round.obstacle = Some(NO_OTHER_DISK);
                            // A band that is wider than the store will be must be coded anew.
                            let members = &self.site.bands.members;
                            let widths = members.geometry.data_code.shards()..record.zones.len();
                            let is_too_wide =
                                is_demanded && widths.contains(&members.staying().len());
                            round.for_cleaner.extend(is_too_wide.then_some(id));
                        }
                        Placement::NoRoom => round.obstacle = Some(NO_ROOM),
                        Placement::Unreadable => round.obstacle = Some(UNREADABLE),
                    }
                }
                _ => {}
            }
            queue.remove(at);
        }
        None
    }

    /// Fails with the band if only the index can tell what must be kept of it.
    async fn rebuild(
        &self,
        band: Repairing,
        sources: Vec<usize>,
        targets: Vec<(usize, SpareZone)>,
        lanes: usize,
    ) -> Result<(), BandId> {
        let (id, rows) = (band.record.id(), band.record.rows);
        let zones: Vec<_> = targets.iter().map(|(shard, target)| (*shard, target.zone)).collect();
        let step_rows = self.repair.step_rows(&band.record, lanes);
        let mut findings =
            match self.site.bands.mend(&band, 0..rows, step_rows, &sources, &zones).await {
                Ok(findings) => findings,
                Err(fault) if fault.is_full => return Err(id),
                // The target has been set aside, and the next round does without it.
                Err(_) => return Ok(()),
            };
        for (shard, target) in targets.into_iter().filter(|_| !findings.has_doubtful_rows) {
            let mut evictions = self.repair.evictions.borrow_mut();
            let erring = evictions.remove(&id).unwrap_or(0);
            evictions.extend(Some((id, erring & !(1 << shard))).filter(|it| it.1 != 0));
            if has(erring, shard) {
                self.site.mark(Mark::ZoneEvicted);
                findings.repaired_blocks += u64::from(rows);
            }
            self.site.mark(Mark::ZoneRebuilt);
            findings.erring &= !(1 << shard);
            self.done_bytes.set(self.done_bytes.get() + self.zone_bytes());
            band.relocate(shard, target);
        }
        self.repair.conclude(band, findings);
        if findings.has_doubtful_rows { Err(id) } else { Ok(()) }
    }
}

/// A band, the shards to read, and the shards to write with their new zones.
type Job = (Repairing, Vec<usize>, Vec<(usize, SpareZone)>);
