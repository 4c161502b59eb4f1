//! The public API, on real files.

#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

mod changing;
mod from_threads;
mod from_tokio;
mod init;
mod opening;
mod settings;
mod support;
