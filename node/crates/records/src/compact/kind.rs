//! What a field holds.

use crate::json::{Token, Value};

/// The parent of a record's outermost fields. Its column holds the shapes.
pub const ROOT: u32 = 0;
/// In a shape, ends the innermost object or array. Any other number is the step to the next field, less
/// one unless that is positive.
pub const END: i64 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::FromRepr)]
#[repr(u8)]
pub enum Kind {
    Object = 0,
    Array = 1,
    Null = 2,
    Bool = 3,
    Integer = 4,
    Number = 5,
    String = 6,
    /// All of a record that has no fields.
    Text = 7,
    /// The record's key.
    Key = 8,
}

impl Kind {
    pub fn has_column(self) -> bool {
        !matches!(self, Self::Object | Self::Array | Self::Null)
    }
}

/// What a token adds to [`Header::weight`](super::Header::weight).
#[inline]
pub fn weight(token: &Token<'_>) -> usize {
    let value_len = match token.value {
        Value::Number(bytes) | Value::String(bytes) => bytes.len(),
        _ => 0,
    };
    8 + token.name.map_or(0, <[u8]>::len) + value_len
}
