//! Cuts a TCP stream into messages, by either way of RFC 6587. A sender can change between them.

use bytes::{Buf, BytesMut};

/// A longer message is stored in pieces of this length.
pub const MAX_MESSAGE_BYTES: usize = 256 << 10;
const MAX_COUNT_DIGITS: usize = 9;

#[derive(Default)]
pub struct Framing {
    /// What is yet to be taken of a message that began with its length.
    counted: usize,
    /// Whether a piece of the present line has been taken.
    is_within_line: bool,
}

impl Framing {
    /// Takes the next message out of `buffer`, if all of it is there.
    pub fn next(&mut self, buffer: &mut BytesMut) -> Option<BytesMut> {
        if self.counted == 0 && !self.is_within_line {
            self.counted = take_count(buffer).unwrap_or(0);
        }
        if self.counted > 0 {
            let len = Some(self.counted.min(MAX_MESSAGE_BYTES)).filter(|it| *it <= buffer.len())?;
            self.counted -= len;
            return Some(buffer.split_to(len));
        }
        let reach = &buffer[..buffer.len().min(MAX_MESSAGE_BYTES)];
        // Some senders end a message with a zero byte.
        let end = memchr::memchr2(b'\n', 0, reach).map(|at| at + 1);
        let len = end.or((reach.len() == MAX_MESSAGE_BYTES).then_some(MAX_MESSAGE_BYTES))?;
        self.is_within_line = end.is_none();
        Some(buffer.split_to(len))
    }
}

/// A line can start with a number too, but not with a number and a priority.
fn take_count(buffer: &mut BytesMut) -> Option<usize> {
    let digits = buffer.iter().take(MAX_COUNT_DIGITS).take_while(|it| it.is_ascii_digit()).count();
    let [b' ', b'<', b'0'..=b'9', ..] = buffer[digits..] else { return None };
    let count = str::from_utf8(&buffer[..digits]).ok()?.parse().ok().filter(|it| *it > 0)?;
    buffer.advance(digits + 1);
    Some(count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_the_same_however_the_stream_is_cut() {
        let long = "x".repeat(MAX_MESSAGE_BYTES - 3);
        let stream = format!(
            "<1>a\r\n7 <2>b\nc\n12 monkeys\n<3>d\x004 <4>e<5>{long}4 <6>f\n{} <7>{long}\ng<8>",
            MAX_MESSAGE_BYTES + 2
        );
        let (long_line, long_count) = (format!("<5>{long}"), format!("<7>{long}"));
        let expected = [
            "<1>a\r\n",
            "<2>b\nc\n",
            "12 monkeys\n",
            "<3>d\0",
            "<4>e",
            &long_line,
            "4 <6>f\n",
            &long_count,
            "\ng",
        ];
        for step in [1, 2, 5, 1 << 20] {
            let (mut framing, mut buffer, mut found) =
                (Framing::default(), BytesMut::new(), vec![]);
            let mut rest = stream.as_bytes();
            while !rest.is_empty() {
                let step = if rest.starts_with(&[b'x'; 9000]) { 9000 } else { step };
                buffer.extend_from_slice(rest.split_off(..step.min(rest.len())).unwrap());
                found.extend(std::iter::from_fn(|| framing.next(&mut buffer)));
            }
            assert!(found == expected && buffer == "<8>", "in steps of {step}");
        }
    }
}
