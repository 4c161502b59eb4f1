//! Runs the shipped Stripelog engine on simulated disks and time. One seed fixes everything.
//!
//! [`run`] plays a [`Plan`] of work and faults and checks every promise against a reference model.
//! A [`Machine`] is for tests of your own:
//!
//! ```
//! use stripelog_engine::{Layout, Options, Tier};
//! use stripelog_sim::{Fault, Machine, Spell, Tear, World};
//!
//! let disks = [[(Tier::Ssd, 8 << 20); 6], [(Tier::Hdd, 64 << 20); 6]].concat();
//! let machine = Machine::new(World::new(7), &disks, Layout::for_disks(&disks))?;
//! let store = machine.open(Options::default())?;
//! let writer = store.clone();
//! machine.block_on(async move { writer.log("orders").await?.append("paid").await })?;
//!
//! machine.cut_power(|| Tear::Sectors);
//! for lost in [0, 1, 6, 7] {
//!     machine.disks[lost].afflict(Spell::lasting(Fault::Vanish));
//! }
//!
//! let store = machine.open(Options::default())?;
//! let first = machine.block_on(async move { store.log("orders").await?.read(..).next().await })?;
//! assert_eq!(first.map(|entry| entry.data), Some("paid".into()));
//! # Ok::<(), stripelog_engine::Error>(())
//! ```

// Each module uses only those above it.
mod fault;
mod trace;

mod world;

mod disk;

mod bay;

mod machine;

pub mod hardware;

mod plan;
mod trigger;

mod model;
mod nemesis;

mod workload;

mod run;

pub use disk::{Access, Jitter, Lopsided, Media, SimDisk, Spell, Tear, Timing};
pub use fault::Fault;
pub use machine::{Machine, Region};
pub use plan::{Plan, Work};
pub use run::{Exhausted, Report, coverage_names, exhaust, run, shrink};
pub use trace::{Coverage, Trace};
pub use world::World;
