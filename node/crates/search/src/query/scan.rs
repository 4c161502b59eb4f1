//! Takes the smallest parts off the front of a query.

use std::ops::{Range, RangeInclusive};

use crate::{BadQuery, limits::MAX_FIELD_BYTES, number::Number};

pub type Result<T> = std::result::Result<T, BadQuery>;

/// A bare or quoted run of text.
pub struct Text<'a> {
    /// Without its quotes and its star. Escapes are left in, since they only separate words.
    pub body: &'a str,
    pub has_star: bool,
    pub place: Range<usize>,
}

#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    query: &'a str,
    at: usize,
}

fn ends_bare_text(c: char) -> bool {
    c.is_whitespace() || matches!(c, '(' | ')' | '"')
}

/// Where the first character that `is_wanted` is, unless a backslash escapes it.
fn find_unescaped(text: &str, is_wanted: impl Fn(char) -> bool) -> Option<usize> {
    let mut is_escaped = false;
    text.find(|c| {
        let was_escaped = is_escaped;
        is_escaped = c == '\\' && !was_escaped;
        !was_escaped && is_wanted(c)
    })
}

impl<'a> Scanner<'a> {
    pub fn new(query: &'a str) -> Self {
        Self { query, at: 0 }
    }

    pub fn at(&self) -> usize {
        self.at
    }

    pub fn rest(&self) -> &'a str {
        &self.query[self.at..]
    }

    pub fn fail<T>(&self, place: Range<usize>, problem: impl Into<String>) -> Result<T> {
        Err(BadQuery::new(self.query, place, problem))
    }

    pub fn skip_space(&mut self) {
        self.at = self.query.len() - self.rest().trim_start().len();
    }

    pub fn take(&mut self, symbol: &str) -> bool {
        let is_next = self.rest().starts_with(symbol);
        self.at += if is_next { symbol.len() } else { 0 };
        is_next
    }

    /// Takes one of `spellings`, if it is a word of its own.
    pub fn take_keyword(&mut self, spellings: &[&str]) -> bool {
        let bare = self.bare();
        spellings.contains(&bare) && self.take(bare)
    }

    /// What comes before the next space, bracket or quote.
    pub fn bare(&self) -> &'a str {
        let rest = self.rest();
        &rest[..find_unescaped(rest, ends_bare_text).unwrap_or(rest.len())]
    }

    fn take_quoted(&mut self) -> Result<Option<&'a str>> {
        let start = self.at;
        if !self.take("\"") {
            return Ok(None);
        }
        let Some(len) = find_unescaped(self.rest(), |c| c == '"') else {
            return self.fail(start..self.at, "this quote is never closed");
        };
        let body = &self.rest()[..len];
        self.at += len + 1;
        Ok(Some(body))
    }

    pub fn take_text(&mut self) -> Result<Text<'a>> {
        let start = self.at;
        if let Some(body) = self.take_quoted()? {
            return Ok(Text { body, has_star: self.take("*"), place: start..self.at });
        }
        let bare = self.bare();
        self.at += bare.len();
        let star = find_unescaped(bare, |c| c == '*');
        if let Some(star) = star.filter(|star| star + 1 < bare.len()) {
            let problem = "a * can only end a word, as in conn*; write \\* for the character";
            return self.fail(start + star..start + star + 1, problem);
        }
        let body = &bare[..star.unwrap_or(bare.len())];
        Ok(Text { body, has_star: star.is_some(), place: start..self.at })
    }

    /// Takes a field's name and its colon, or the name alone before a comparison such as `>5`.
    pub fn take_field(&mut self) -> Result<Option<String>> {
        let mut ahead = *self;
        let name = match ahead.take_quoted()? {
            Some(quoted) => quoted.replace("\\\"", "\"").replace("\\\\", "\\"),
            None => {
                let is_in_name = |c: char| c.is_alphanumeric() || "_@$.-/".contains(c);
                let name = self.rest().split(|c| !is_in_name(c)).next().unwrap_or_default();
                ahead.at += name.len();
                // `std::io`, URLs and Windows paths have colons of their own, but `ip:::1` is a field.
                let follows = |it: &str| ahead.rest().starts_with(it);
                let is_text = ["::", "://", ":\\"].into_iter().any(follows) && !follows(":::");
                if is_text || !name.starts_with(|c: char| c.is_alphabetic() || "_@$".contains(c)) {
                    return Ok(None);
                }
                name.to_owned()
            }
        };
        if !(ahead.take(":") || ahead.is_at_comparison()) {
            return Ok(None);
        }
        if name.len() > MAX_FIELD_BYTES {
            let problem = format!("a field's name has at most {MAX_FIELD_BYTES} bytes");
            return self.fail(self.at..ahead.at, problem);
        }
        *self = ahead;
        Ok(Some(name))
    }

    pub fn is_at_comparison(&self) -> bool {
        let after = self.bare().strip_prefix(['<', '>']);
        after.is_some_and(|it| Number::parse(it.strip_prefix('=').unwrap_or(it)).is_some())
    }

    /// Takes `>5`, `<=5`, `[1 TO 5]`, `{1 TO *}` and the like.
    pub fn take_range(&mut self) -> Result<Option<RangeInclusive<Number>>> {
        let above = |it: Number| Number(it.0 + 1);
        let below = |it: Number| Number(it.0 - 1);
        Ok(Some(if self.take(">=") {
            self.take_number()?..=Number::MAX
        } else if self.take(">") {
            above(self.take_number()?)..=Number::MAX
        } else if self.take("<=") {
            Number::MIN..=self.take_number()?
        } else if self.take("<") {
            Number::MIN..=below(self.take_number()?)
        } else if self.rest().starts_with(['[', '{']) {
            let includes_low = self.take("[") || !self.take("{");
            let low = self.take_bound()?.map(|it| if includes_low { it } else { above(it) });
            if !self.take_keyword(&["TO", "to"]) {
                return self.fail_here("a range needs TO here, as in [200 TO 299]");
            }
            let high = self.take_bound()?;
            let includes_high = self.take("]");
            if !(includes_high || self.take("}")) {
                return self.fail_here("a range ends with ] or }");
            }
            let high = high.map(|it| if includes_high { it } else { below(it) });
            low.unwrap_or(Number::MIN)..=high.unwrap_or(Number::MAX)
        } else {
            return Ok(None);
        }))
    }

    fn take_bound(&mut self) -> Result<Option<Number>> {
        self.skip_space();
        let bound = if self.take("*") { None } else { Some(self.take_number()?) };
        self.skip_space();
        Ok(bound)
    }

    fn take_number(&mut self) -> Result<Number> {
        let text = self.bare().split([']', '}']).next().unwrap_or_default();
        let start = self.at;
        self.at += text.len();
        let problem = "a range needs a number here; to find such text, put it in quotes";
        Number::parse(text).map_or_else(|| self.fail(start..self.at, problem), Ok)
    }

    pub fn fail_here<T>(&self, problem: impl Into<String>) -> Result<T> {
        self.fail(self.at..self.at + self.bare().len(), problem)
    }
}
