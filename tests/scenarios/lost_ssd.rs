//! The commonest real shape, 2 SSDs and 12 HDDs, loses one side of its mirror under load.

use std::{fs, io::BufRead, io::Write, thread};

use crate::support::{LoopDevice, MIB, Process, Store, assert_same, count_lines, lines};

fn init(store: &Store, first_ssd: &str) {
    let hdds: String = (0..12).map(|n| format!(" --hdd s/disks/hdd{n}")).collect();
    let sizes = "--ssd-size 8MiB --hdd-size 32MiB --testing";
    store.run(&format!("init s --ssd {first_ssd} --ssd s/disks/ssd1{hdds} {sizes}")).ok();
}

/// Sends `text`, calls `midway` with half of it in, and returns once all is acknowledged.
fn load(writer: &mut Process, text: &[u8], end: u64, midway: impl FnOnce()) {
    let (stdin, stdout) = (writer.stdin.as_mut().unwrap(), writer.stdout.as_mut().unwrap());
    let mut acks = stdout.lines().map(|line| line.unwrap().parse::<u64>().unwrap());
    thread::scope(|scope| {
        scope.spawn(|| stdin.write_all(text).unwrap());
        let halfway = acks.find(|&acked| acked >= end - count_lines(text) / 2).unwrap();
        midway();
        assert!(halfway == end || acks.any(|acked| acked == end));
    });
}

/// `writer` has gone on without SSD 0, and has had all of `text` acknowledged.
fn check_safe_and_replace(store: &Store, writer: Process, text: &[u8]) {
    assert_eq!(store.status()["health"], "degraded");
    drop(writer);
    // No SSD is needed any more, and there is parity for two HDDs.
    let away = ["ssd1", "hdd3", "hdd7"].map(|it| (store.path("s/disks").join(it), store.path(it)));
    away.iter().for_each(|(place, away)| fs::rename(place, away).unwrap());
    assert_same(&store.run("read s a").ok(), text);
    away.iter().for_each(|(place, away)| fs::rename(away, place).unwrap());

    let ssd_writes_of = |log| {
        let written = || store.status()["ssd"]["written"].as_u64().unwrap();
        let before = written();
        store.append(log, lines(3, MIB));
        written() - before
    };
    assert!(ssd_writes_of("degraded") < MIB as u64 / 8);
    store.blank("new", 8);
    store.run("disk replace s 0 new").ok();
    assert!(ssd_writes_of("mirrored") >= 2 * MIB as u64);
    let status = store.status();
    assert!(status["health"] == "ok" && status["ssd_losses"] == 1, "{status}");
    assert_same(&store.run("read s a").ok(), text);
}

#[test]
fn a_device_dies_while_it_is_written() {
    let (store, text) = (Store::none(), lines(1, 24 * MIB));
    let Some(ssd) = LoopDevice::new(&store.path("backing"), 8 * MIB) else { return };
    init(&store, &ssd.path);
    let mut writer = store.start("append s a --acks");
    load(&mut writer, &text, count_lines(&text), || ssd.kill());
    // The load may have outrun the failure.
    let more = lines(2, 4 * MIB);
    load(&mut writer, &more, count_lines(&text) + count_lines(&more), || ());
    check_safe_and_replace(&store, writer, &[text, more].concat());
}

#[test]
fn a_file_is_gone_after_a_crash() {
    let (store, text, more) = (Store::none(), lines(1, 4 * MIB), lines(2, 4 * MIB));
    init(&store, "s/disks/ssd0");
    load(&mut store.start("append s a --acks"), &text, count_lines(&text), || ());
    store.lose(["ssd0"]);
    let mut writer = store.start("append s a --acks");
    load(&mut writer, &more, count_lines(&text) + count_lines(&more), || ());
    check_safe_and_replace(&store, writer, &[text, more].concat());
}
