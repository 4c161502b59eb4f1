//! Splits text into words, in records and in queries alike.

use std::borrow::Cow;

use crate::limits::MAX_QUERY_BYTES;

/// No query holds a word this long, even in lower case, so none can tell that longer ones are cut.
const MAX_TAIL_BYTES: usize = 2 * MAX_QUERY_BYTES;
const HEAD_BYTES: usize = size_of::<u128>();
const LOW_BITS: u128 = u128::from_ne_bytes([0x7F; HEAD_BYTES]);

/// Marks the bytes that may not stand for themselves: those beyond ASCII, the backslash and escape.
const UNPLAIN: u8 = 0x80;
const ESCAPE: char = '\x1B';
const FOLDED: [u8; 256] = {
    let (mut table, mut byte) = ([UNPLAIN; 256], 0u8);
    while byte.is_ascii() {
        if byte.is_ascii_alphanumeric() {
            table[byte as usize] = byte.to_ascii_lowercase();
        } else if byte != b'\\' && byte != ESCAPE as u8 {
            table[byte as usize] = 0;
        }
        byte += 1;
    }
    table
};

/// A word in lower case. None of its bytes is below `b'0'`.
#[derive(Clone, Copy)]
pub struct Word<'a> {
    /// Its first bytes, the first one lowest, then zeros. Most words fit, and compare in one step.
    pub head: u128,
    pub tail: &'a [u8],
}

impl Word<'_> {
    pub fn write(self, out: &mut Vec<u8>) {
        let end = out.len() + HEAD_BYTES - self.head.leading_zeros() as usize / 8;
        out.extend_from_slice(&self.head.to_le_bytes());
        out.truncate(end);
        out.extend_from_slice(self.tail);
    }
}

/// Scripts that are written without spaces, and emoji: each character is a word, and a phrase finds any
/// run of them.
fn stands_alone(c: char) -> bool {
    let is_unspaced = matches!(c,
        '\u{0E00}'..='\u{0EFF}' // Thai, Lao
        | '\u{1000}'..='\u{109F}' // Myanmar
        | '\u{1780}'..='\u{17FF}' // Khmer
        | '\u{2E80}'..='\u{9FFF}' // Chinese, Japanese
        | '\u{AC00}'..='\u{D7AF}' // Korean, which joins particles to words
        | '\u{F900}'..='\u{FAFF}'
        | '\u{FF66}'..='\u{FF9F}'
        | '\u{20000}'..='\u{3FFFF}');
    is_unspaced && c.is_alphanumeric()
        || matches!(c, '\u{2600}'..='\u{27BF}' | '\u{1F300}'..='\u{1FAFF}')
}

/// Passes over a terminal's code after its escape, such as the `[31m` of a colour. It would else join the
/// next word.
fn after_terminal_code(text: &str) -> &str {
    let end = text.strip_prefix('[').map(|it| it.trim_start_matches(|c| matches!(c, '0'..='?')));
    end.and_then(|it| it.strip_prefix(|c| matches!(c, '@'..='~'))).unwrap_or(text)
}

/// Keeps its buffer from one text to the next.
#[derive(Default)]
pub struct Splitter {
    /// The words, with zeros in between.
    folded: Vec<u8>,
}

impl Splitter {
    /// Takes `text`, through `decode` unless it is plain ASCII, as most text is.
    #[inline]
    pub fn take<'a>(&mut self, text: &'a [u8], decode: impl FnOnce(&'a [u8]) -> Cow<'a, str>) {
        let mut marks = 0;
        self.folded.clear();
        self.folded.extend(text.iter().map(|&byte| {
            marks |= FOLDED[byte as usize];
            FOLDED[byte as usize]
        }));
        if marks & UNPLAIN != 0 {
            self.fold_any(&decode(text));
        }
        self.folded.extend_from_slice(&[0; HEAD_BYTES - 1]);
    }

    fn fold_any(&mut self, text: &str) {
        self.folded.clear();
        let push = |folded: &mut Vec<u8>, c: char| {
            folded.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
        };
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            if c == ESCAPE {
                chars = after_terminal_code(chars.as_str()).chars();
                self.folded.push(0);
            } else if c.is_ascii() {
                self.folded.push(FOLDED[c as usize] & !UNPLAIN);
            } else if stands_alone(c) {
                ['\0', c, '\0'].into_iter().for_each(|c| push(&mut self.folded, c));
            } else if c.is_alphanumeric() {
                // A capital sigma has two lower cases, by its place in the word.
                let lower = c.to_lowercase().map(|c| if c == 'ς' { 'σ' } else { c });
                lower.for_each(|c| push(&mut self.folded, c));
            } else {
                self.folded.push(0);
            }
        }
    }

    /// Visits the words of the text that it took last.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(Word<'_>)) {
        let mut rest = &self.folded[..];
        while let Some((head, after)) = rest.split_first_chunk() {
            let head = u128::from_le_bytes(*head);
            // The top bit of each byte that is not zero.
            let filled = (((head & LOW_BITS) + LOW_BITS) | head) & !LOW_BITS;
            let len = (!filled & !LOW_BITS).trailing_zeros() as usize / 8;
            if len == 0 {
                rest = &rest[filled.trailing_zeros() as usize / 8..];
            } else if len < HEAD_BYTES {
                visit(Word { head: head & ((1 << (8 * len)) - 1), tail: &[] });
                rest = &rest[len + 1..];
            } else {
                let len = after.iter().take_while(|&&byte| byte != 0).count();
                visit(Word { head, tail: &after[..len.min(MAX_TAIL_BYTES)] });
                rest = &after[len..];
            }
        }
    }
}

pub fn words_of(text: &str) -> Vec<Vec<u8>> {
    let (mut words, mut splitter) = (Vec::new(), Splitter::default());
    splitter.take(text.as_bytes(), |_| text.into());
    splitter.for_each(|word| {
        let mut bytes = Vec::new();
        word.write(&mut bytes);
        words.push(bytes);
    });
    words
}

/// Whether more letters after `text` would join its last word.
pub fn ends_within_word(text: &str) -> bool {
    text.chars().next_back().is_some_and(|c| c.is_alphanumeric() && !stands_alone(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_splits_as_the_manual_says() {
        for (text, words) in [
            ("GET /api/v2/user_list?id=7", "get api v2 user list id 7"),
            ("fe80::1 bob@Example.org", "fe80 1 bob example org"),
            ("连接超时，db01失败", "连 接 超 时 db01 失 败"),
            ("Größe ΟΔΟΣ οδος 🔥x", "größe οδοσ οδοσ 🔥 x"),
            ("--                   a", "a"),
            ("\x1B[1;31mERROR\x1B[0m\x1B[Kdisk\x1Bx\x1B[7", "error disk x 7"),
            ("", ""),
        ] {
            assert_eq!(String::from_utf8(words_of(text).join(&b' ')).unwrap(), words);
        }
    }

    #[test]
    fn words_of_every_length_come_out_whole() {
        for len in 1..50 {
            let word = "x".repeat(len);
            assert_eq!(words_of(&format!("{word} {word}")), [word.as_bytes(); 2]);
        }
    }
}
