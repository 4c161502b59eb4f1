use std::{num::NonZero, time::Duration};

use bytesize::ByteSize;
use stripelog_sim::{
    Access::{self, Flush, Read, SynchronousWrite, Write},
    Timing,
    hardware::{Hdd, HddSpec, Ssd, SsdSpec},
};

/// A million blocks of 20 µs each, 500 to a turn of 10 ms. The cache takes a block in 10 µs, and
/// holds 1,000. A seek takes 1 ms, and 10 ms times the root of its share of the disk.
fn hdd() -> Hdd {
    let spec = HddSpec {
        size: ByteSize(4096 * 1_000_000),
        bandwidth: ByteSize(4096 * 50_000),
        rpm: NonZero::new(6000).unwrap(),
        min_seek: Duration::from_millis(1),
        max_seek: Duration::from_millis(11),
        cache: ByteSize(4096 * 1000),
        link: ByteSize(4096 * 100_000),
        flush: Duration::from_millis(2),
    };
    Hdd::new(spec, 0.0)
}

/// A block takes 2 µs.
fn ssd() -> Ssd {
    Ssd::new(SsdSpec {
        size: ByteSize::gb(1),
        bandwidth: ByteSize(4096 * 500_000),
        latency: Duration::from_micros(50),
        channels: NonZero::new(2).unwrap(),
        flush: Duration::from_micros(300),
    })
}

/// When operations that start at these times complete, all in microseconds.
fn completions<const N: usize>(disk: &mut impl Timing, starts: [(u64, Access); N]) -> [u128; N] {
    let rng = &mut fastrand::Rng::with_seed(0);
    starts.map(|(at, access)| disk.completion(Duration::from_micros(at), &access, rng).as_micros())
}

#[test]
fn an_hdd_seeks_by_distance_and_then_waits_for_the_block() {
    // A quarter of the disk is a seek of 6 ms. These blocks pass at 7 ms, and at 5 and 15 ms.
    assert_eq!(completions(&mut hdd(), [(0, Read(250_350..250_351))]), [7020]);
    assert_eq!(completions(&mut hdd(), [(0, Read(250_250..250_251))]), [15_020]);
    // A hundredth is one of 2 ms, which is in time for a block that passes at 5 ms.
    assert_eq!(completions(&mut hdd(), [(0, Read(10_250..10_251))]), [5020]);
}

#[test]
fn an_hdd_has_one_arm() {
    // The way back starts at 7.02 ms and takes 6, so block 100 is missed at 12 ms.
    let mut hdd = hdd();
    let reads = [(0, Read(250_350..250_351)), (0, Read(100..101))];
    assert_eq!(completions(&mut hdd, reads), [7020, 22_020]);
    assert_eq!(hdd.busy(), Duration::from_micros(22_020));
}

#[test]
fn a_pause_in_a_sequence_costs_an_hdd_a_turn_only_when_writing() {
    let sequence = |access: fn(_) -> Access| {
        let steps = [(0, access(0..100)), (0, access(100..200)), (5000, access(200..300))];
        completions(&mut hdd(), steps)
    };
    assert_eq!(sequence(SynchronousWrite), [2000, 4000, 16_000]);
    assert_eq!(sequence(Read), [2000, 4000, 7000]);
}

#[test]
fn an_hdd_takes_writes_at_the_speed_of_its_link_until_its_cache_is_full() {
    // The platter has the second write at 80 ms, so all but a cache of it at 60.
    let writes = [(0, Write(0..500)), (0, Write(500..4000)), (60_000, Flush)];
    assert_eq!(completions(&mut hdd(), writes), [5000, 60_000, 82_000]);
}

#[test]
fn an_ssd_adds_latency_transfer_and_flush() {
    let apart = [(0, Write(0..10)), (1000, SynchronousWrite(0..10)), (2000, Flush)];
    assert_eq!(completions(&mut ssd(), apart), [70, 1370, 2350]);
}

#[test]
fn an_ssd_overlaps_as_many_latencies_as_it_has_channels_and_no_transfers() {
    assert_eq!(completions(&mut ssd(), [0, 1, 2].map(|at| (0, Read(at..at + 1)))), [52, 54, 104]);
    assert_eq!(completions(&mut ssd(), [(0, Read(0..500)), (0, Read(0..500))]), [1050, 2050]);
}
