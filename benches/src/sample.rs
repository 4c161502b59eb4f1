//! What one run did.

use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::time::{ClockId, clock_gettime};

use crate::{device::Moved, interrupt};

/// The outcome of one run. What does not apply, or cannot be counted, is `None`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    /// The bytes of the records.
    pub user_bytes: u64,
    /// The time that they took.
    pub elapsed: Duration,
    /// The time on a processor of all this process's threads, within the kernel too.
    pub cpu: Option<Duration>,
    /// The median time from submitting a commit to its acknowledgement.
    pub latency: Option<Duration>,
    /// The SSDs' traffic.
    pub ssd: Option<Moved>,
    /// The HDDs' traffic.
    pub hdd: Option<Moved>,
}

impl Sample {
    /// Times `work`, which says how many bytes it handled.
    pub fn of(work: impl FnOnce() -> Result<u64>) -> Result<Self> {
        let (start, cpu_before) = (Instant::now(), cpu_time());
        let user_bytes = work()?;
        let cpu = Some(cpu_time() - cpu_before);
        Ok(Self { user_bytes, elapsed: start.elapsed(), cpu, ..Self::default() })
    }

    /// Times `work` done again and again until `duration` has passed.
    pub fn of_repeated(duration: Duration, mut work: impl FnMut() -> Result<u64>) -> Result<Self> {
        Self::of(|| {
            let (start, mut bytes) = (Instant::now(), 0);
            while bytes == 0 || start.elapsed() < duration {
                interrupt::check()?;
                bytes += work()?;
            }
            Ok(bytes)
        })
    }

    /// Millions of the user's bytes a second.
    pub fn speed(&self) -> f64 {
        self.user_bytes as f64 / 1e6 / self.elapsed.as_secs_f64()
    }

    /// `amount` for each of the user's bytes.
    pub fn per_byte(&self, amount: u64) -> f64 {
        amount as f64 / self.user_bytes as f64
    }
}

/// The processor time that this process has used.
pub fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}
