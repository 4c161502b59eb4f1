//! The dotted names of a record's values.

use stripelog_records::json::{Token, Value, unescape};

use crate::piece::terms::MAX_NAME_BYTES;

/// Keeps its buffers from one record to the next.
#[derive(Default)]
pub struct Paths {
    /// Each name follows a dot, the first too.
    path: Vec<u8>,
    /// The length of the path around each open object or array.
    outer_lens: Vec<usize>,
}

impl Paths {
    /// Visits each value without parts, with the names that lead to it. An array adds nothing to those.
    #[inline]
    pub fn for_each(&mut self, tokens: &[Token<'_>], mut visit: impl FnMut(&[u8], Value<'_>)) {
        let Self { path, outer_lens } = self;
        path.clear();
        outer_lens.clear();
        for &Token { name, value } in tokens {
            let (mut outer_len, mut name) = (path.len(), name);
            let opens = matches!(value, Value::Object | Value::Array);
            let unescaped;
            if let Some(spelled) =
                name.filter(|it| it.iter().fold(false, |any, &byte| any | (byte == b'\\')))
            {
                unescaped = unescape(spelled);
                name = Some(unescaped.as_bytes());
            }
            // Most values lie at the top, where the name is the path.
            let whole = match name {
                Some(name) if path.is_empty() && !opens => name,
                Some(name) => {
                    path.push(b'.');
                    path.extend_from_slice(name);
                    &path[1..]
                }
                None => path.get(1..).unwrap_or_default(),
            };
            match value {
                Value::Object | Value::Array => {
                    outer_lens.push(outer_len);
                    continue;
                }
                Value::ObjectEnd | Value::ArrayEnd => outer_len = outer_lens.pop().unwrap_or(0),
                _ => visit(&whole[..whole.len().min(MAX_NAME_BYTES)], value),
            }
            path.truncate(outer_len);
        }
    }
}

#[cfg(test)]
mod tests {
    use stripelog_records::json::scan_object;

    use super::*;

    #[test]
    fn names_are_dotted_and_pass_through_arrays() {
        let text = br#"{"a":{"b":[1,{"c\u00e9":"x"},[2.50]],"":{"z":0}},"d.e":null,"\u0061":true}"#;
        let (mut tokens, mut seen) = (Vec::new(), Vec::new());
        scan_object(text, &mut tokens).unwrap();
        Paths::default()
            .for_each(&tokens, |name, _| seen.push(String::from_utf8(name.into()).unwrap()));
        assert_eq!(seen, ["a.b", "a.b.cé", "a.b", "a..z", "d.e", "a"]);
    }
}
