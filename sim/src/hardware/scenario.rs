//! The node and the load to predict for. The flags are the one place that gives the defaults.

use std::num::NonZero;

use bytesize::ByteSize;
use clap::Parser;
use stripelog_engine::{Code, Error, Layout, Options, Result, Tier, limits::MAX_ENTRY_BYTES};

use super::{HddSpec, SsdSpec};

/// A node, its settings and its load.
#[derive(Clone, Debug, Parser)]
pub struct Scenario {
    /// The number of SSDs
    #[arg(long, value_name = "COUNT", default_value_t = 4)]
    pub ssds: u8,
    /// The number of HDDs
    #[arg(long, value_name = "COUNT", default_value_t = 36)]
    pub hdds: u8,
    /// The code of the WAL [default: as for a new store]
    #[arg(long, value_name = "K+M")]
    pub wal_code: Option<Code>,
    /// The code of data [default: as for a new store]
    #[arg(long, value_name = "K+M")]
    pub data_code: Option<Code>,
    /// The engine's memory budget, which the simulation really uses
    #[arg(long, value_name = "SIZE")]
    #[arg(default_value_t = ByteSize(Options::default().memory_bytes as u64))]
    pub memory: ByteSize,
    /// The length of each record
    #[arg(long, value_name = "SIZE", default_value = "4KiB")]
    pub record: ByteSize,
    /// How many appends the writer keeps in flight
    #[arg(long, value_name = "COUNT", default_value = "256")]
    pub in_flight: NonZero<usize>,
    /// How many logs take the records in turn
    #[arg(long, value_name = "COUNT", default_value = "16")]
    pub logs: NonZero<usize>,
    /// How much to write after the warm-up [default: eight times the memory budget]
    #[arg(long, value_name = "SIZE")]
    pub volume: Option<ByteSize>,
    /// How much the HDD that is rebuilt holds at most
    #[arg(long, value_name = "SIZE", default_value = "2GiB")]
    pub sample: ByteSize,
    /// The longest zone meanwhile. Real ones are longer, and so cost a rebuild fewer seeks
    #[arg(long, value_name = "SIZE", default_value = "32MiB")]
    pub sample_zone: ByteSize,
    /// Each HDD.
    #[command(flatten)]
    pub hdd: HddSpec,
    /// Each SSD.
    #[command(flatten)]
    pub ssd: SsdSpec,
}

impl Default for Scenario {
    fn default() -> Self {
        Self::parse_from(["predict"])
    }
}

impl Scenario {
    pub(super) fn validate(&self) -> Result<()> {
        let speeds = [self.hdd.bandwidth, self.hdd.link, self.ssd.bandwidth];
        let problem = if speeds.iter().any(|&speed| speed < ByteSize::mb(1)) {
            "a bandwidth must be at least 1 MB a second; give it with its unit, such as 200MB"
        } else if !(1..=MAX_ENTRY_BYTES as u64).contains(&self.record.0) {
            "a record must be from 1 B to 64 MiB long"
        } else if self.volume_bytes() < self.record.0 {
            "the volume must be at least one record"
        } else if self.sample < self.sample_zone {
            "the sample must be at least one zone long"
        } else {
            return Ok(());
        };
        Err(Error::Invalid(problem.to_owned()))
    }

    pub(super) fn volume_bytes(&self) -> u64 {
        self.volume.map_or(self.memory.0.saturating_mul(8), |volume| volume.0)
    }

    pub(super) fn disks(&self) -> Vec<(Tier, u64)> {
        let ssds = vec![(Tier::Ssd, self.ssd.size.0); self.ssds.into()];
        [ssds, vec![(Tier::Hdd, self.hdd.size.0); self.hdds.into()]].concat()
    }

    pub(super) fn layout(&self) -> Layout {
        let mut layout = Layout::for_disks(&self.disks());
        layout.wal_code = self.wal_code.unwrap_or(layout.wal_code);
        layout.data_code = self.data_code.unwrap_or(layout.data_code);
        layout
    }

    /// The zones of one HDD.
    pub(super) fn zones(&self, layout: &Layout) -> u64 {
        (self.hdd.size.0 - layout.ring_range(Tier::Hdd).end) / layout.zone_bytes
    }
}
