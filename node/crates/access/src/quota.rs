//! Meters bytes and requests per topic and per user.

use std::{
    collections::{BTreeMap, HashMap},
    num::NonZeroU64,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

/// A quiet client may use this much of its quota at once.
const BURST: Duration = Duration::from_secs(1);
/// Keeps a mistyped quota from locking a topic for days.
const MAX_DEBT: Duration = Duration::from_secs(3600);
const FIRST_SWEEP_AT: usize = 1024;

/// Rates, each of which applies to reading and to writing apart. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quota {
    /// As they cross the network.
    pub bytes_per_second: Option<NonZeroU64>,
    /// Of those that write, read or search records.
    pub requests_per_second: Option<NonZeroU64>,
}

/// All quotas. By default there are none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Quotas {
    /// For each topic that `topics` does not name.
    pub each_topic: Quota,
    /// For each user that `users` does not name. Anonymous clients count as one user.
    pub each_user: Quota,
    /// By name.
    pub topics: BTreeMap<String, Quota>,
    /// By name.
    pub users: BTreeMap<String, Quota>,
}

/// The meters of all topics, or of all users, in one direction.
#[derive(Debug)]
pub(crate) struct Meters {
    each: Quota,
    named: BTreeMap<String, Quota>,
    debts: Mutex<Debts>,
}

/// When the bytes and the requests so far will have been paid for. A name that owes nothing needs no
/// entry, so there are about as many as were charged in the last moments.
#[derive(Debug, Default)]
struct Debts {
    paid_at: HashMap<String, [Instant; 2]>,
    sweep_at: usize,
}

impl Meters {
    pub fn new(each: Quota, named: &BTreeMap<String, Quota>) -> Self {
        Self { each, named: named.clone(), debts: Mutex::default() }
    }

    /// How long `name` must now pause.
    pub fn charge(&self, name: &str, bytes: u64, requests: u64, now: Instant) -> Duration {
        let quota = self.named.get(name).unwrap_or(&self.each);
        if *quota == Quota::default() {
            return Duration::ZERO;
        }
        let mut debts = self.debts.lock();
        if debts.paid_at.len() >= debts.sweep_at {
            debts.paid_at.retain(|_, paid_at| paid_at.iter().any(|it| *it > now));
            debts.sweep_at = FIRST_SWEEP_AT.max(2 * debts.paid_at.len());
        }
        let paid_at = debts.paid_at.entry(name.to_owned()).or_insert([now; 2]);
        let uses = [(bytes, quota.bytes_per_second), (requests, quota.requests_per_second)];
        for (paid_at, (amount, rate)) in paid_at.iter_mut().zip(uses) {
            let seconds = rate.map_or(0.0, |rate| amount as f64 / rate.get() as f64);
            let cost = Duration::from_secs_f64(seconds.min(MAX_DEBT.as_secs_f64()));
            *paid_at = (now.max(*paid_at) + cost).min(now + MAX_DEBT);
        }
        paid_at[0].max(paid_at[1]).saturating_duration_since(now + BURST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quota(bytes: u64, requests: u64) -> Quota {
        let [bytes_per_second, requests_per_second] = [bytes, requests].map(NonZeroU64::new);
        Quota { bytes_per_second, requests_per_second }
    }

    #[test]
    fn a_burst_is_free_and_the_rest_is_paid_in_time() {
        let named = [("free".to_owned(), Quota::default())].into();
        let (meters, now) = (Meters::new(quota(1000, 4), &named), Instant::now());
        let pause = |name, bytes, requests, after| {
            meters.charge(name, bytes, requests, now + Duration::from_secs(after)).as_millis()
        };
        assert_eq!([pause("a", 1000, 1, 0), pause("a", 2500, 1, 0)], [0, 2500]);
        assert_eq!([pause("a", 0, 0, 2), pause("a", 0, 0, 3)], [500, 0]);
        assert_eq!(pause("a", 2000, 1, 100), 1000, "idle time is not saved up");
        assert_eq!([pause("b", 0, 4, 0), pause("b", 0, 1, 0)], [0, 250]);
        assert_eq!(pause("free", u64::MAX, 1, 0), 0);
        assert_eq!(pause("c", u64::MAX, 1, 0), (MAX_DEBT - BURST).as_millis());
    }

    #[test]
    fn names_that_owe_nothing_are_forgotten() {
        let (meters, start) = (Meters::new(quota(1000, 0), &BTreeMap::new()), Instant::now());
        meters.charge("debtor", 1_000_000, 1, start);
        for number in 0..20_000 {
            meters.charge(&number.to_string(), 1, 1, start + Duration::from_millis(number));
        }
        assert!(meters.debts.lock().paid_at.len() <= FIRST_SWEEP_AT);
        assert!(meters.charge("debtor", 0, 0, start + Duration::from_secs(20)) > Duration::ZERO);
    }
}
