//! Turns tokens back into text.

use super::{Token, Value};

/// Appends the JSON of `tokens`, with no white space.
pub fn write(tokens: &[Token<'_>], out: &mut Vec<u8>) {
    let mut follows_value = false;
    for &Token { name, value } in tokens {
        if follows_value && !matches!(value, Value::ObjectEnd | Value::ArrayEnd) {
            out.push(b',');
        }
        follows_value = !matches!(value, Value::Object | Value::Array);
        if let Some(name) = name {
            out.push(b'"');
            out.extend_from_slice(name);
            out.extend_from_slice(b"\":");
        }
        match value {
            Value::Null => out.extend_from_slice(b"null"),
            Value::Bool(true) => out.extend_from_slice(b"true"),
            Value::Bool(false) => out.extend_from_slice(b"false"),
            Value::Integer(it) => out.extend_from_slice(itoa::Buffer::new().format(it).as_bytes()),
            Value::Number(spelled) => out.extend_from_slice(spelled),
            Value::String(spelled) => {
                out.push(b'"');
                out.extend_from_slice(spelled);
                out.push(b'"');
            }
            Value::Object => out.push(b'{'),
            Value::ObjectEnd => out.push(b'}'),
            Value::Array => out.push(b'['),
            Value::ArrayEnd => out.push(b']'),
        }
    }
}
