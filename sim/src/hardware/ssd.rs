//! An SSD: operations wait out their latencies side by side, and share one bandwidth.

use std::{num::NonZero, time::Duration};

use bytesize::ByteSize;
use fastrand::Rng;
use humantime::parse_duration;

use super::{BLOCK, transfer_time};
use crate::{Access, Timing};

/// An SSD's data sheet. The defaults are typical of an NVMe drive with power-loss protection.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Each SSD (the defaults are typical of an NVMe drive for servers)")]
pub struct SsdSpec {
    /// Its capacity
    #[arg(id = "ssd-size", long, value_name = "SIZE", default_value = "960GB")]
    pub size: ByteSize,
    /// What it transfers in a second, sustained
    #[arg(id = "ssd-bandwidth", long, value_name = "SIZE", default_value = "1500MB")]
    pub bandwidth: ByteSize,
    /// What an operation takes beside its transfer
    #[arg(id = "ssd-latency", long, value_name = "TIME", default_value = "50us")]
    #[arg(value_parser = parse_duration)]
    pub latency: Duration,
    /// How many operations it works on at once
    #[arg(id = "ssd-channels", long, value_name = "COUNT", default_value = "8")]
    pub channels: NonZero<u16>,
    /// What a flush or a synchronous write adds: milliseconds without power-loss protection
    #[arg(id = "ssd-flush", long, value_name = "TIME", default_value = "20us")]
    #[arg(value_parser = parse_duration)]
    pub flush: Duration,
}

/// The [`Timing`] of an SSD.
pub struct Ssd {
    spec: SsdSpec,
    channels_free_at: Vec<Duration>,
    bus_free_at: Duration,
}

impl Ssd {
    /// An idle disk.
    pub fn new(spec: SsdSpec) -> Self {
        let channels_free_at = vec![Duration::ZERO; spec.channels.get().into()];
        Self { spec, channels_free_at, bus_free_at: Duration::ZERO }
    }
}

impl Timing for Ssd {
    fn completion(&mut self, now: Duration, access: &Access, _: &mut Rng) -> Duration {
        let SsdSpec { bandwidth, latency, flush, .. } = self.spec;
        let (blocks, wait) = match access {
            Access::Read(blocks) | Access::Write(blocks) => (blocks.end - blocks.start, latency),
            Access::SynchronousWrite(blocks) => (blocks.end - blocks.start, latency + flush),
            Access::Flush => (0, latency + flush),
            Access::Discard(_) => (0, latency),
        };
        let channel = self.channels_free_at.iter_mut().min().expect("there is at least one");
        let start = now.max(*channel).max(self.bus_free_at);
        self.bus_free_at = start + transfer_time(blocks * BLOCK, bandwidth);
        *channel = self.bus_free_at + wait;
        *channel
    }
}
