//! Sizes and times, as people type them.

use std::{ops::Range, time::Duration};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use jiff::{Span, Timestamp, ZonedDateTime, civil};
use stripelog_engine::Offset;

const TIME_UNITS: [(u64, &str); 4] = [(86_400, "d"), (3_600, "h"), (60, "m"), (1, "s")];

pub fn size(text: &str) -> Result<u64> {
    let size = text.trim().parse::<ByteSize>().ok();
    Ok(size.context("write a size such as 4096, 64MiB or 1.5TB")?.0)
}

pub fn seconds(text: &str) -> Result<Duration> {
    let seconds = text.trim().trim_end_matches('s').parse().ok();
    let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).context("write a number above zero, such as 10 or 0.5")
}

pub fn duration(text: &str) -> Result<Duration> {
    humantime::parse_duration(text.trim()).ok().context("write a time such as 90s, 12h or 7d")
}

/// As it could be typed, in the largest unit that loses nothing.
pub fn exact(time: Duration) -> String {
    let divides = |(unit, _): &&(u64, &str)| time.as_secs().is_multiple_of(*unit);
    match TIME_UNITS.iter().find(divides).filter(|_| time.subsec_nanos() == 0) {
        Some((unit, name)) => format!("{}{name}", time.as_secs() / unit),
        None => humantime::format_duration(time).to_string(),
    }
}

/// Likewise.
pub fn exact_size(bytes: u64) -> String {
    let mut units = [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter();
    let (shift, name) = units.find(|it| bytes.trailing_zeros() >= it.0).unwrap_or((0, ""));
    format!("{}{name}", bytes >> shift)
}

/// In the largest unit of which it has two.
pub fn roughly(seconds: u64) -> String {
    let (unit, name) = TIME_UNITS.into_iter().find(|it| seconds >= 2 * it.0).unwrap_or((1, "s"));
    format!("{}{name}", seconds / unit)
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `range` is not empty.
pub fn offsets(range: &Range<Offset>) -> String {
    format!("offsets {} to {}", range.start, range.end.0 - 1)
}

/// Microseconds since the Unix epoch.
pub fn time(text: &str) -> Result<i64> {
    let time = time_at(text.trim(), &ZonedDateTime::now()).context(
        "write a time such as 2027-01-02T10:00Z, '2027-01-02 10:00' (local), '15m ago', \
         yesterday or @1798884000",
    )?;
    Ok(time.as_microsecond())
}

fn time_at(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let local = |time: civil::DateTime| {
        Some(time.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp())
    };
    let lower = text.to_ascii_lowercase();
    match lower.as_str() {
        "now" => return Some(now.timestamp()),
        "today" => return local(now.date().into()),
        "yesterday" => return local(now.date().yesterday().ok()?.into()),
        _ => {}
    }
    if let Some(seconds) = text.strip_prefix('@') {
        return Timestamp::from_second(seconds.parse().ok()?).ok();
    }
    // The parsers below would take a named zone, and then ignore it.
    if text.contains('[') {
        return Some(text.parse::<ZonedDateTime>().ok()?.timestamp());
    }
    // As `date` and `git log` print them, with a space before the zone.
    let joined = lower.replace(" utc", "z").replace(" +", "+").replace(" -", "-");
    if let Ok(time) = joined.parse::<Timestamp>() {
        Some(time)
    } else if let Ok(time) = text.parse::<civil::DateTime>() {
        local(time)
    } else if text.contains(':') && !lower.ends_with("ago") {
        local(now.date().to_datetime(time_of_day(text)?))
    } else {
        // Nothing has arrived in the future, so "15m" can only mean "15m ago".
        let span = lower.parse::<Span>().ok().filter(|_| !text.starts_with('+'))?;
        Some(now.checked_sub(span.abs()).ok()?.timestamp())
    }
}

/// Refuses an offset, since "today" there may be another day than here.
fn time_of_day(text: &str) -> Option<civil::Time> {
    let (hour, rest) = text.split_once(':').filter(|_| !text.contains(['+', '-']))?;
    format!("{hour:0>2}:{rest}").parse().ok().filter(|_| !hour.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Option<String> {
        let now = "2027-01-02T12:00+02:00[+02:00]".parse().unwrap();
        time_at(text, &now).map(|time| time.to_string())
    }

    #[test]
    fn a_duration_is_shown_as_it_was_typed() {
        for text in ["90d", "36h", "90m", "61s", "1s 500ms"] {
            assert_eq!(exact(duration(text).unwrap()), text);
        }
    }

    #[test]
    fn one_moment_has_many_spellings() {
        for text in [
            "2027-01-02T09:45Z",
            "2027-01-02 09:45:00 UTC",
            "2027-01-02 04:45:00 -0500",
            "2027-01-02 11:45",
            "2027-01-02T04:45[America/New_York]",
            "11:45",
            "15m ago",
            "15 Minutes ago",
            "-15m",
            "15m",
            "@1798883100",
        ] {
            assert_eq!(parse(text).as_deref(), Some("2027-01-02T09:45:00Z"), "{text}");
        }
        for text in ["2027-01-01", "yesterday", "1d 12h ago"] {
            assert_eq!(parse(text).as_deref(), Some("2026-12-31T22:00:00Z"), "{text}");
        }
    }

    #[test]
    fn an_hour_of_one_digit_is_a_time_of_day() {
        for text in ["9:00", "9:00:00", "3:00:00 ago"] {
            assert_eq!(parse(text).as_deref(), Some("2027-01-02T07:00:00Z"), "{text}");
        }
    }

    #[test]
    fn a_zone_is_never_dropped() {
        for text in
            ["10:00+02:00", "10:00-05", "10:00Z", "10:00[UTC]", "2027-01-02T10:00[No/Where]"]
        {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn an_unclear_time_is_not_guessed() {
        for text in
            ["", "15", "01/02/2027", "2027-13-01", "+15m", "25:00:00", ":30", "99999 years ago"]
        {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
