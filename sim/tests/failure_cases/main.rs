//! Ways in which other stores lost data or got stuck, each brought about on purpose. Every test
//! checks the outcome, and that its situation really arose.

#![allow(clippy::unwrap_used, reason = "the helpers of tests may fail as tests do")]

mod records;
mod rig;

mod backward_times;
mod damaged_frame;
mod damaged_index;
mod deleted_blob;
mod errors_while_opening;
mod failed_flush;
mod full_store;
mod hung_disk;
mod interrupted_flush;
mod less_memory;
mod long_reclaim;
mod lost_ssds;
mod many_openings;
mod newer_format;
mod power_cut;
mod reused_space;
mod stalled_hdds;
mod stray_root;
mod tight_memory;
mod torn_tail;
mod two_halves;
mod write_outage;
