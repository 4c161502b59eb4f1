//! Deals out faults, and knows what they excuse.
//!
//! Faults that only fail writes may strike any number of disks. Damage, and faults that keep data
//! out of reach, strike at most m disks of a tier between them, unless no disk there is damaged and
//! the plan has outages: then reads may fail for a while, but nothing may be lost.

use std::{rc::Rc, time::Duration};

use fastrand::Rng;
use itertools::Itertools;
use stripelog_disk::{Disk, Host, Tier};
use strum::IntoEnumIterator;

use crate::{
    Fault, Machine, Media, Plan, Region, SimDisk, Spell, Tear, Work, fault::Scene, plan::spread,
    trigger::Trigger,
};

pub(crate) const LONGEST_SPELL: Duration = Duration::from_secs(200);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    None,
    /// Writes may fail.
    Unwritable,
    /// Reads may fail.
    OutOfReach,
    /// What it holds may be wrong, for good.
    Damaged,
}

fn harm_of(fault: Fault) -> Harm {
    use Fault::*;
    match fault {
        BitRot | BadSector | LostWrite | MisdirectedWrite | LateWrite | StaleImage | Blank => {
            Harm::Damaged
        }
        ReadError | Hang | Vanish => Harm::OutOfReach,
        WriteError | FlushError | FlushDropsData | FullFileSystem => Harm::Unwritable,
        Slow | PowerCut | ProcessCrash | ReorderedPaths | ClockJump => Harm::None,
    }
}

struct Victim {
    disk: Rc<SimDisk>,
    /// The worst since the present process started.
    harm: Harm,
    was_absent: bool,
    old_image: Option<Media>,
}

pub(crate) struct Nemesis {
    machine: Rc<Machine>,
    plan: Plan,
    rng: Rng,
    victims: Vec<Victim>,
    next_strike: u64,
    /// One victim in each tier, at which crashes are aimed.
    favourites: Vec<usize>,
    /// Whether what the disks can read has changed, or may have, under the present process.
    is_restless: bool,
    /// Whether a file system has been full under the present process.
    is_cramped: bool,
    has_relented: bool,
}

impl Nemesis {
    pub fn new(machine: Rc<Machine>, plan: &Plan) -> Self {
        let victims = machine.disks.iter().cloned();
        let victims = victims.map(|disk| Victim {
            disk,
            harm: Harm::None,
            was_absent: false,
            old_image: None,
        });
        let mut rng = Rng::with_seed(!plan.seed);
        let favourites = [Tier::Ssd, Tier::Hdd].into_iter().filter_map(|tier| {
            rng.choice(machine.disks.iter().positions(|disk| disk.tier() == tier).collect_vec())
        });
        let favourites = favourites.collect();
        Self {
            victims: victims.collect(),
            machine,
            plan: plan.clone(),
            rng,
            next_strike: 0,
            favourites,
            is_restless: false,
            is_cramped: false,
            has_relented: false,
        }
    }

    fn count(&self, tier: Tier, at_least: Harm) -> usize {
        self.victims.iter().filter(|it| it.disk.tier() == tier && it.harm >= at_least).count()
    }

    /// Whether so many disks have been out of reach of this process that a read may fail.
    pub fn excuses_reads(&self) -> bool {
        [Tier::Ssd, Tier::Hdd]
            .iter()
            .any(|&tier| self.count(tier, Harm::OutOfReach) > self.plan.parity(tier))
    }

    /// Whether so many disks have troubled this process that it may refuse writes.
    pub fn excuses_writes(&self) -> bool {
        self.is_cramped
            || self.excuses_reads()
            || self.count(Tier::Hdd, Harm::Unwritable) > self.spare_hdds()
    }

    pub fn is_restless(&self) -> bool {
        self.is_restless
    }

    /// Whether opening may fail, to be tried again: a torn frame that could just be read once may
    /// not be the second time.
    pub fn excuses_opening(&self) -> bool {
        self.is_restless || self.excuses_writes()
    }

    /// Whether damage alone may keep a process that has taken writes from taking them again.
    pub fn excuses_writes_for_good(&self) -> bool {
        self.count(Tier::Hdd, Harm::Damaged) > 0
            && self.count(Tier::Hdd, Harm::OutOfReach) > self.spare_hdds()
    }

    pub fn spare_hdds(&self) -> usize {
        let parity = self.plan.parity(Tier::Hdd);
        let hdds = match self.plan.has(Work::ChangeDisks) {
            true => self.plan.layout.data_code.shards(),
            false => self.plan.disks.iter().filter(|disk| disk.0 == Tier::Hdd).count(),
        };
        parity.min(hdds - parity - 1)
    }

    pub fn is_damaged(&self, name: &str) -> bool {
        self.victims.iter().any(|it| it.disk.name() == name && it.harm == Harm::Damaged)
    }

    fn is_allowed(&self, victim: usize, harm: Harm) -> bool {
        let tier = self.victims[victim].disk.tier();
        let is_new = self.victims[victim].harm < Harm::OutOfReach;
        let is_outage = self.plan.has_outages && self.count(tier, Harm::Damaged) == 0;
        harm < Harm::OutOfReach
            || harm == Harm::OutOfReach && is_outage
            || self.count(tier, Harm::OutOfReach) + usize::from(is_new) <= self.plan.parity(tier)
    }

    /// Strikes if it is time. Called between any two steps.
    pub fn tick(&mut self) {
        if self.machine.world.io_boundaries() >= self.next_strike {
            self.strike(false);
            let gap = self.rng.u64(..2 * self.plan.fault_gap);
            self.next_strike = self.machine.world.io_boundaries() + gap;
        }
    }

    /// Forgets what is over, changes disks as can be done with the power off, and gives the disks
    /// in the order in which the next process finds them.
    pub fn begin_life(&mut self) -> Vec<Rc<SimDisk>> {
        // The disks that the last process could not write are all that the next one finds.
        let is_swap = self.plan.has_outages
            && self.plan.faults.contains(&Fault::Vanish)
            && self.rng.u8(..4) == 0
            && self.count(Tier::Hdd, Harm::Unwritable) > 0;
        let other_half = self
            .victims
            .iter()
            .positions(|it| is_swap && it.disk.tier() == Tier::Hdd && it.harm == Harm::None);
        let other_half = other_half.collect_vec();
        self.victims.iter().filter(|_| is_swap).for_each(|victim| victim.disk.heal());
        for victim in &mut self.victims {
            if victim.harm < Harm::Damaged {
                let afflictions = victim.disk.afflictions().into_iter();
                victim.harm = afflictions.map(harm_of).max().unwrap_or(Harm::None);
            }
        }
        while self.rng.u8(..3) == 0 {
            self.strike(true);
        }
        let mut favourites = self.favourites.clone();
        favourites.retain(|_| {
            self.plan.faults.contains(&Fault::Vanish)
                && self.rng.u8(..200) < self.plan.spite_percent
        });
        let absence = Spell::until(Fault::Vanish, self.machine.world.now() + LONGEST_SPELL);
        for victim in other_half.into_iter().chain(favourites) {
            self.harm(victim, absence, true);
        }
        let mut afflictions = self.machine.disks.iter().flat_map(|disk| disk.afflictions());
        self.is_restless =
            afflictions.any(|fault| fault != Fault::Vanish && harm_of(fault) >= Harm::OutOfReach);
        self.is_cramped = self.machine.disks.iter().any(|disk| disk.spare_bytes().is_some());
        let world = &self.machine.world;
        for victim in &mut self.victims {
            let is_absent = victim.disk.afflictions().contains(&Fault::Vanish);
            if std::mem::replace(&mut victim.was_absent, is_absent) && !is_absent {
                world.count(victim.disk.name(), Scene::StaleDiskReturned);
            }
        }
        let mut disks = self.machine.disks.clone();
        if self.plan.faults.contains(&Fault::ReorderedPaths) {
            world.count("machine", Fault::ReorderedPaths);
            self.rng.shuffle(&mut disks);
        }
        disks
    }

    /// When the next process should die.
    pub fn draw_trigger(&mut self) -> Trigger {
        let disks = self.victims.len() as u64;
        if self.rng.u8(..100) >= self.plan.spite_percent {
            // Opening alone takes some tens of operations on each disk.
            let is_early = self.rng.u8(..3) == 0;
            let boundaries = if is_early {
                self.rng.u64(..40 * disks)
            } else {
                spread(&mut self.rng, 40, 250) * disks
            };
            return Trigger::After(boundaries);
        }
        let (tier, region, most) = match self.rng.u8(..8) {
            0..4 => (Tier::Hdd, Region::Roots, 12),
            4..6 => (Tier::Hdd, Region::Bands, 12),
            _ => (Tier::Ssd, Region::Ring, 24),
        };
        let victims = self.favourites.iter().copied().chain(0..self.victims.len());
        let mut candidates =
            victims.map(|victim| &self.victims[victim]).filter(|it| !it.was_absent);
        let Some(victim) = candidates.find(|it| it.disk.tier() == tier) else {
            return Trigger::After(100 * disks);
        };
        Trigger::At {
            disk: victim.disk.clone(),
            region,
            skip: spread(&mut self.rng, 1, most) as u32 - 1,
        }
    }

    pub fn crash(&mut self, trigger: &Trigger) {
        let kinds = self
            .plan
            .faults
            .iter()
            .filter(|it| matches!(it, Fault::PowerCut | Fault::ProcessCrash));
        let tears: Vec<Tear> = Tear::iter().collect();
        if self.rng.choice(kinds.collect_vec()) == Some(&Fault::ProcessCrash) {
            self.machine.crash_process();
        } else if let Trigger::At { disk, .. } = trigger
            && self.rng.u8(..3) > 0
        {
            let mut disks = self.machine.disks.iter();
            let is_aimed_at = |other| Rc::ptr_eq(other, disk);
            self.machine.cut_power(|| {
                if disks.next().is_some_and(is_aimed_at) { Tear::KeepAll } else { Tear::DropAll }
            });
        } else {
            let shared = self.rng.choice(&tears).filter(|_| self.rng.bool());
            self.machine.cut_power(|| *shared.or(self.rng.choice(&tears)).expect("not empty"));
        }
        for (index, victim) in self.victims.iter().enumerate().filter(|_| !self.has_relented) {
            // Else one long fault would cover all the short lives that follow.
            if self.rng.bool() || self.favourites.contains(&index) {
                victim.disk.heal();
            }
        }
    }

    /// Ends all faults of disks, and deals no more.
    pub fn relent(&mut self) {
        self.has_relented = true;
        self.plan.faults.retain(|fault| matches!(fault, Fault::PowerCut | Fault::ProcessCrash));
        self.victims.iter().for_each(|victim| victim.disk.heal());
    }

    fn strike(&mut self, is_power_off: bool) {
        let Some(&fault) = self.rng.choice(&self.plan.faults) else { return };
        let count = self.victims.len();
        // Disks that share a controller or a power rail fail together.
        let (first, struck) = match self.rng.u8(..8) {
            0 => (self.rng.usize(..count), count),
            1 | 2 => (self.rng.usize(..count), self.rng.usize(1..=count)),
            _ => (self.rng.usize(..count), 1),
        };
        let spell = self.draw_spell(fault);
        for victim in (first..first + struck).map(|victim| victim % count) {
            self.harm(victim, spell, is_power_off);
        }
    }

    fn harm(&mut self, victim: usize, spell: Spell, is_power_off: bool) {
        let harm = harm_of(spell.fault);
        if self.is_allowed(victim, harm) && self.apply(victim, spell, is_power_off) {
            self.victims[victim].harm = self.victims[victim].harm.max(harm);
            self.is_restless |= harm >= Harm::OutOfReach;
            self.is_cramped |= spell.fault == Fault::FullFileSystem;
        }
    }

    fn draw_spell(&mut self, fault: Fault) -> Spell {
        let until = self.machine.world.now()
            + Duration::from_millis(spread(&mut self.rng, 1, LONGEST_SPELL.as_millis() as u64));
        match self.rng.u8(..3) {
            _ if fault == Fault::Vanish => Spell::until(fault, until),
            0 => Spell { strikes: 1, ..Spell::until(fault, until) },
            1 => Spell { percent: self.rng.u8(5..60), ..Spell::until(fault, until) },
            _ => Spell::until(fault, until),
        }
    }

    /// Says whether the fault could be applied.
    fn apply(&mut self, victim: usize, spell: Spell, is_power_off: bool) -> bool {
        let (world, victim) = (&self.machine.world, &mut self.victims[victim]);
        let disk = &victim.disk;
        match spell.fault {
            Fault::BitRot | Fault::BadSector => {
                let blocks = choose_blocks(&self.machine, disk, &mut self.rng);
                if blocks.is_empty() {
                    return false;
                }
                for block in blocks {
                    if spell.fault == Fault::BitRot {
                        disk.rot(block)
                    } else {
                        disk.spoil_sector(block)
                    }
                }
            }
            Fault::StaleImage if is_power_off && victim.old_image.is_some() => {
                world.count(disk.name(), Fault::StaleImage);
                *disk.media() = victim.old_image.take().expect("just seen");
            }
            Fault::StaleImage => {
                victim.old_image.get_or_insert_with(|| disk.media().clone());
                return false;
            }
            Fault::Blank if is_power_off => {
                world.count(disk.name(), Fault::Blank);
                *disk.media() = Media::default();
            }
            Fault::FullFileSystem if disk.tier() == Tier::Ssd => return false,
            Fault::ClockJump => {
                world.count("machine", Fault::ClockJump);
                let micros = spread(&mut self.rng, 1, 1 << 52) as i64;
                world.shift_wall_clock(if self.rng.bool() { micros } else { -micros });
            }
            Fault::Blank | Fault::PowerCut | Fault::ProcessCrash | Fault::ReorderedPaths => {
                return false;
            }
            _ => disk.afflict(spell),
        }
        true
    }
}

/// Some written blocks of one region, where damage is most likely to matter.
pub(crate) fn choose_blocks(machine: &Machine, disk: &SimDisk, rng: &mut Rng) -> Vec<u64> {
    let regions = [Region::Roots, Region::Ring, Region::Ring, Region::Bands, Region::Bands];
    let region =
        if disk.tier() == Tier::Ssd { Region::Ring } else { regions[rng.usize(..regions.len())] };
    let percent = spread(rng, 2, 100) as u8;
    let written = disk.media().written().into_iter().map(|(block, _)| block);
    written
        .filter(|&block| machine.region(disk.tier(), block) == region && rng.u8(..100) < percent)
        .collect()
}
