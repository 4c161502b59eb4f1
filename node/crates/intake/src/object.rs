//! Writes the JSON that stands for an OTLP or syslog record.

use serde::Serialize;

/// JSON text, to which commas come by themselves.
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

    fn separated(&mut self) -> &mut Vec<u8> {
        if !matches!(self.0.last(), None | Some(b'{' | b'[' | b':')) {
            self.0.push(b',');
        }
        &mut self.0
    }

    /// Starts a member.
    pub fn name(&mut self, name: &str) -> &mut Self {
        self.value(name);
        self.0.push(b':');
        self
    }

    /// A string, a truth value or a finite number.
    pub fn value(&mut self, value: impl Serialize) {
        serde_json::to_writer(self.separated(), &value).expect("a vector takes any plain value");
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
            self.separated().extend_from_slice(json);
        }
    }

    pub fn close(&mut self, bracket: u8) {
        self.0.push(bracket);
    }
}
