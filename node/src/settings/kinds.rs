//! The kinds of value that a setting can have, from text and back.

use std::{
    fmt::Display,
    net::{Ipv4Addr, SocketAddr, ToSocketAddrs},
    num::{NonZeroU64, NonZeroUsize},
    path::PathBuf,
    str::FromStr,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use jiff::tz::TimeZone;
use stripelog_kafka::Endpoint;
use stripelog_topics::check_topic;
use tracing::level_filters::LevelFilter;

use crate::units;

pub struct Kind<T> {
    pub parse: fn(&[String]) -> Result<T>,
    /// As TOML.
    pub show: fn(&T) -> String,
}

/// Where to listen, if at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(pub Option<SocketAddr>);

impl FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "off" {
            return Ok(Self(None));
        }
        if let Ok(port) = text.parse::<u16>() {
            return Ok(Self(Some((Ipv4Addr::LOCALHOST, port).into())));
        }
        let found = text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
        let advice = "write an address of this machine, such as 127.0.0.1:9092, 0.0.0.0:9092 or \
                      [::]:9092, or off";
        Ok(Self(Some(found.context(advice)?)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, clap::ValueEnum)]
#[strum(serialize_all = "snake_case")]
pub enum LogFormat {
    /// Text on a terminal, and JSON elsewhere
    Auto,
    Text,
    Json,
}

pub fn log_level(text: &str) -> Result<LevelFilter> {
    text.parse().ok().context("write error, warn, info, debug or trace")
}

fn only(values: &[String]) -> Result<&str> {
    let [value] = values else { bail!("write one value, not a list") };
    Ok(value.trim())
}

fn quoted(text: impl Display) -> String {
    serde_json::Value::from(text.to_string()).to_string()
}

fn above_zero<T: TryFrom<usize>>(values: &[String]) -> Result<T> {
    let number = only(values)?.parse::<NonZeroUsize>().ok();
    number.and_then(|it| it.get().try_into().ok()).context("write a whole number above zero")
}

fn rate(values: &[String], parse: fn(&str) -> Result<u64>) -> Result<Option<NonZeroU64>> {
    match only(values)? {
        "none" => Ok(None),
        text => NonZeroU64::new(parse(text.trim_end_matches("/s"))?)
            .map(Some)
            .context("write a rate above zero, or \"none\" for no limit"),
    }
}

pub const ADDRESS: Kind<Address> = Kind {
    parse: |it| only(it)?.parse(),
    show: |it| quoted(it.0.map_or("off".to_owned(), |address| address.to_string())),
};

pub const LOG_LEVEL: Kind<LevelFilter> =
    Kind { parse: |it| log_level(only(it)?), show: |it| quoted(it) };

pub const LOG_FORMAT: Kind<LogFormat> = Kind {
    parse: |it| clap::ValueEnum::from_str(only(it)?, true).ok().context("write auto, text or json"),
    show: |it| quoted(it),
};

pub const SWITCH: Kind<bool> = Kind {
    parse: |it| only(it)?.parse().ok().context("write true or false"),
    show: bool::to_string,
};

pub const COUNT: Kind<usize> = Kind { parse: above_zero, show: usize::to_string };

/// `""` is none.
pub const ENDPOINT: Kind<Option<Endpoint>> = Kind {
    parse: |it| Ok(Some(only(it)?).filter(|text| !text.is_empty()).map(str::parse).transpose()?),
    show: |it| quoted(it.as_ref().map(Endpoint::to_string).unwrap_or_default()),
};

pub const PARTITIONS: Kind<u32> =
    Kind { parse: |it| above_zero(it).map(i32::unsigned_abs), show: u32::to_string };

pub const TOPIC: Kind<String> = Kind {
    parse: |it| only(it).and_then(|name| Ok(check_topic(name).map(|()| name.to_owned())?)),
    show: |it| quoted(it),
};

pub const NAMES: Kind<Vec<String>> =
    Kind { parse: |it| Ok(it.to_vec()), show: |it| serde_json::json!(it).to_string() };

/// `None` is the system's.
pub const TIME_ZONE: Kind<Option<TimeZone>> = Kind {
    parse: |it| {
        let zone = Some(only(it)?).filter(|name| *name != "system").map(TimeZone::get).transpose();
        zone.ok().context("write a zone such as \"UTC\" or \"Europe/Paris\"")
    },
    show: |it| quoted(it.as_ref().and_then(TimeZone::iana_name).unwrap_or("system")),
};

pub const SIZE: Kind<usize> = Kind {
    parse: |it| {
        let bytes = units::size(only(it)?)?;
        ensure!(bytes >= bytesize::KIB, "the least is 1KiB; give a unit, as in \"64MiB\"");
        Ok(bytes.try_into()?)
    },
    show: |it| quoted(units::exact_size(*it as u64)),
};

pub const TIME: Kind<Duration> = Kind {
    parse: |it| {
        let time = units::duration(only(it)?)?;
        ensure!(time.as_secs() < 10 * 365 * 86_400, "write a time of under ten years");
        Ok(time)
    },
    show: |it| quoted(units::exact(*it)),
};

/// `""` is none.
pub const PATH: Kind<Option<PathBuf>> = Kind {
    parse: |it| Ok(Some(only(it)?).filter(|text| !text.is_empty()).map(PathBuf::from)),
    show: |it| quoted(it.clone().unwrap_or_default().display()),
};

pub const BYTE_RATE: Kind<Option<NonZeroU64>> = Kind {
    parse: |it| rate(it, units::size),
    show: |it| quoted(it.map_or("none".to_owned(), |rate| units::exact_size(rate.get()))),
};

pub const RATE: Kind<Option<NonZeroU64>> = Kind {
    parse: |it| rate(it, |text| text.parse().ok().context("write a whole number, or \"none\"")),
    show: |it| it.map_or(quoted("none"), |rate| rate.to_string()),
};
