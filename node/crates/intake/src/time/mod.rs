//! Finds a record's own time.

mod spelling;

use jiff::tz::TimeZone;
use stripelog_engine::Timestamp;
use stripelog_records::json::{Token, Value, unescape};

/// The first of these that holds a time counts, in any case of letters.
const NAMES: [&str; 8] = [
    "timestamp",
    "@timestamp",
    "time",
    "ts",
    "_time",
    "@t",
    "timeUnixNano",
    "__REALTIME_TIMESTAMP",
];
/// These count only if none of the above does, since they often date something else.
const LESSER_NAMES: [&str; 11] = [
    "time_iso8601",
    "time_local",
    "timeMillis",
    "eventTime",
    "event_time",
    "datetime",
    "date",
    "dt",
    "asctime",
    "created",
    "t",
];
/// A number is a time if it means 1990 to 2286 in some unit. Smaller ones are mostly durations.
const EPOCH_SECONDS: std::ops::Range<i64> = 631_152_000..10_000_000_000;
/// Seconds, and their thousandths down to nanoseconds.
const UNITS_PER_SECOND: [i64; 4] = [1, 1_000, 1_000_000, 1_000_000_000];
/// How far into an access log's line its time can start.
const ACCESS_LOG_REACH: usize = 256;

/// What is needed to complete a time that lacks its zone or year, or to stand in for a missing one.
pub struct Clock {
    now: jiff::Timestamp,
    zone: TimeZone,
}

impl Clock {
    pub fn new(now: jiff::Timestamp, zone: TimeZone) -> Self {
        Self { now, zone }
    }

    pub fn now(&self) -> Timestamp {
        Timestamp(self.now.as_microsecond())
    }

    /// The time that `text` starts with, and what follows it.
    pub fn leading<'a>(&self, text: &'a [u8]) -> Option<(Timestamp, &'a [u8])> {
        let (spelled, rest) = spelling::parse(text)?;
        Some((Timestamp(spelled.resolve(self.now, &self.zone)?.as_microsecond()), rest))
    }

    /// The time at the start of a line, or where an access log has it.
    pub fn of_text(&self, line: &[u8]) -> Option<Timestamp> {
        let in_access_log = || {
            let start = memchr::memchr(b'[', &line[..line.len().min(ACCESS_LOG_REACH)])? + 1;
            self.leading(Some(&line[start..]).filter(|it| it.get(2) == Some(&b'/'))?)
        };
        Some(self.leading(line.strip_prefix(b"[").unwrap_or(line)).or_else(in_access_log)?.0)
    }

    /// The time in a record's outermost fields.
    pub fn of_fields(&self, tokens: &[Token<'_>]) -> Option<Timestamp> {
        let (mut depth, mut lesser) = (0, None);
        for token in tokens {
            match (token.value, token.name) {
                (Value::Object | Value::Array, _) => depth += 1,
                (Value::ObjectEnd | Value::ArrayEnd, _) => depth -= 1,
                (value, Some(name)) if depth == 1 => {
                    let is_among = |names: &[&str]| {
                        names.iter().any(|it| it.as_bytes().eq_ignore_ascii_case(name))
                    };
                    if is_among(&NAMES) {
                        if let time @ Some(_) = self.of_value(value) {
                            return time;
                        }
                    } else if lesser.is_none() && is_among(&LESSER_NAMES) {
                        lesser = self.of_value(value);
                    }
                }
                _ => {}
            }
        }
        lesser
    }

    fn of_value(&self, value: Value<'_>) -> Option<Timestamp> {
        match value {
            Value::Integer(count) => of_count(count),
            Value::Number(spelled) => of_number(str::from_utf8(spelled).ok()?),
            Value::String(spelled) => match self.leading(spelled) {
                Some((time, [])) => Some(time),
                _ => self.of_loose_string(&unescape(spelled)),
            },
            _ => None,
        }
    }

    fn of_loose_string(&self, text: &str) -> Option<Timestamp> {
        let text = text.trim().trim_start_matches('[').trim_end_matches(']');
        let Some((spelled, rest)) = spelling::parse(text.as_bytes()) else {
            return of_number(text);
        };
        // Anything after a time without an offset may be the name of a zone, which could mean several.
        let time = (rest.is_empty() || spelled.has_offset()).then_some(spelled)?;
        Some(Timestamp(time.resolve(self.now, &self.zone)?.as_microsecond()))
    }
}

fn unit_of(count: i64) -> Option<i64> {
    UNITS_PER_SECOND.into_iter().find(|unit| EPOCH_SECONDS.contains(&(count / unit)))
}

fn of_count(count: i64) -> Option<Timestamp> {
    Some(Timestamp(match unit_of(count)? {
        1_000_000_000 => count / 1000,
        unit => count * (1_000_000 / unit),
    }))
}

fn of_number(text: &str) -> Option<Timestamp> {
    if let Ok(count) = text.parse() {
        return of_count(count);
    }
    let count = text.parse::<f64>().ok().filter(|it| *it < i64::MAX as f64)?;
    Some(Timestamp((count * (1e6 / unit_of(count as i64)? as f64)).round() as i64))
}

#[cfg(test)]
mod tests {
    use stripelog_records::json::scan_object;

    use super::*;

    /// Two hours ahead of UTC.
    fn clock() -> Clock {
        Clock::new("2024-12-31T12:00:00Z".parse().unwrap(), TimeZone::fixed(jiff::tz::offset(2)))
    }

    fn show(time: Option<Timestamp>) -> String {
        time.map_or(String::new(), |it| {
            jiff::Timestamp::from_microsecond(it.0).unwrap().to_string()
        })
    }

    fn of_json(text: &str) -> String {
        let mut tokens = Vec::new();
        scan_object(text.as_bytes(), &mut tokens).unwrap();
        show(clock().of_fields(&tokens))
    }

    #[test]
    fn the_usual_spellings_mean_the_same() {
        let of = |value: &str| of_json(&format!("{{\"time\":{value}}}"));
        let seconds = [
            "2024-03-05T10:20:30Z",
            "2024-03-05t10:20:30z",
            "2024-03-05 12:20:30",
            "2024/03/05 12:20:30",
            "2024-03-05T11:50:30+01:30",
            "2024-03-05T05:20:30-0500",
            "2024-03-05 11:20:30+01",
            "2024-03-05 18:20:30.000 +08",
            "2024-03-05 10:20:30 UTC",
            "2024-03-05 03:20:30 -0700 MST",
            "20240305T102030Z",
            "2024-03-05T11:20:30+01:00[Europe/Paris]",
            "2024-03-05T11:20:30\\u002b01:00",
            "05/Mar/2024:10:20:30 +0000",
            "[05\\/Mar\\/2024:10:20:30 +0000]",
            "5 March 2024 12:20:30",
            "Tue, 05 Mar 2024 10:20:30 GMT",
            "Tue Mar  5 12:20:30 2024",
            "Tue Mar  5 10:20:30 UTC 2024",
            "Tue Mar 05 2024 11:20:30 GMT+0100 (CET)",
            "Mar  5 12:20:30",
            "Mar 5, 2024 12:20:30 PM",
            "1709634030",
            " 1709634030000 ",
        ];
        for spelled in seconds {
            assert_eq!(of(&format!("\"{spelled}\"")), "2024-03-05T10:20:30Z", "{spelled}");
        }
        let thousandths = [
            "1709634030.123",
            "1.709634030123e9",
            "1709634030123",
            "1709634030123.0",
            "1709634030123000",
            "1709634030123000999",
            "\"2024-03-05 12:20:30,123\"",
            "\"2024-03-05T10:20:30.123000999999Z\"",
        ];
        for value in thousandths {
            assert_eq!(of(value), "2024-03-05T10:20:30.123Z", "{value}");
        }
        assert_eq!(of("\"2016-12-31T23:59:60Z\""), "2016-12-31T23:59:59Z");
        assert_eq!(of("\"2024-03-05 1:20 am\""), "2024-03-04T23:20:00Z");
        let unclear = [
            "12",
            "0.25",
            "-1709634030",
            "1e400",
            "true",
            "\"NaN\"",
            "\"01/02/2024 10:00:00\"",
            "\"10:20:30\"",
            "\"2024-03-05\"",
            "\"0001-01-01T00:00:00Z\"",
            "\"2024-02-30T10:20:30Z\"",
            "\"2024-03-05 10:20:30 CST\"",
            "\"\"",
        ];
        for value in unclear {
            assert_eq!(of(value), "", "{value}");
        }
    }

    #[test]
    fn the_best_name_counts_and_only_outermost() {
        let record =
            r#"{"date":1000000000,"in":{"ts":1100000000},"time":5,"TimeStamp":1200000000}"#;
        assert_eq!(of_json(record), "2008-01-10T21:20:00Z");
        assert_eq!(
            of_json(r#"{"in":[{"ts":1100000000}],"date":1000000000}"#),
            "2001-09-09T01:46:40Z"
        );
    }

    #[test]
    fn lines_have_their_time_first_or_where_an_access_log_has_it() {
        for (line, expected) in [
            ("::1 - bo [17/May/2015:10:05:03 +0000] \"GET /\"", "2015-05-17T10:05:03Z"),
            ("[2024-03-05 12:20:30] started", "2024-03-05T10:20:30Z"),
            ("2024-03-05 12:20:30 - 1234 Zebra", "2024-03-05T10:20:30Z"),
            ("2024-03-05 12:20:30 AMQP is up", "2024-03-05T10:20:30Z"),
            ("Dec 30 02:00:00 2019 is a host", "2024-12-30T00:00:00Z"),
            ("Jan  1 02:00:00 host soon", "2025-01-01T00:00:00Z"),
            ("next run at [2030-01-01 00:00:00]", ""),
            ("1709634030 bytes", ""),
        ] {
            assert_eq!(show(clock().of_text(line.as_bytes())), expected, "{line}");
        }
    }
}
