//! From JSON's spelling of a string to its text.

use std::borrow::Cow;

/// The text that a name or string stands for. Half of a surrogate pair becomes U+FFFD.
#[inline]
pub fn unescape(spelled: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(spelled) {
        Ok(plain) if memchr::memchr(b'\\', spelled).is_none() => Cow::Borrowed(plain),
        _ => Cow::Owned(undo_escapes(&String::from_utf8_lossy(spelled))),
    }
}

fn undo_escapes(spelled: &str) -> String {
    let mut text = String::with_capacity(spelled.len());
    let mut rest = spelled;
    while let Some((plain, _)) = rest.split_once('\\') {
        text.push_str(plain);
        rest = &rest[plain.len()..];
        if rest.starts_with("\\u") && code_unit(rest).is_some() {
            let units = std::iter::from_fn(|| code_unit(rest).inspect(|_| rest = &rest[6..]));
            text.extend(char::decode_utf16(units).map(|it| it.unwrap_or('\u{fffd}')));
            continue;
        }
        let mut chars = rest[1..].chars();
        text.extend(chars.next().map(|escaped| match escaped {
            'b' => '\u{8}',
            'f' => '\u{c}',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            itself => itself,
        }));
        rest = chars.as_str();
    }
    text.push_str(rest);
    text
}

fn code_unit(text: &str) -> Option<u16> {
    u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_undone() {
        assert_eq!(unescape(br#"a\"\\\/\b\f\n\r\tz"#), "a\"\\/\u{8}\u{c}\n\r\tz");
        assert_eq!(unescape(br"\u65e5\u5FD7 \ud83d\ude00!"), "日志 😀!");
        assert_eq!(unescape(br"\ud83d-\ude00\\u0041"), "\u{fffd}-\u{fffd}\\u0041");
        assert_eq!(unescape(b"\xff\\u12\\"), "\u{fffd}u12");
    }
}
