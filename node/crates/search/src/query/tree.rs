//! What a query means.

use std::ops::RangeInclusive;

use crate::number::Number;

/// Where words are looked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Anywhere,
    Field(String),
    /// In those values of a field that are not numbers.
    TextOf(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Query {
    /// At least one word, in a row within one value.
    Words {
        scope: Scope,
        words: Vec<Vec<u8>>,
        ends_in_prefix: bool,
    },
    /// A number, or a string that holds only that.
    Range {
        field: String,
        numbers: RangeInclusive<Number>,
    },
    /// A number, and no string.
    Equals {
        field: String,
        number: Number,
    },
    /// The field, or one below it, has a value.
    Has(String),
    Not(Box<Query>),
    /// With no parts, it matches every record.
    All(Vec<Query>),
    Any(Vec<Query>),
}

impl Query {
    /// Puts cheap parts first: they narrow what the others look at, and often leave nothing.
    pub fn all(mut parts: Vec<Self>) -> Self {
        parts.sort_by_key(Self::cost);
        Self::All(parts)
    }

    fn cost(&self) -> u8 {
        match self {
            Self::Equals { .. } | Self::Has(_) => 0,
            Self::Words { words, ends_in_prefix, .. } => {
                u8::from(words.len() > 1) + 2 * u8::from(*ends_in_prefix)
            }
            Self::Range { .. } => 2,
            Self::Not(_) => 4,
            Self::All(parts) | Self::Any(parts) => parts.iter().map(Self::cost).max().unwrap_or(0),
        }
    }
}
