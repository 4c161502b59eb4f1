//! Generated logs.

use std::{env, io::Write, time::UNIX_EPOCH};

use fastrand::Rng;

/// About `bytes` of numbered lines, no two alike, the same for the same seed.
pub fn lines(seed: u64, bytes: usize) -> Vec<u8> {
    let mut random = Rng::with_seed(seed);
    let words: Vec<u8> = (0..1 << 16).map(|_| random.alphanumeric() as u8).collect();
    let mut text = Vec::with_capacity(bytes + 512);
    for number in 0.. {
        if text.len() >= bytes {
            break;
        }
        write!(text, "{seed} {number} ").unwrap();
        text.extend_from_slice(&words[random.usize(..words.len() - 400)..][..random.usize(..400)]);
        text.push(b'\n');
    }
    text
}

pub fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

/// Different in each run. A failed test shows its seed.
pub fn random() -> Rng {
    let clock = UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    let seed = env::var("STRIPELOG_SEED").map_or(clock, |seed| seed.parse().unwrap());
    println!("STRIPELOG_SEED={seed}");
    Rng::with_seed(seed)
}

/// As `assert_eq`, without printing megabytes.
#[track_caller]
pub fn assert_same(actual: &[u8], expected: &[u8]) {
    if actual != expected {
        let same = actual.iter().zip(expected).take_while(|(a, b)| a == b).count();
        panic!("got {} bytes, not {}; the first {same} agree", actual.len(), expected.len());
    }
}
