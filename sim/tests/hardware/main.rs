//! The hardware model: its disks against values worked out on paper, and its predictions against
//! bounds and trends.

#![allow(clippy::unwrap_used, reason = "the helpers of tests may fail as tests do")]

mod disks;
mod predictions;
