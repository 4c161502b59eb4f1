//! The ways in which logs spell a date and time. Those that leave the order of day and month open, such
//! as 01/02/2024, are not among them.

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, Time},
    tz::{Offset, TimeZone},
};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// How far ahead of ours a sender's clock may be before a time without a year means last year.
const AHEAD: SignedDuration = SignedDuration::from_hours(48);

/// As much as was said.
pub struct Spelled {
    year: Option<i16>,
    month: i8,
    day: i8,
    time: Time,
    offset: Option<Offset>,
}

impl Spelled {
    pub fn has_offset(&self) -> bool {
        self.offset.is_some()
    }

    pub fn resolve(&self, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let in_year = |year| {
            let civil = Date::new(year, self.month, self.day).ok()?.to_datetime(self.time);
            self.offset.map_or_else(|| zone.to_timestamp(civil), |it| it.to_timestamp(civil)).ok()
        };
        if let Some(year) = self.year {
            // The year 1 is how Go and .NET write a time that was never set.
            return in_year(year).filter(|_| year > 1);
        }
        let latest = now.checked_add(AHEAD).ok()?;
        let year = zone.to_datetime(latest).year();
        // The 29th of February can be some years back.
        (year - 4..=year).rev().filter_map(in_year).find(|time| *time <= latest)
    }
}

/// The time that `text` starts with, and what follows it.
pub fn parse(text: &[u8]) -> Option<(Spelled, &[u8])> {
    let mut text = Text(text);
    let spelled = text.attempt(Text::year_first).or_else(|| text.with_month_name())?;
    Some((spelled, text.0))
}

/// What is left to read. After `None` it is of no use, unless that came from [`Text::attempt`].
#[derive(Clone, Copy)]
struct Text<'a>(&'a [u8]);

impl Text<'_> {
    /// `2024-03-05 10:20:30`, `2024/03/05 10:20:30`, `20240305T102030`.
    fn year_first(&mut self) -> Option<Spelled> {
        let year = Some(self.digits(4, 4)? as i16);
        let is_packed = !self.any_of(b"-/.");
        let fewest = if is_packed { 2 } else { 1 };
        let month = self.digits(fewest, 2)? as i8;
        (is_packed || self.any_of(b"-/.")).then_some(())?;
        let day = self.digits(fewest, 2)? as i8;
        self.any_of(if is_packed { b"T" } else { b"Tt _" }).then_some(())?;
        let time = self.time(is_packed)?;
        Some(Spelled { year, month, day, time, offset: self.attempt(Self::offset) })
    }

    /// `05/Mar/2024:10:20:30`, `Tue, 5 Mar 2024 10:20:30`, `Mar 5 10:20:30`, `Tue Mar 5 10:20:30 2024`.
    fn with_month_name(&mut self) -> Option<Spelled> {
        let has_weekday = self.attempt(|it| it.name(&WEEKDAYS).and_then(|_| it.gap())).is_some();
        let leading_day = self.attempt(|it| it.digits(1, 2).filter(|_| it.any_of(b" /-")));
        let month = self.name(&MONTHS)?;
        let day = leading_day.or_else(|| self.gap().and_then(|()| self.digits(1, 2)))? as i8;
        let take_year = |it: &mut Self| {
            it.any_of(b"/-").then_some(()).or_else(|| it.gap())?;
            Some(it.digits(4, 4)? as i16)
        };
        let mut year = self.attempt(take_year);
        self.any_of(b":").then_some(()).or_else(|| self.gap())?;
        let time = self.time(false)?;
        // After syslog's bare date and time comes a host, which may look like a zone or a year.
        let offset = if has_weekday || year.is_some() { self.attempt(Self::offset) } else { None };
        if has_weekday && year.is_none() {
            year = self.attempt(take_year);
        }
        Some(Spelled { year, month, day, time, offset })
    }

    fn time(&mut self, is_packed: bool) -> Option<Time> {
        let part = |it: &mut Self| (it.any_of(b":") || is_packed).then(|| it.digits(2, 2))?;
        let (mut hour, minute) = (self.digits(1, 2)?, part(self)?);
        let second = self.attempt(part).unwrap_or(0);
        let nanosecond = self.attempt(Self::fraction).unwrap_or(0);
        if let [b' ', half @ (b'A' | b'P' | b'a' | b'p'), b'M' | b'm', rest @ ..] = self.0
            && Text(rest).is_at_word_end()
            && (1..=12).contains(&hour)
        {
            hour = hour % 12 + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 };
            self.0 = rest;
        }
        let second = if second == 60 { 59 } else { second };
        Time::new(hour as i8, minute as i8, second as i8, nanosecond).ok()
    }

    /// In nanoseconds.
    fn fraction(&mut self) -> Option<i32> {
        let before = self.any_of(b".,").then_some(self.0.len())?;
        let nanoseconds = self.digits(1, 9)? * 10i32.pow(9 - (before - self.0.len()) as u32);
        while self.any_of(b"0123456789") {}
        Some(nanoseconds)
    }

    /// `Z`, ` UTC`, `+01`, `+01:00`, ` +0100`, ` GMT+0100`.
    fn offset(&mut self) -> Option<Offset> {
        let is_apart = self.any_of(b" ");
        let names: [&[u8]; 4] = [b"Z", b"z", b"UTC", b"GMT"];
        let past_name = names.iter().find_map(|name| self.0.strip_prefix(*name));
        self.0 = past_name.unwrap_or(self.0);
        let seconds = self.attempt(|it| {
            let sign = if it.any_of(b"+") { 1 } else { it.any_of(b"-").then_some(-1)? };
            let hours = it.digits(2, 2)?;
            let minutes = it.attempt(|it| (it.any_of(b":"), it.digits(2, 2)).1);
            // ` -12` could be a number, but ` +08` is how PostgreSQL writes a zone.
            let minutes = minutes.or((!is_apart || past_name.is_some() || sign > 0).then_some(0))?;
            (hours <= 14 && minutes < 60).then_some(sign * (hours * 60 + minutes) * 60)
        });
        let seconds = seconds.or(past_name.map(|_| 0)).filter(|_| self.is_at_word_end())?;
        Offset::from_seconds(seconds).ok()
    }

    /// Counts from 1. A name can be whole, or its first three letters.
    fn name(&mut self, names: &[&str]) -> Option<i8> {
        let len = self.0.iter().take(10).take_while(|it| it.is_ascii_alphabetic()).count();
        let word = self.0.split_off(..len)?;
        let is_it = |name: &&str| {
            word.eq_ignore_ascii_case(if len == 3 { &name[..3] } else { name }.as_bytes())
        };
        Some(names.iter().position(is_it)? as i8 + 1)
    }

    /// Spaces, with any comma before them.
    fn gap(&mut self) -> Option<()> {
        self.any_of(b",");
        self.any_of(b" ").then(|| _ = self.any_of(b" "))
    }

    #[inline]
    fn digits(&mut self, fewest: usize, most: usize) -> Option<i32> {
        let (mut len, mut number) = (0, 0);
        while len < most
            && let Some(digit @ b'0'..=b'9') = self.0.get(len)
        {
            (len, number) = (len + 1, number * 10 + i32::from(digit - b'0'));
        }
        self.0 = &self.0[len..];
        (len >= fewest).then_some(number)
    }

    #[inline]
    fn any_of(&mut self, bytes: &[u8]) -> bool {
        let is_next = self.0.first().is_some_and(|next| bytes.iter().any(|it| it == next));
        self.0 = &self.0[usize::from(is_next)..];
        is_next
    }

    fn is_at_word_end(&self) -> bool {
        !self.0.first().is_some_and(u8::is_ascii_alphanumeric)
    }

    /// Moves on only if `read` succeeds.
    #[inline]
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }
}
