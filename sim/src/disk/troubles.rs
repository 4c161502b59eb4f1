//! The faults that a disk is suffering.

use std::time::Duration;

use fastrand::Rng;

use crate::Fault;

/// A fault that strikes some of a disk's operations for a while.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spell {
    /// What it does.
    pub fault: Fault,
    /// When it ends. A hung operation completes then.
    pub until: Duration,
    /// How many in a hundred of the operations that it could strike it does.
    pub percent: u8,
    /// It also ends after this many.
    pub strikes: u32,
}

impl Spell {
    /// Strikes every operation until `until`.
    pub fn until(fault: Fault, until: Duration) -> Self {
        Self { fault, until, percent: 100, strikes: u32::MAX }
    }

    /// Strikes every operation for good.
    pub fn lasting(fault: Fault) -> Self {
        Self::until(fault, Duration::from_secs(u32::MAX.into()))
    }

    /// Strikes the next operation that it can.
    pub fn once(fault: Fault) -> Self {
        Self { strikes: 1, ..Self::lasting(fault) }
    }
}

#[derive(Default)]
pub(super) struct Troubles(Vec<Spell>);

impl Troubles {
    pub fn add(&mut self, spell: Spell) {
        self.0.push(spell);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn active(&self, now: Duration) -> impl Iterator<Item = Fault> {
        self.0.iter().filter(move |spell| spell.until > now && spell.strikes > 0).map(|it| it.fault)
    }

    /// The spell, of one of `faults`, that strikes an operation now.
    pub fn strike(&mut self, faults: &[Fault], now: Duration, rng: &mut Rng) -> Option<Spell> {
        self.0.retain(|spell| spell.until > now && spell.strikes > 0);
        let mut able = self.0.iter_mut().filter(|spell| faults.contains(&spell.fault));
        let spell = able.find(|spell| rng.u8(..100) < spell.percent)?;
        spell.strikes -= 1;
        Some(*spell)
    }
}
