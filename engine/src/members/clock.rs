//! The store's own clock, by which data ages.
//!
//! It only counts time that has surely passed, so that nothing expires early. The wall clock can
//! hold it back, and never moves it on.

use std::{rc::Rc, time::Duration};

use stripelog_disk::Host;

use crate::format::ClockRecord;

pub(crate) struct Clock {
    host: Rc<dyn Host>,
    opened: ClockRecord,
}

pub(crate) fn millis(time: Duration) -> u64 {
    time.as_millis() as u64
}

fn read(host: &dyn Host) -> ClockRecord {
    let uptime = host.uptime();
    let (uptime_millis, wall_micros) = (millis(uptime.elapsed), host.wall_clock_micros());
    ClockRecord { millis: 0, boot: uptime.boot, uptime_millis, wall_micros }
}

fn surely_between(then: &ClockRecord, now: &ClockRecord) -> u64 {
    let by_uptime = now.uptime_millis.checked_sub(then.uptime_millis);
    // Disks may have come from another machine, so this one's uptime alone proves nothing.
    let by_wall = (now.wall_micros.saturating_sub(then.wall_micros) / 1000).max(0) as u64;
    match then.boot.zip(now.boot) {
        Some((then, now)) if then == now => by_uptime.unwrap_or(0),
        Some(_) => by_wall.min(now.uptime_millis),
        None => by_wall.min(by_uptime.unwrap_or(now.uptime_millis)),
    }
}

impl Clock {
    pub fn new(host: Rc<dyn Host>, last: Option<ClockRecord>) -> Self {
        let now = read(&*host);
        let millis = last.map_or(0, |last| last.millis + surely_between(&last, &now));
        Self { host, opened: ClockRecord { millis, ..now } }
    }

    pub fn record(&self) -> ClockRecord {
        let now = read(&*self.host);
        let since_opening = now.uptime_millis.saturating_sub(self.opened.uptime_millis);
        ClockRecord { millis: self.opened.millis + since_opening, ..now }
    }

    /// In milliseconds.
    pub fn now(&self) -> u64 {
        self.record().millis
    }

    /// How long it is until `due`.
    pub fn until(&self, due: u64) -> Duration {
        Duration::from_millis(due.saturating_sub(self.now()))
    }
}
