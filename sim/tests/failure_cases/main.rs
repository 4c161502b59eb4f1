//! Ways in which other stores lost data or got stuck, each brought about on purpose. Every test
//! checks the outcome, and that its situation really arose.

#![allow(clippy::unwrap_used, reason = "the helpers of tests may fail as tests do")]

mod records;
mod rig;

mod backlog;
mod backward_times;
mod cleaning;
mod cold_reads;
mod damaged_frame;
mod damaged_index;
mod deleted_blob;
mod disk_changes;
mod errors_while_opening;
mod failed_flush;
mod full_file_system;
mod full_store;
mod hung_disk;
mod interrupted_flush;
mod less_memory;
mod long_reclaim;
mod lost_ssds;
mod many_openings;
mod newer_format;
mod power_cut;
mod rebuild;
mod retention;
mod reused_space;
mod salvage;
mod scale;
mod scrub;
mod slow_disk;
mod stalled_hdds;
mod stray_root;
mod tight_memory;
mod torn_tail;
mod two_halves;
mod watching;
mod write_outage;
mod years;
