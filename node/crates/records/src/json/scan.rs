//! Checks JSON text and cuts it into tokens, without copying any of it.

use super::{Token, Value};

/// How deep objects and arrays may lie within each other.
pub const MAX_DEPTH: u32 = u128::BITS;
/// The tokens of one structured record.
pub const MAX_TOKENS: usize = 1 << 17;

/// Why text was not taken as JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem} at byte {at}")]
pub struct Error {
    /// What is wrong.
    pub problem: Problem,
    /// How many bytes come before the place.
    pub at: usize,
}

/// What is wrong with text as JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// It breaks the grammar, or ends early.
    #[error("invalid JSON")]
    Syntax,
    /// A string is not UTF-8.
    #[error("invalid UTF-8")]
    Encoding,
    /// Past [`MAX_DEPTH`].
    #[error("nesting deeper than {MAX_DEPTH}")]
    TooDeep,
    /// Past [`MAX_TOKENS`].
    #[error("more than {MAX_TOKENS} values")]
    TooMany,
}

type Result<T> = std::result::Result<T, Error>;

/// Replaces `tokens` with those of `text`, which must be one object and nothing else but white space.
pub fn scan_object<'a>(text: &'a [u8], tokens: &mut Vec<Token<'a>>) -> Result<()> {
    let mut scanner = Scanner::new(text);
    if scanner.peek() != Some(b'{') {
        return Err(scanner.error(Problem::Syntax));
    }
    tokens.clear();
    loop {
        tokens.push(scanner.token()?);
        if scanner.depth() == 0 {
            return scanner.finish();
        }
        if tokens.len() == MAX_TOKENS {
            return Err(scanner.error(Problem::TooMany));
        }
    }
}

/// Gives the tokens of JSON values that follow each other.
pub struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
    depth: u32,
    /// A bit for each open value, set for an object. The lowest is the innermost.
    objects: u128,
    just_opened: bool,
}

impl<'a> Scanner<'a> {
    /// Starts before the first value.
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0, depth: 0, objects: 0, just_opened: false }
    }

    /// How many objects and arrays are open.
    pub fn depth(&self) -> u32 {
        self.depth
    }

    /// How many bytes it has passed.
    pub fn position(&self) -> usize {
        self.at
    }

    /// Fails unless only white space is left.
    pub fn finish(&mut self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(self.error(Problem::Syntax)))
    }

    /// Passes white space, and gives the byte that follows it.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.get(self.at)? {
                byte @ b'!'.. => return Some(byte),
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    /// The next token.
    #[inline(always)]
    pub fn token(&mut self) -> Result<Token<'a>> {
        let mut name = None;
        if self.depth > 0 {
            let in_object = self.objects & 1 == 1;
            let (closer, end) =
                if in_object { (b'}', Value::ObjectEnd) } else { (b']', Value::ArrayEnd) };
            let is_first = std::mem::take(&mut self.just_opened);
            if self.peek() == Some(closer) {
                (self.at, self.depth, self.objects) =
                    (self.at + 1, self.depth - 1, self.objects >> 1);
                return Ok(Token { name, value: end });
            }
            if !is_first {
                self.expect(b',')?;
            }
            if in_object {
                name = Some(self.string()?);
                self.expect(b':')?;
            }
        }
        let value = match self.peek() {
            Some(b'"') => Value::String(self.string()?),
            Some(b'-' | b'0'..=b'9') => self.number()?,
            Some(b'{') => self.open(Value::Object)?,
            Some(b'[') => self.open(Value::Array)?,
            Some(b't') => self.word(b"true", Value::Bool(true))?,
            Some(b'f') => self.word(b"false", Value::Bool(false))?,
            _ => self.word(b"null", Value::Null)?,
        };
        Ok(Token { name, value })
    }

    /// Passes the parts and the end of `value`, which it has just given.
    pub fn skip(&mut self, value: Value<'_>) -> Result<()> {
        let outer = self.depth - u32::from(matches!(value, Value::Object | Value::Array));
        while self.depth > outer {
            self.token()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn error(&self, problem: Problem) -> Error {
        Error { problem, at: self.at }
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.text.get(self.at) != Some(&byte) && self.peek() != Some(byte) {
            return Err(self.error(Problem::Syntax));
        }
        self.at += 1;
        Ok(())
    }

    #[inline(always)]
    fn open(&mut self, value: Value<'a>) -> Result<Value<'a>> {
        if self.depth == MAX_DEPTH {
            return Err(self.error(Problem::TooDeep));
        }
        self.objects = self.objects << 1 | u128::from(matches!(value, Value::Object));
        (self.at, self.depth, self.just_opened) = (self.at + 1, self.depth + 1, true);
        Ok(value)
    }

    #[inline(always)]
    fn word(&mut self, word: &[u8], value: Value<'a>) -> Result<Value<'a>> {
        if !self.text[self.at..].starts_with(word) {
            return Err(self.error(Problem::Syntax));
        }
        self.at += word.len();
        Ok(value)
    }

    #[inline(always)]
    fn string(&mut self) -> Result<&'a [u8]> {
        self.expect(b'"')?;
        let rest = &self.text[self.at..];
        let mut len = plain_len(rest);
        if rest.get(len) != Some(&b'"') {
            len = string_len(rest, len).map_err(|it| Error { at: self.at + it.at, ..it })?;
        }
        self.at += len + 1;
        Ok(&rest[..len])
    }

    #[inline(always)]
    fn number(&mut self) -> Result<Value<'a>> {
        let rest = &self.text[self.at..];
        let sign = usize::from(rest[0] == b'-');
        let (mut len, mut magnitude) = (sign, 0u64);
        while let Some(digit @ 0..=9) = rest.get(len).map(|byte| byte.wrapping_sub(b'0')) {
            magnitude = magnitude.wrapping_mul(10).wrapping_add(digit.into());
            len += 1;
        }
        let digits = len - sign;
        let whole_len = len;
        let is_valid = digits == 1 || digits > 1 && rest[sign] != b'0';
        let len = number_len(rest, len).filter(|_| is_valid).ok_or(self.error(Problem::Syntax))?;
        self.at += len;
        // Nineteen digits cannot have wrapped. "-0" is no integer's spelling.
        Ok(match (i64::try_from(magnitude), len == whole_len && digits <= 19, sign) {
            (Ok(magnitude), true, 0) => Value::Integer(magnitude),
            (Ok(magnitude @ 1..), true, _) => Value::Integer(-magnitude),
            _ => Value::Number(&rest[..len]),
        })
    }
}

/// Adds any fraction and exponent to the `len` bytes of a number's whole part.
#[inline(always)]
fn number_len(text: &[u8], mut len: usize) -> Option<usize> {
    let past_digits = |start: usize| {
        let digits = text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        (digits > 0).then_some(start + digits)
    };
    if text.get(len) == Some(&b'.') {
        len = past_digits(len + 1)?;
    }
    if let Some(b'e' | b'E') = text.get(len) {
        len = past_digits(len + 1 + usize::from(matches!(text.get(len + 1), Some(b'+' | b'-'))))?;
    }
    Some(len)
}

/// How many bytes come before the first quote, backslash, control character or byte outside ASCII.
#[inline(always)]
fn plain_len(text: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    let mut len = 0;
    while let Some(word) = text[len..].first_chunk() {
        let word = u64::from_le_bytes(*word);
        // Flipping bit 1 puts the quote just above the control characters. A borrow can only mark
        // bytes after the first that matters.
        let low = (word ^ (ONES * 2)).wrapping_sub(ONES * 0x21);
        let backslash = (word ^ (ONES * u64::from(b'\\'))).wrapping_sub(ONES);
        let marks = (low | backslash | word) & (ONES * 0x80);
        if marks != 0 {
            return len + marks.trailing_zeros() as usize / 8;
        }
        len += 8;
    }
    let is_plain = |byte: &&u8| matches!(byte, 0x20..0x80) && !matches!(byte, b'"' | b'\\');
    len + text[len..].iter().take_while(is_plain).count()
}

/// Where the closing quote is, in a string that is not plain after `len` bytes.
fn string_len(text: &[u8], mut len: usize) -> Result<usize> {
    loop {
        len += match &text[len..] {
            [b'"', ..] => return Ok(len),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', a, b, c, d, ..]
                if [a, b, c, d].into_iter().all(u8::is_ascii_hexdigit) =>
            {
                6
            }
            rest @ [0x80..=0xff, ..] => {
                let run = &rest[..rest.iter().take_while(|byte| !byte.is_ascii()).count()];
                str::from_utf8(run).or(Err(Error { problem: Problem::Encoding, at: len }))?.len()
            }
            _ => return Err(Error { problem: Problem::Syntax, at: len }),
        };
        len += plain_len(&text[len..]);
    }
}
