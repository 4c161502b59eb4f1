//! Prints JSON lines like those of a fleet of services: `varied RECORDS [FIRST]`.
//!
//! Each record depends only on its number, so a long run can be printed in parts. Ids are random, and
//! words, users and addresses are drawn with the skew of real ones, so nothing repeats as a file would.

use std::{
    error::Error,
    io::{self, BufWriter, Write},
};

use fastrand::Rng;

const SERVICES: [&str; 12] = [
    "gateway",
    "checkout",
    "search",
    "catalog",
    "auth",
    "cart",
    "mailer",
    "billing",
    "inventory",
    "shipping",
    "reviews",
    "ledger",
];
const METHODS: [&str; 8] = ["GET", "GET", "GET", "GET", "GET", "POST", "POST", "DELETE"];
const STATUSES: [u16; 10] = [200, 200, 200, 201, 204, 304, 404, 401, 500, 503];
const SYLLABLES: [&str; 16] = [
    "ka", "lo", "mi", "ren", "tu", "sa", "vel", "no", "dri", "pa", "zen", "qui", "bo", "fa", "ix",
    "ur",
];
const RECORDS_PER_SECOND: u64 = 1000;

/// From 0 to `count`, each about as likely as the inverse of its rank.
fn skewed(rng: &mut Rng, count: usize) -> usize {
    (((count + 1) as f64).powf(rng.f64()) as usize - 1).min(count - 1)
}

fn word(rng: &mut Rng) -> String {
    let (mut rank, mut word) = (SYLLABLES.len() + skewed(rng, 50_000), String::new());
    while rank > 0 {
        word += SYLLABLES[rank % SYLLABLES.len()];
        rank /= SYLLABLES.len();
    }
    word
}

fn address(rng: &mut Rng) -> String {
    let [_, a, b, c] = (skewed(rng, 200_000) as u32).wrapping_mul(0x9E37_79B1).to_be_bytes();
    format!("10.{a}.{b}.{c}")
}

fn message(rng: &mut Rng) -> (&'static str, String) {
    let (noun, other, number) = (word(rng), word(rng), skewed(rng, 100_000));
    match rng.u32(..100_000) {
        0 => ("error", format!("deadlock detected while updating table {noun}, rolled back")),
        1..2000 => {
            ("error", format!("connection refused by {}:5432 after {number} ms", address(rng)))
        }
        2000..3000 => {
            ("error", format!("failed to open /var/lib/{noun}/{other}.db: permission denied"))
        }
        3000..9000 => {
            ("warn", format!("timeout waiting for {noun} upstream, retry {} of 5", rng.u8(1..6)))
        }
        9000..12_000 => {
            ("warn", format!("slow query on {noun} joined with {other} read {number} rows"))
        }
        12_000..30_000 => {
            ("debug", format!("cache miss for key {noun}:{number}, loading from {other}"))
        }
        30_000..40_000 => {
            ("info", format!("user {noun}@{other}.example signed in from {}", address(rng)))
        }
        40_000..50_000 => ("info", format!("order {} placed with {noun} and {other}", rng.u32(..))),
        50_000..51_000 => ("info", format!("订单 {number} 已发货，仓库 {noun}")),
        _ => ("info", format!("request completed for {noun} {other} {} in {number} us", word(rng))),
    }
}

fn write_record(number: u64, out: &mut impl Write) -> io::Result<()> {
    let rng = &mut Rng::with_seed(number.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    // Clocks and queues put records a little out of order.
    let millis = number * 1000 / RECORDS_PER_SECOND + rng.u64(..200);
    let (day, hour, minute) =
        (1 + millis / 86_400_000, millis / 3_600_000 % 24, millis / 60_000 % 60);
    let (second, milli) = (millis / 1000 % 60, millis % 1000);
    let (level, message) = message(rng);
    let service = SERVICES[skewed(rng, SERVICES.len())];
    write!(
        out,
        r#"{{"time":"2026-03-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}Z","level":"{level}","service":"{service}","host":"{service}-{}","trace_id":"{:016x}","message":"{message}""#,
        rng.u8(..40),
        rng.u64(..),
    )?;
    if rng.u8(..10) < 6 {
        write!(
            out,
            r#","method":"{}","path":"/api/v1/{}/{}","status":{},"duration_ms":{},"client":"{}""#,
            METHODS[rng.usize(..METHODS.len())],
            word(rng),
            skewed(rng, 1_000_000),
            STATUSES[skewed(rng, STATUSES.len())],
            skewed(rng, 5000),
            address(rng),
        )?;
    }
    if rng.u8(..10) < 3 {
        write!(out, r#","user_id":{}"#, 100_000 + skewed(rng, 2_000_000))?;
    }
    out.write_all(b"}\n")
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut numbers = std::env::args().skip(1).map(|number| number.parse::<u64>());
    let records = numbers.next().ok_or("usage: varied RECORDS [FIRST]")??;
    let first = numbers.next().unwrap_or(Ok(0))?;
    let mut out = BufWriter::with_capacity(1 << 20, io::stdout().lock());
    (first..first + records).try_for_each(|number| write_record(number, &mut out))?;
    Ok(out.flush()?)
}
