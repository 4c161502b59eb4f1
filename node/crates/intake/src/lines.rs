//! Bodies of text and JSON.

use stripelog_engine::Timestamp;
use stripelog_records::{
    Content,
    json::{Scanner, Token, scan_object},
};

use crate::{Format, IntakeError, records::Records};

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// Bodies that would be stored as lines of nonsense, by how they start.
const NOT_TEXT: [(&[u8], &str); 4] = [
    (b"\x1f\x8b\x08", "gzip; say so with Content-Encoding: gzip"),
    (b"\x28\xb5\x2f\xfd", "zstd; say so with Content-Encoding: zstd"),
    (b"\xff\xfe", "UTF-16 or UTF-32; send it as UTF-8"),
    (b"\xfe\xff", "UTF-16; send it as UTF-8"),
];

pub fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix(BOM).unwrap_or(text)
}

/// Adds the records of `body`.
pub fn convert(body: &[u8], format: Format, records: &mut Records) -> Result<(), IntakeError> {
    if let Some((_, what)) = NOT_TEXT.iter().find(|(start, _)| body.starts_with(start)) {
        return Err(IntakeError::Unsupported(format!("the body is {what}")));
    }
    let (mut tokens, mut last_time) = (Vec::new(), None);
    let body = without_bom(body);
    // No JSON lines start with a bracket alone, but a document that is laid out for reading does.
    let is_document = matches!(body, [b'[' | b'{', b'\n' | b'\r', ..] | [b'[', b'{', ..])
        && format != Format::Text;
    if (format == Format::Json || is_document) && Objects::of(body).all(|it| it.is_some()) {
        return Objects::of(body)
            .flatten()
            .try_for_each(|it| push(it, format, &mut tokens, &mut last_time, records));
    }
    // A carriage return ends lines only where no line feed does.
    let ending = if memchr::memchr(b'\n', body).is_some() { b'\n' } else { b'\r' };
    let mut start = 0;
    for end in memchr::memchr_iter(ending, body).chain([body.len()]) {
        // Files that were joined have a mark each.
        let line = without_bom(&body[start..end]);
        start = end + 1;
        if !line.trim_ascii_start().is_empty() {
            push(
                line.strip_suffix(b"\r").unwrap_or(line),
                format,
                &mut tokens,
                &mut last_time,
                records,
            )?;
        }
    }
    Ok(())
}

fn push<'a>(
    line: &'a [u8],
    format: Format,
    tokens: &mut Vec<Token<'a>>,
    last_time: &mut Option<Timestamp>,
    records: &mut Records,
) -> Result<(), IntakeError> {
    let is_object = scan_object(line, tokens).is_ok();
    let time = match is_object {
        true => records.clock.of_fields(tokens),
        // Such as a line of a stack trace, which belongs with the one before.
        false => records.clock.of_text(line).or(*last_time),
    };
    *last_time = time;
    match (format, is_object) {
        (Format::Text, _) => records.push(time, Content::Text(line), line.len()),
        (_, true) => records.push(time, Content::Fields(tokens), line.len()),
        (Format::Unstated, false) if !line.starts_with(b"{") => {
            records.push(time, Content::Text(line), line.len())
        }
        (_, false) => records.push_unparsed(time, line),
    }
}

/// The text of each value that stands alone in a document, or in an outermost array. `None` where it
/// is no such document.
struct Objects<'a> {
    body: &'a [u8],
    scanner: Scanner<'a>,
}

impl<'a> Objects<'a> {
    fn of(body: &'a [u8]) -> Self {
        Self { body, scanner: Scanner::new(body) }
    }

    /// The inner `None` is for an outermost bracket.
    fn step(&mut self) -> Option<Option<&'a [u8]>> {
        let (start, depth) = (self.scanner.position(), self.scanner.depth());
        let next = self.scanner.peek()?;
        let value = self.scanner.token().ok()?.value;
        match (depth, next) {
            (0, b'[') | (1, b']') => Some(None),
            (0, b'{') | (1, _) => {
                self.scanner.skip(value).ok()?;
                let text = self.body[start..self.scanner.position()].trim_ascii_start();
                Some(Some(text.strip_prefix(b",").unwrap_or(text).trim_ascii_start()))
            }
            _ => None,
        }
    }
}

impl<'a> Iterator for Objects<'a> {
    type Item = Option<&'a [u8]>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.scanner.depth() > 0 || self.scanner.peek().is_some() {
            match self.step() {
                Some(None) => {}
                found => return Some(found.flatten()),
            }
        }
        None
    }
}
