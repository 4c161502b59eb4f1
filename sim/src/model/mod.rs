//! The reference model: what the store must hold, given what it was asked and what it answered.
//!
//! All commits are submitted on one thread, so their order is known. The [`State`] is the result of
//! those whose outcomes are known. The [`Ledger`] keeps the rest, and finds out which of them took
//! effect by matching each possibility against a [`Survey`] of the store.

mod ledger;
mod sighting;
mod state;
mod survey;

pub(crate) use ledger::{Ledger, Outcome, Submission};
pub(crate) use sighting::Sighting;
pub(crate) use state::{Action, LogUid, ModelEntry, Policy, State};
pub(crate) use survey::Survey;

/// A broken promise, in words.
pub(crate) type Violation = String;

/// Returns a [`Violation`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}
pub(crate) use ensure;
