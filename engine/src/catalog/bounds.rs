//! Where a log starts and ends, for other threads to see without asking the engine.

use std::{ops::Range, sync::Arc};

use event_listener::Event;
use parking_lot::Mutex;

use crate::format::Offset;

#[derive(Clone)]
pub(crate) enum Sighting {
    Offsets(Range<Offset>),
    Deleted,
    Closed,
}

pub(crate) struct Bounds {
    pub latest: Mutex<Sighting>,
    pub changed: Event,
}

/// The engine's side. When it goes, the watchers learn that the store is closed.
pub(super) struct Publisher(pub Arc<Bounds>);

impl Publisher {
    pub fn new(offsets: Range<Offset>) -> Self {
        let latest = Mutex::new(Sighting::Offsets(offsets));
        Self(Arc::new(Bounds { latest, changed: Event::new() }))
    }

    pub fn publish(&self, sighting: Sighting) {
        let mut latest = self.0.latest.lock();
        if matches!(*latest, Sighting::Offsets(_)) {
            *latest = sighting;
        }
        drop(latest);
        self.0.changed.notify(usize::MAX);
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        self.publish(Sighting::Closed);
    }
}
