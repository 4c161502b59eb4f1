//! Writes the JSON that stands for an OTLP or syslog record.

use std::io;

use serde::Serialize;
use stripelog_records::compact::MAX_RECORD_BYTES;

/// JSON text, to which commas come by themselves. It stops growing once it is too long for a record, since
/// escapes can make text six times as long.
#[derive(Default)]
pub struct Writer(Vec<u8>);

impl Writer {
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn clear(&mut self) -> &mut Self {
        self.0.clear();
        self
    }

    fn put(&mut self, bytes: &[u8]) {
        let room = MAX_RECORD_BYTES + 1 - self.0.len();
        self.0.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    fn separated(&mut self) -> &mut Self {
        if !matches!(self.0.last(), None | Some(b'{' | b'[' | b':')) {
            self.put(b",");
        }
        self
    }

    /// Starts a member.
    pub fn name(&mut self, name: &str) -> &mut Self {
        self.value(name);
        self.put(b":");
        self
    }

    /// A string, a truth value or a finite number.
    pub fn value(&mut self, value: impl Serialize) {
        serde_json::to_writer(self.separated(), &value).expect("it takes any plain value");
    }

    /// A member, unless its text is empty.
    pub fn text(&mut self, name: &str, text: &str) {
        if !text.is_empty() {
            self.name(name).value(text);
        }
    }

    /// A member, unless its number is zero.
    pub fn count(&mut self, name: &str, count: u64) {
        if count != 0 {
            self.name(name).value(count);
        }
    }

    /// An opening bracket, or finished JSON.
    pub fn raw(&mut self, json: &[u8]) {
        if !json.is_empty() {
            self.separated().put(json);
        }
    }

    pub fn close(&mut self, bracket: u8) {
        self.put(&[bracket]);
    }
}

impl io::Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.put(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_grows_just_past_the_limit_of_a_record() {
        let mut out = Writer::default();
        out.raw(&vec![b'1'; MAX_RECORD_BYTES - 100]);
        out.text("escaped", &"\0".repeat(100));
        out.close(b'}');
        assert_eq!(out.bytes().len(), MAX_RECORD_BYTES + 1);
    }
}
