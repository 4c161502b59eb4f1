//! The pieces of a JSON value.

/// A value without parts, or the start or end of one that has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    /// For a member of an object, what stood between the quotes of its name.
    pub name: Option<&'a [u8]>,
    /// What it is.
    pub value: Value<'a>,
}

/// What a [`Token`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number that is spelled just as this integer prints.
    Integer(i64),
    /// Any other number, as it was spelled.
    Number(&'a [u8]),
    /// What stood between the quotes, escapes and all.
    String(&'a [u8]),
    /// `{`. Its members follow.
    Object,
    /// `}`.
    ObjectEnd,
    /// `[`. Its elements follow.
    Array,
    /// `]`.
    ArrayEnd,
}
