//! Runs the real program on real files, with a file for each scenario.
//!
//! | variable | effect |
//! |---|---|
//! | `STRIPELOG_BIN` | The program to test, such as a release build, by its absolute path. |
//! | `STRIPELOG_KILLS` | How many times each crash test kills an append. Default 8. |
//! | `STRIPELOG_SEED` | Repeats the random choices of a run that failed. |

#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

mod support;

mod amplification;
mod archives;
mod bad_disks;
mod bad_input;
mod bench;
mod crashes;
mod devices;
mod disk_changes;
mod few_files;
mod finding;
mod following;
mod full;
mod http_guards;
mod http_overload;
mod http_reading;
mod kept_format;
mod kept_node_format;
mod lost_disks;
mod lost_ssd;
mod monitoring;
mod newer_format;
mod node_archives;
mod pipes;
mod retention;
mod round_trip;
mod salvage;
mod scrub;
mod searching;
mod selecting;
mod serving;
mod sharing;
mod signals;
mod space;
mod through_daemon;
