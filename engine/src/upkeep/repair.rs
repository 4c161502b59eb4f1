//! Mends what reads have found damaged, and follows up what any repair could not mend in place.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use stripelog_ec::block::BLOCK_BYTES;

use super::{
    Loss, Site,
    losses::{self, Lost},
};
use crate::{
    band::Findings,
    format::{BandId, BandRecord, Harm, Kind},
    mark::Mark,
    space::Repairing,
};

/// Longer reads gain an HDD little, and hold up others.
const MAX_STEP_ROWS: usize = 512;

pub(crate) struct Repair {
    site: Site,
    /// For each band, the shards that give read errors and wait to be copied to other zones.
    pub(super) evictions: RefCell<BTreeMap<BandId, u32>>,
    pub(super) is_rebuilding: Cell<bool>,
    has_new_suspects: Cell<bool>,
    is_judging_new: Cell<bool>,
}

impl Repair {
    pub(super) fn new(site: Site) -> Self {
        Self {
            site,
            evictions: RefCell::default(),
            is_rebuilding: Cell::new(false),
            has_new_suspects: Cell::new(false),
            is_judging_new: Cell::new(false),
        }
    }

    /// Whether all that reads have found damaged has been repaired, or else judged.
    pub fn is_settled(&self) -> bool {
        self.site.bands.suspects.is_empty()
            && !(self.has_new_suspects.get() || self.is_judging_new.get())
    }

    /// Says so if damage is known that has not been repaired yet.
    pub fn trouble(&self) -> Option<String> {
        let is_sound = self.site.bands.suspects.is_empty() && self.evictions.borrow().is_empty();
        (!is_sound).then(|| "some blocks are damaged, and wait for repair".to_owned())
    }

    /// How many rows each of `lanes` repairs can take at once.
    pub(super) fn step_rows(&self, band: &BandRecord, lanes: usize) -> u32 {
        // Once as they are read, and once together.
        let row_bytes = 2 * band.zones.len() * BLOCK_BYTES;
        (self.site.options.upkeep_bytes() / lanes / row_bytes).clamp(1, MAX_STEP_ROWS) as u32
    }

    /// Waits for other repairs of a band to end. `None` if it holds nothing.
    pub(super) async fn begin(&self, band: BandId) -> Option<Repairing> {
        let space = &self.site.bands.space;
        while space.table().band(band).is_some_and(|band| band.is_in_repair()) {
            self.site.listen().await;
        }
        Repairing::begin(space, band)
    }

    /// Verifies rows in all the shards of a band.
    pub(super) async fn check(&self, band: Repairing, rows: Range<u32>, lanes: usize) -> Findings {
        let shards = Vec::from_iter(0..band.record.zones.len());
        let mended =
            self.site.bands.mend(&band, rows, self.step_rows(&band.record, lanes), &shards, &[]);
        let findings = mended.await.expect("there are no targets");
        self.conclude(band, findings);
        findings
    }

    pub(super) fn conclude(&self, band: Repairing, findings: Findings) {
        let (Site { bands, agenda, .. }, record) = (&self.site, &band.record);
        self.count_repaired(findings.repaired_blocks);
        if record.kind() == Kind::Chain {
            if findings.erring != 0 || findings.has_dead_rows {
                bands.space.table().close(record.id());
                agenda.must_rewrite_chain.set(true);
            }
        } else {
            if findings.erring != 0 {
                bands.space.table().close(record.id());
                *self.evictions.borrow_mut().entry(record.id()).or_default() |= findings.erring;
            }
            if findings.has_dead_rows && record.harm() == Harm::None {
                bands.space.table().set_harm(record.id(), Harm::Suspected);
                self.has_new_suspects.set(true);
            }
        }
        drop(band);
        bands.announce();
    }

    pub(super) fn count_repaired(&self, blocks: u64) {
        let mut scrub = self.site.agenda.scrub.get();
        scrub.repaired_blocks += blocks;
        self.site.agenda.scrub.set(scrub);
    }

    pub(super) async fn mend_suspects(&self) {
        let suspects = &self.site.bands.suspects;
        loop {
            let Some((band, rows)) = suspects.first() else {
                self.site.listen().await;
                continue;
            };
            if let Some(repairing) = self.begin(band).await {
                self.check(repairing, rows.clone(), 1).await;
            }
            suspects.remove(band, rows);
        }
    }

    /// Finds out whether suspected bands have lost anything, and again when disks may be back.
    pub(super) async fn judge_suspects(&self) {
        let mut judged_in = None;
        loop {
            let (news, epochs) = (self.site.listen(), self.site.agenda.epochs.get());
            self.is_judging_new.set(self.has_new_suspects.take());
            if self.is_judging_new.get() | (judged_in.replace(epochs) != Some(epochs)) {
                self.judge(self.bands_where(|band| band.harm() != Harm::None)).await;
            }
            self.is_judging_new.set(false);
            news.await;
        }
    }

    fn bands_where(&self, is_wanted: impl Fn(&BandRecord) -> bool) -> BTreeSet<BandId> {
        let table = self.site.bands.space.table();
        let bands = table.bands().filter(|band| band.record.live_bytes > 0 || band.is_pinned());
        bands.filter(|band| is_wanted(&band.record)).map(|band| band.record.id()).collect()
    }

    pub(super) fn harmed_bands(&self) -> BTreeSet<BandId> {
        let members = &self.site.bands.members;
        self.bands_where(|band| {
            band.kind() != Kind::Chain
                && (band.harm() != Harm::None || members.parity_left(band) < 0)
        })
    }

    /// What is lost in the bands that lack too many disks, or in which a repair has failed.
    pub async fn find_losses(&self) -> Vec<Loss> {
        self.search().await.losses
    }

    pub(super) async fn search(&self) -> Lost {
        self.judge(self.harmed_bands()).await
    }

    async fn judge(&self, suspects: BTreeSet<BandId>) -> Lost {
        let lost = losses::search(&self.site, &suspects).await;
        for &band in &suspects {
            let harm = if lost.bands.contains(&band) { Harm::Proven } else { Harm::None };
            self.site.bands.space.table().set_harm(band, harm);
        }
        if !lost.bands.is_empty() {
            self.site.mark(Mark::LossProven);
        }
        lost
    }
}
