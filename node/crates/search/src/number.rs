//! Numbers in one order, whether they were written as integers or not.

/// The nearest float at or below a number, then what an integer exceeds that by. So integers of up to 35
/// digits are exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Number(pub u128);

impl Number {
    pub const MIN: Self = Self(0);
    pub const MAX: Self = Self(u128::MAX);
    /// Every integer up to this size is a float.
    const EXACT: u64 = 1 << f64::MANTISSA_DIGITS;

    fn new(float: f64, excess: u64) -> Self {
        // Adding zero makes one number of 0 and -0.
        Self(u128::from(tantivy::f64_to_u64(float + 0.0)) << 64 | u128::from(excess))
    }

    #[inline]
    pub fn of_integer(integer: i64) -> Self {
        match integer.unsigned_abs() <= Self::EXACT {
            true => Self::new(integer as f64, 0),
            false => Self::of_long_integer(integer.into()),
        }
    }

    fn of_long_integer(integer: i128) -> Self {
        let near = integer as f64;
        let below = if near as i128 > integer { near.next_down() } else { near };
        Self::new(below, u64::try_from(integer - below as i128).unwrap_or(u64::MAX))
    }

    /// Reads a number as JSON writes them.
    pub fn parse(text: &str) -> Option<Self> {
        match text.strip_prefix('-').unwrap_or(text).as_bytes() {
            [b'0', b'0'..=b'9', ..] | [.., b'.'] => None,
            [b'0'..=b'9', ..] => match text.parse() {
                Ok(integer) => Some(Self::of_long_integer(integer)),
                Err(_) => text.parse().ok().map(|float| Self::new(float, 0)),
            },
            _ => None,
        }
    }

    /// Reads a string that holds only a number. An exponent would make numbers of hexadecimal names.
    #[inline]
    pub fn in_string(text: &[u8]) -> Option<Self> {
        let is_digits = |part: &[u8]| part.iter().all(u8::is_ascii_digit);
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let is_plain = match unsigned.iter().position(|byte| !byte.is_ascii_digit()) {
            Some(at) => unsigned[at] == b'.' && is_digits(&unsigned[at + 1..]),
            None => true,
        };
        is_plain.then(|| Self::parse(str::from_utf8(text).ok()?))?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_order_past_what_a_float_holds() {
        let ascending = "-1e300 -9223372036854775809 -9223372036854775808 -1.5 -1 0 1e-9 2 10 \
            9007199254740992 9007199254740993 18446744073709551614 18446744073709551615 1e20 1e999";
        let numbers: Vec<_> = ascending.split(' ').map(|it| Number::parse(it).unwrap()).collect();
        assert!(numbers.is_sorted_by(|left, right| left < right));
        assert_eq!(Number::of_integer(i64::MIN), numbers[2]);
        assert_eq!(["-0.0", "0e5"].map(Number::parse), [Some(Number::of_integer(0)); 2]);
    }

    #[test]
    fn names_and_addresses_are_no_numbers() {
        for text in ["", "-", "007", "1.", ".5", "10.0.0.1", "2027-01-04", "12e45", "inf"] {
            assert_eq!(Number::in_string(text.as_bytes()), None, "{text}");
        }
    }
}
