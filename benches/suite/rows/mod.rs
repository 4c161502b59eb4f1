//! The rows of the table of targets.

mod appends;
mod coding;
mod contenders;
mod rig;
mod streams;
mod text;
mod wear;

use anyhow::Result;
use clap::ValueEnum;

use crate::{findings::Findings, settings::Settings};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Row {
    /// SSD bytes written for each user byte
    Wear,
    /// 1 KiB records, 1,024 in flight, 1,000 logs
    Small,
    /// 64 KiB records, 64 in flight
    Medium,
    /// 1 MiB records, 32 in flight, as from busy Kafka producers
    Backlog,
    /// 1 KiB records from 64 independent threads
    Writers,
    /// One writer of 256 bytes
    Latency,
    /// 8 MiB entries
    Large,
    /// Cold scans, healthy and with two HDDs gone
    Scan,
    /// Parity and checksums from cold memory
    Coding,
    /// A text file through the command line
    Text,
    /// 100,000 logs
    Logs,
    /// Sizes, codes and disks that nothing was tuned for
    Untuned,
    /// The rig, with the HDDs as the bottleneck
    RigHdd,
    /// The rig, with the SSDs as the bottleneck
    RigSsd,
}

impl Row {
    pub fn blank_findings(self) -> Findings {
        let value = self.to_possible_value().expect("none is hidden");
        let title = value.get_help().map(ToString::to_string).unwrap_or_default();
        Findings { name: value.get_name().to_owned(), title, ..Findings::default() }
    }

    pub fn run(self, settings: &Settings, findings: &mut Findings) -> Result<()> {
        let run = match self {
            Self::Wear => wear::wear,
            Self::Small => appends::small,
            Self::Medium => appends::medium,
            Self::Backlog => appends::backlog,
            Self::Writers => appends::writers,
            Self::Latency => appends::latency,
            Self::Large => streams::large,
            Self::Scan => streams::scan,
            Self::Coding => coding::coding,
            Self::Text => text::text,
            Self::Logs => appends::logs,
            Self::Untuned => appends::untuned,
            Self::RigHdd => rig::hdd_bound,
            Self::RigSsd => rig::ssd_bound,
        };
        run(settings, findings)
    }
}
