//! Why a search fails.

use std::{io, ops::Range, time::Duration};

/// Why a search has no answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SearchError {
    /// The query cannot be understood, or is past a limit.
    #[error(transparent)]
    BadQuery(#[from] BadQuery),
    /// The topic does not exist.
    #[error("there is no topic named {0:?}")]
    UnknownTopic(String),
    /// Too many searches are waiting. A retry can work.
    #[error("too many searches are under way; try again shortly")]
    Busy,
    /// The search ran out of time.
    #[error("the search took more than {0:?}; narrow its time range, or make the query simpler")]
    TimedOut(Duration),
    /// The search ran out of time while the index was being built. A retry can work.
    #[error("the index is still being built, with {0} records to go; try again shortly")]
    CatchingUp(u64),
    /// Part of the index cannot be read, even after it has been built again.
    #[error("the index cannot be read ({0}); look at the status of the store")]
    Damaged(String),
    /// The store cannot give the records.
    #[error(transparent)]
    Store(#[from] stripelog_engine::Error),
}

/// The engine's error behind one that has passed through tantivy, which speaks [`io::Error`].
pub(crate) fn engine_error(error: &io::Error) -> Option<&stripelog_engine::Error> {
    error.get_ref()?.downcast_ref()
}

/// What is wrong with a query, and where. It prints as three lines, the last of which points at the
/// place.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad query at character {}: {problem}\n{excerpt}", place.start + 1)]
pub struct BadQuery {
    /// What is wrong, and what would be right.
    pub problem: String,
    /// The characters at fault, counted from 0.
    pub place: Range<usize>,
    excerpt: String,
}

impl BadQuery {
    /// How many characters are shown on either side of where the fault starts.
    const CONTEXT: usize = 40;

    pub(crate) fn new(query: &str, bytes: Range<usize>, problem: impl Into<String>) -> Self {
        let chars_before = |end| query.char_indices().take_while(|(at, _)| *at < end).count();
        let place = chars_before(bytes.start)..chars_before(bytes.end);
        let skipped = place.start.saturating_sub(Self::CONTEXT);
        let shown = query.chars().skip(skipped).take(2 * Self::CONTEXT);
        let shown: String = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
        let columns = |chars: Range<usize>| -> usize {
            let chars = shown.chars().take(chars.end - skipped).skip(chars.start - skipped);
            // A terminal gives two columns to most characters from Chinese script on.
            chars.map(|c| if c >= '\u{2E80}' { 2 } else { 1 }).sum()
        };
        let indent = " ".repeat(columns(skipped..place.start));
        let marks = "^".repeat(columns(place.clone()).max(1));
        Self { problem: problem.into(), place, excerpt: format!("  {shown}\n  {indent}{marks}") }
    }
}
