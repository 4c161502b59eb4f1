//! Verifies every block in use, band by band. Each root records how far it has come.

use std::{cell::RefCell, rc::Rc, time::Duration};

use futures_channel::oneshot;
use futures_util::future::join_all;
use stripelog_disk::Tier;
use stripelog_ec::block::BLOCK_BYTES;

use super::{Loss, Site, repair::Repair};
use crate::{
    Error, Result,
    format::{BandId, BandRecord, ScrubRecord},
    mark::Mark,
    members::millis,
};

const MAX_LANES: usize = 4;
/// A scrub that nobody waits for rests this many times as long as it works.
const REST_FACTOR: u32 = 3;
/// What an older scrub has checked is checked again by one that is asked for.
const RESUMED_WITHIN: Duration = Duration::from_secs(7 * 86_400);

/// What a scrub found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Scrubbed {
    /// What it read, parity included.
    pub checked_bytes: u64,
    /// The blocks that were written anew meanwhile. All of a zone that gave read errors counts.
    pub repaired_blocks: u64,
    /// Whether it went on where an interrupted scrub had stopped.
    pub was_resumed: bool,
    /// What is beyond repair.
    pub lost: Vec<Loss>,
}

/// The state of scrubbing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScrubStatus {
    /// Of a scrub under way, the bytes that it has checked and the bytes in all.
    pub progress: Option<(u64, u64)>,
    /// How long ago the last one finished.
    pub last_finished: Option<Duration>,
    /// The blocks repaired since the store was made, by scrubs and on reading.
    pub repaired_blocks: u64,
}

pub(crate) struct Scrub {
    site: Site,
    repair: Rc<Repair>,
    demands: RefCell<Vec<oneshot::Sender<Result<Scrubbed>>>>,
}

impl ScrubRecord {
    fn is_under_way(&self) -> bool {
        self.end_band > 0
    }
}

impl Scrub {
    pub(super) fn new(site: Site, repair: Rc<Repair>) -> Self {
        Self { site, repair, demands: RefCell::default() }
    }

    pub async fn demand(&self) -> Result<Scrubbed> {
        let (demand, answer) = oneshot::channel();
        self.demands.borrow_mut().push(demand);
        self.site.bands.announce();
        answer.await.unwrap_or(Err(Error::Closed))
    }

    fn record(&self) -> ScrubRecord {
        self.site.agenda.scrub.get()
    }

    fn edit(&self, change: impl FnOnce(&mut ScrubRecord)) {
        let mut record = self.record();
        change(&mut record);
        self.site.agenda.scrub.set(record);
    }

    pub fn status(&self) -> ScrubStatus {
        let (record, table) = (self.record(), self.site.bands.space.table());
        let bytes =
            |band: &BandRecord| band.zones.len() as u64 * u64::from(band.rows) * BLOCK_BYTES as u64;
        let before = |end| table.live_from(0).take_while(|band| band.id < end).map(bytes).sum();
        let now = self.site.bands.members.clock.now();
        ScrubStatus {
            progress: record
                .is_under_way()
                .then(|| (before(record.next_band), before(record.end_band))),
            last_finished: record
                .finished
                .map(|then| Duration::from_millis(now.saturating_sub(then))),
            repaired_blocks: record.repaired_blocks,
        }
    }

    pub(super) async fn run(&self, is_writable: bool) {
        let (site, every) = (&self.site, self.site.options.scrub_every);
        let mut rests_until = Duration::ZERO;
        loop {
            let (news, record) = (site.listen(), self.record());
            let demands = self.demands.take();
            if !demands.is_empty() {
                let outcome = self.run_demanded(is_writable).await;
                demands.into_iter().for_each(|demand| drop(demand.send(outcome.clone())));
                continue;
            }
            let wait = match record.is_under_way() {
                true => Some(rests_until.saturating_sub(site.now())),
                false => (!every.is_zero()).then(|| {
                    site.bands.members.clock.until(record.began.saturating_add(millis(every)))
                }),
            };
            let wait = wait
                .filter(|_| is_writable && site.takes_writes() && !self.repair.is_rebuilding.get());
            if wait != Some(Duration::ZERO) {
                site.wait(news, wait).await;
            } else if record.is_under_way() {
                let began = site.now();
                self.step().await;
                rests_until = site.now() + (site.now() - began) * REST_FACTOR;
            } else {
                self.begin(false);
            }
        }
    }

    async fn run_demanded(&self, is_writable: bool) -> Result<Scrubbed> {
        let (site, before) = (&self.site, self.record());
        let flush = async || if is_writable { site.agenda.flush().await } else { Ok(()) };
        flush().await?;
        let was_resumed = before.is_under_way()
            && before.is_demanded
            && site.bands.members.clock.now() < before.began.saturating_add(millis(RESUMED_WITHIN));
        if was_resumed {
            site.mark(Mark::ScrubResumed);
            self.edit(|it| it.end_band = site.bands.space.table().next_band());
        } else {
            self.begin(true);
        }
        let mut checked_bytes = 0;
        while self.record().is_under_way() {
            checked_bytes += self.step().await;
        }
        if is_writable {
            // This lets go of the bands that wait for a rebuild, which then sees them.
            flush().await?;
            while self.repair.is_rebuilding.get() && !self.repair.evictions.borrow().is_empty() {
                site.listen().await;
            }
        }
        let lost = self.repair.find_losses().await;
        flush().await?;
        let repaired_blocks = self.record().repaired_blocks - before.repaired_blocks;
        Ok(Scrubbed { checked_bytes, repaired_blocks, was_resumed, lost })
    }

    fn begin(&self, is_demanded: bool) {
        let bands = &self.site.bands;
        let (end_band, began) = (bands.space.table().next_band().max(1), bands.members.clock.now());
        self.edit(|it| *it = ScrubRecord { next_band: 0, end_band, is_demanded, began, ..*it });
    }

    /// Checks the next few bands, or ends the scrub. Gives the bytes read.
    async fn step(&self) -> u64 {
        let (members, record) = (&self.site.bands.members, self.record());
        let lanes = members.placeable().len() / members.geometry.data_code.shards();
        let bands: Vec<BandId> = {
            let table = self.site.bands.space.table();
            let left =
                table.live_from(record.next_band).take_while(|band| band.id < record.end_band);
            left.take(lanes.clamp(1, MAX_LANES)).map(BandRecord::id).collect()
        };
        let Some(last) = bands.last() else {
            self.finish().await;
            return 0;
        };
        let check = async |&band: &BandId| {
            let Some(band) = self.repair.begin(band).await else { return 0 };
            let rows = 0..band.settled_rows;
            self.repair.check(band, rows, bands.len()).await.checked_bytes
        };
        let checked = join_all(bands.iter().map(check)).await;
        self.edit(|record| record.next_band = last.0 + 1);
        checked.into_iter().sum()
    }

    /// The root slots need no check, since the checkpoint that records this writes them anew.
    async fn finish(&self) {
        let members = &self.site.bands.members;
        for disk in [Tier::Ssd, Tier::Hdd].into_iter().flat_map(|tier| members.active(tier)) {
            self.repair.count_repaired(disk.mend_label().await.unwrap_or(0));
        }
        self.site.mark(Mark::ScrubFinished);
        let finished = Some(members.clock.now());
        self.edit(|it| {
            *it = ScrubRecord { next_band: 0, end_band: 0, is_demanded: false, finished, ..*it }
        });
    }
}
