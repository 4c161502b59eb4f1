//! Makes a message of RFC 5424 or RFC 3164 a JSON object. What is not surely a part of the header stays
//! in the message, and every part keeps its spelling.

use std::net::IpAddr;

use stripelog_engine::Timestamp;

use crate::{object::Writer, time::Clock};

const FACILITIES: [&str; 24] = [
    "kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv",
    "ftp", "ntp", "audit", "alert", "clock", "local0", "local1", "local2", "local3", "local4",
    "local5", "local6", "local7",
];
const SEVERITIES: [&str; 8] =
    ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"];

/// Writes the object, and gives the message's own time if it has one. `None` if it is not syslog.
pub fn write(
    message: &[u8],
    sender: IpAddr,
    clock: &Clock,
    out: &mut Writer,
) -> Option<Option<Timestamp>> {
    let message = str::from_utf8(message).ok()?;
    let (priority, rest) = split_priority(message).unzip();
    let rest = rest.unwrap_or(message);
    let start = |out: &mut Writer| {
        out.clear().raw(b"{");
        if let Some(priority) = priority {
            out.text("facility", FACILITIES[priority / 8]);
            out.text("severity", SEVERITIES[priority % 8]);
        }
    };
    start(out);
    let modern = priority.and_then(|_| write_5424_header(rest, clock, out));
    let (time, text) = match modern {
        Some(found) => found,
        None => {
            start(out);
            write_3164_header(rest, clock, out).or(priority.map(|_| (None, rest)))?
        }
    };
    out.name("message").value(text);
    out.name("sender").value(sender.to_canonical());
    out.close(b'}');
    Some(time)
}

fn split_priority(message: &str) -> Option<(usize, &str)> {
    let (digits, rest) = message.strip_prefix('<')?.split_once('>')?;
    let is_plain = digits.len() <= 3 && digits.bytes().all(|it| it.is_ascii_digit());
    Some((digits.parse().ok().filter(|it| is_plain && *it < 8 * FACILITIES.len())?, rest))
}

/// The time, and the text that follows the header.
type Header<'a> = Option<(Option<Timestamp>, &'a str)>;

fn write_5424_header<'a>(header: &'a str, clock: &Clock, out: &mut Writer) -> Header<'a> {
    let mut parts = header.strip_prefix("1 ")?.splitn(6, ' ');
    let mut time = None;
    for name in ["time", "host", "app", "pid", "msgid"] {
        match parts.next()? {
            "-" => continue,
            part if name == "time" => {
                time = Some(clock.leading(part.as_bytes())?.0);
                out.text(name, part);
            }
            part => out.text(name, part),
        }
    }
    let data = parts.next()?;
    let rest = data.strip_prefix('-').or_else(|| write_data(data, out.name("data")))?;
    let text = if rest.is_empty() { rest } else { rest.strip_prefix(' ')? };
    Some((time, text.strip_prefix('\u{feff}').unwrap_or(text)))
}

/// Writes `[id name="value" ...]...`, and gives what follows.
fn write_data<'a>(data: &'a str, out: &mut Writer) -> Option<&'a str> {
    let mut rest = Some(data).filter(|it| it.starts_with('['))?;
    out.raw(b"{");
    while let Some(element) = rest.strip_prefix('[') {
        let id;
        (id, rest) = element.split_at(element.find([' ', ']'])?);
        out.name(id).raw(b"{");
        while let Some(parameter) = rest.strip_prefix(' ') {
            let (name, quoted) =
                parameter.split_once("=\"").filter(|it| !it.0.contains([' ', ']']))?;
            let value;
            (value, rest) = split_value(quoted)?;
            out.name(name).value(value);
        }
        rest = rest.strip_prefix(']')?;
        out.close(b'}');
    }
    out.close(b'}');
    Some(rest)
}

/// A value up to its closing quote, and what follows. A backslash escapes only `"`, `\` and `]`.
fn split_value(quoted: &str) -> Option<(String, &str)> {
    let (mut value, mut chars) = (String::new(), quoted.chars());
    loop {
        match chars.next()? {
            '"' => return Some((value, chars.as_str())),
            '\\' if chars.as_str().starts_with(['"', '\\', ']']) => value.extend(chars.next()),
            other => value.push(other),
        }
    }
}

/// `TIME HOST APP[PID]: `, of which only the time must be there.
fn write_3164_header<'a>(header: &'a str, clock: &Clock, out: &mut Writer) -> Header<'a> {
    let header = header.trim_start_matches(' ');
    let (time, rest) = clock.leading(header.as_bytes())?;
    let (spelled, rest) = header.split_at_checked(header.len() - rest.len())?;
    let mut rest = rest.strip_prefix(' ')?;
    out.text("time", spelled);
    // A time such as `2024-03-05 10:20:30` is a program's own, and may well be followed by its level.
    let is_syslogs = spelled.starts_with(char::is_alphabetic) || !spelled.contains(' ');
    if split_tag(rest).is_none()
        && let Some((host, after)) = rest.split_once(' ').filter(|it| !it.0.is_empty())
        && is_syslogs
    {
        out.text("host", host);
        rest = after;
    }
    let (app, pid, text) = split_tag(rest).unwrap_or(("", "", rest));
    out.text("app", app);
    out.text("pid", pid);
    Some((Some(time), text))
}

/// The program, its process, and the text after `APP[PID]: ` or `APP: `.
fn split_tag(text: &str) -> Option<(&str, &str, &str)> {
    let (word, rest) = text.split_once(' ').unwrap_or((text, ""));
    let tag = word.strip_suffix(':').filter(|it| !it.is_empty() && !it.ends_with(':'))?;
    let with_pid = tag.strip_suffix(']').and_then(|it| it.split_once('['));
    let (app, pid) = with_pid.filter(|it| !it.1.is_empty()).unwrap_or((tag, ""));
    Some((app, pid, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Without the braces and the sender.
    fn members(message: &[u8]) -> Option<(Option<i64>, String)> {
        let clock = Clock::new("2001-09-10T00:00:00Z".parse().unwrap(), jiff::tz::TimeZone::UTC);
        let mut out = Writer::default();
        let time = write(message, [127, 0, 0, 1].into(), &clock, &mut out)?;
        let json = str::from_utf8(out.bytes()).unwrap();
        let members = json[1..].strip_suffix(r#","sender":"127.0.0.1"}"#).unwrap();
        Some((time.map(|it| it.0 / 1_000_000), members.to_owned()))
    }

    #[test]
    fn both_formats_give_their_parts() {
        let user = r#""facility":"user","severity":"notice""#;
        let old = r#""time":"Sep  9 01:46:40""#;
        let timed = [
            (
                "<13>1 2001-09-09T03:46:40.5+02:00 h a 7 ID [x@1 k=\"\\\"\\]\\n\" k=\"\"][y] \u{feff} hé ",
                r#""time":"2001-09-09T03:46:40.5+02:00","host":"h","app":"a","pid":"7","msgid":"ID","data":{"x@1":{"k":"\"]\\n","k":""},"y":{}},"message":" hé ""#.to_owned(),
            ),
            ("<13>Sep  9 01:46:40 h a[7]:  [x] y", format!(r#"{old},"host":"h","app":"a","pid":"7","message":" [x] y""#)),
            ("<13>Sep  9 01:46:40 a/b: c: d", format!(r#"{old},"app":"a/b","message":"c: d""#)),
            ("<13>Sep  9 01:46:40 h no tag: here", format!(r#"{old},"host":"h","message":"no tag: here""#)),
            ("<13>2001-09-09 01:46:40,000 ERROR a: b", r#""time":"2001-09-09 01:46:40,000","message":"ERROR a: b""#.to_owned()),

("<13>2001-09-09T01:46:40Z h a:", r#""time":"2001-09-09T01:46:40Z","host":"h","app":"a","message":"""#.to_owned()),
        ];
        for (message, expected) in timed {
            assert_eq!(
                members(message.as_bytes()),
                Some((Some(1_000_000_000), format!("{user},{expected}")))
            );
        }
        let untimed = [
            ("<13>1 - - - - - -", ""),
            ("<13>only: text", "only: text"),
            ("<13>1 - h a - - [cut k=", "1 - h a - - [cut k="),
            ("<13>1 of them is a - b", "1 of them is a - b"),
        ];
        for (message, text) in untimed {
            assert_eq!(
                members(message.as_bytes()),
                Some((None, format!(r#"{user},"message":"{text}""#)))
            );
        }
        let bare = members(b"Sep  9 01:46:40 h a: b").unwrap().1;
        assert_eq!(bare, format!(r#"{old},"host":"h","app":"a","message":"b""#));
        for message in [&b"plain"[..], b"<192>x", b"<+1>x", b"<13>caf\xe9"] {
            assert_eq!(members(message), None);
        }
    }
}
