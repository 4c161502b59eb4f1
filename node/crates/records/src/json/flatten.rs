//! A structured record as a list of paths and values.

use super::{Token, Value, unescape};

/// A value that has no parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field<'a> {
    /// A string, with its escapes undone.
    Text(&'a str),
    /// A number that is spelled just as this integer prints.
    Integer(i64),
    /// Any other number, as it was spelled.
    Number(&'a str),
    /// `true` or `false`.
    Bool(bool),
    /// `null`.
    Null,
}

/// Visits the fields of one record after another, with the same buffers.
#[derive(Debug, Default)]
pub struct Flattener {
    /// Each name follows a dot, the first too.
    path: String,
    /// The length of the path around each open object or array.
    outer_lens: Vec<usize>,
}

impl Flattener {
    /// Visits each value with the names that lead to it, joined by dots. An array adds nothing to a path.
    pub fn fields(&mut self, tokens: &[Token<'_>], mut visit: impl FnMut(&str, Field<'_>)) {
        let Self { path, outer_lens } = self;
        path.clear();
        outer_lens.clear();
        for token in tokens {
            let outer_len = path.len();
            if let Some(name) = token.name {
                path.push('.');
                path.push_str(&unescape(name));
            }
            let text;
            let field = match token.value {
                Value::Object | Value::Array => {
                    outer_lens.push(outer_len);
                    continue;
                }
                Value::ObjectEnd | Value::ArrayEnd => {
                    path.truncate(outer_lens.pop().unwrap_or(0));
                    continue;
                }
                Value::Null => Field::Null,
                Value::Bool(it) => Field::Bool(it),
                Value::Integer(it) => Field::Integer(it),
                Value::Number(spelled) => Field::Number(str::from_utf8(spelled).unwrap_or("")),
                Value::String(spelled) => {
                    text = unescape(spelled);
                    Field::Text(&text)
                }
            };
            visit(path.get(1..).unwrap_or(""), field);
            path.truncate(outer_len);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::scan_object;

    #[test]
    fn paths_are_dotted_and_pass_through_arrays() {
        let text = br#"{"a":{"b":[1,{"c\u00e9":"x\ny"},[2.50]],"":{}},"d.e":null,"a":true}"#;
        let (mut tokens, mut seen) = (Vec::new(), Vec::new());
        scan_object(text, &mut tokens).unwrap();
        Flattener::default().fields(&tokens, |path, value| seen.push(format!("{path} {value:?}")));
        let expected = [
            "a.b Integer(1)",
            r#"a.b.cé Text("x\ny")"#,
            r#"a.b Number("2.50")"#,
            "d.e Null",
            "a Bool(true)",
        ];
        assert_eq!(seen, expected);
    }
}
