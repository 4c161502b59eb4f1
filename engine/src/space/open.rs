//! The bands that are being filled.

use std::collections::BTreeMap;

use super::{Class, Purpose};
use crate::format::{BandId, BandRecord};

/// Past this many of one kind, a class shares the band of the nearest.
const MAX_CLASSES: usize = 8;

#[derive(Default)]
pub(super) struct OpenBands(BTreeMap<Purpose, BandId>);

impl OpenBands {
    pub fn get(&self, purpose: Purpose) -> Option<BandId> {
        self.0.get(&purpose).copied()
    }

    pub fn all(&self) -> impl Iterator<Item = BandId> {
        self.0.values().copied()
    }

    /// Those of the same kind, which are written at the same time.
    pub fn beside(&self, purpose: Purpose) -> impl Iterator<Item = BandId> {
        self.0.iter().filter(move |(other, _)| other.kind == purpose.kind).map(|(_, &band)| band)
    }

    pub fn open(&mut self, purpose: Purpose, band: BandId) {
        self.0.insert(purpose, band);
    }

    /// Takes up a band that a root lists as open.
    pub fn resume(&mut self, band: &BandRecord) {
        let mut purpose = Purpose::new(band.kind(), Class(band.class));
        while self.0.contains_key(&purpose) {
            purpose.track += 1;
        }
        self.open(purpose, band.id());
    }

    pub fn close(&mut self, band: BandId) {
        self.0.retain(|_, open| *open != band);
    }

    /// The purpose whose band a new class must share, if too many have their own.
    pub fn nearest_if_crowded(&self, purpose: Purpose) -> Option<Purpose> {
        let is_rival = |other: &&Purpose| {
            other.kind == purpose.kind && other.track == 0 && other.class != Class::ANY
        };
        let rivals = self.0.keys().filter(is_rival);
        let nearest = rivals.clone().min_by_key(|other| other.class.0.abs_diff(purpose.class.0));
        nearest.copied().filter(|_| purpose.track == 0 && rivals.count() >= MAX_CLASSES)
    }
}
