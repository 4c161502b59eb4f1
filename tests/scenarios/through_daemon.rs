//! Commands do through the daemon what they do without one.

use std::{
    ffi::OsStr,
    fs,
    io::{BufRead, Read, Write},
    os::unix::{ffi::OsStrExt, process::ExitStatusExt},
    process::Command,
    thread,
};

use rustix::process::Signal;

use crate::support::{MIB, Process, Store, assert_same, count_lines, lines};

/// Runs `script` on a store of its own and on one that is served, and gives what both printed.
fn same_both_ways(prepare: fn(&Store), script: &[(&str, &[u8])]) -> String {
    let transcribe = |is_served: bool| {
        let store = Store::tiny();
        prepare(&store);
        let node = is_served.then(|| store.serve());
        let transcript: String = script.iter().map(|it| store.transcript(it.0, it.1)).collect();
        node.into_iter().for_each(|node| node.stop());
        transcript
    };
    let (alone, served) = thread::scope(|scope| {
        let served = scope.spawn(|| transcribe(true));
        (transcribe(false), served.join().unwrap())
    });
    assert!(alone == served, "alone:\n{alone}\nserved:\n{served}");
    alone
}

#[track_caller]
fn assert_has(transcript: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(transcript.contains(phrase), "{phrase:?} is not in:\n{transcript}");
    }
}

#[test]
fn logs_topics_and_users() {
    let script: &[(&str, &[u8])] = &[
        ("append s a --acks --create", b"one\ntwo\n"),
        ("append s a/2 file -", b"last"),
        ("append s a absent", b""),
        ("append s a s", b""),
        ("read s a/2", b""),
        ("trim s a --before 1", b""),
        ("trim s a --before 9", b""),
        ("retain s a --age 7d", b""),
        ("retain s a", b""),
        ("topic create s b --partitions 2 --compress on", b""),
        ("topic create s b", b""),
        ("topic set s a --partitions 4 --index off", b""),
        ("topic set s a --partitions 2", b""),
        ("topic set s c --index on", b""),
        ("topic create s c --partitions 2000000000", b""),
        ("delete s a/3", b""),
        ("delete s a/3", b""),
        ("topic list s --json", b""),
        ("topic set s a --size 1GiB", b""),
        ("trim s a --before 2", b""),
        ("read s a", b""),
        ("topic delete s b", b""),
        ("logs s", b""),
        ("user add s ann read:a write", b"secret\n"),
        ("user add s ann", b"secret\n"),
        ("user password s ann", b""),
        ("user grant s ann monitor", b""),
        ("user revoke s ann write", b""),
        ("user revoke s ann admin", b""),
        ("user remove s bob", b""),
        ("user list s", b""),
        ("export s nothing", b""),
        ("import s", b"no archive"),
        ("salvage s --yes", b""),
    ];
    let transcript = same_both_ways(|store| store.write("file", "first\n"), script);
    assert_has(
        &transcript,
        &[
            "--create\n2\nexit status: 0",
            "read s a/2\nfirst\nlast\n",
            "absent: No such file",
            "it is a folder",
            "a/0 keeps its records for 7d",
            "can only be given more",
            "--before 2\nwarning: a has several partitions, and this is only a/0",
            "read s a\nwarning: a has several",
            "7d, 1.0 GiB\na/1",
            "more than 50000 partitions",
            "\"partitions\": 3",
            "ann   monitor read:a\n",
            "not a Stripelog archive",
        ],
    );
}

#[test]
fn searches_in_pages_and_in_the_callers_time_zone() {
    let prepare = |store: &Store| {
        store.run("topic create s a --index on").ok();
        store.append(
            "a",
            (0..1500).map(|n| format!("line {n} {}\n", ["even", "odd"][n % 2])).collect::<String>(),
        );
    };
    let script: &[(&str, &[u8])] = &[
        ("search s a odd", b""),
        ("search s a even -n 2", b""),
        ("search s a absent --json", b""),
        ("search s a odd --until 2020-01-01", b""),
        ("search s a (odd", b""),
        ("search s b odd", b""),
    ];
    let odd: String = (1..1500).step_by(2).rev().map(|n| format!("line {n} odd\n")).collect();
    assert_has(
        &same_both_ways(prepare, script),
        &[
            &format!("a odd\n{odd}exit status: 0"),
            "-n 2\nline 1498 even\nline 1496 even\nexit",
            "{\"total\":0,\"hits\":[\n],\"unindexed\":0}",
            "2020-01-01\nexit status: 0",
            "^\nexit status: 2",
            "no topic named \"b\"",
        ],
    );

    let store = Store::tiny();
    prepare(&store);
    let _node = store.serve();
    let found = store.run("search s a odd --json").json();
    assert!(found["total"] == 750 && found["hits"][749]["offset"] == 1, "{found}");
    // The hour of arrival in UTC, which is long ago to the east, and yet to come to the west.
    let since = &found["hits"][0]["time"].as_str().unwrap()[..16];
    for (zone, hits) in [("EAST-9", "line 1499 odd\n"), ("WEST+9", "")] {
        let mut search = store.command(&format!("search s a odd -n 1 --since {since}"));
        assert_eq!(Process::start(search.env("TZ", zone)).feed(b"").text(), hits);
    }
}

#[test]
fn disks_at_relative_paths() {
    let prepare = |store: &Store| {
        store.append("a", lines(1, MIB));
        store.lose(["hdd0"]);
        ["new", "more"].into_iter().for_each(|name| store.blank(name, 12));
    };
    let script: &[(&str, &[u8])] = &[
        ("append s a", b"degraded\n"),
        ("disk replace s s/disks/hdd0 absent", b""),
        ("disk replace s s/disks/hdd0 new", b""),
        ("disk add s --hdd more", b""),
        ("disk remove s new", b""),
        ("disk remove s 7", b""),
        ("read s a --count 1", b""),
    ];
    assert_has(
        &same_both_ways(prepare, script),
        &[
            "warning: the store is degraded",
            "/absent does not exist",
            "new is disk 12 of the store",
            "Disk 12 has left the store",
            "Redundancy is whole",
        ],
    );
}

#[test]
fn a_read_only_store_is_served_and_salvaged_in_place() {
    let store = Store::tiny();
    store.append("old", "kept\n");
    drop(store.writer_after("only in the WAL"));
    store.lose((0..6).map(|n| format!("ssd{n}")));
    let node = store.serve();
    assert_eq!(store.run("read s old --count 1").text(), "kept\n");
    store.start("append s old").feed(b"more\n").fails(1, &["cannot take writes"]);

    assert!(store.run("salvage s --yes").text().contains("takes writes again"));
    store.append("old", "more\n");
    assert_eq!(store.run("read s old").text(), "kept\nmore\n");
    std::net::TcpStream::connect(node.kafka).unwrap();
    node.stop();
}

#[test]
fn scrub_and_bench_report_and_a_bench_tidies_up_after_any_signal() {
    let store = Store::new();
    store.append("a", "one\n");
    let _node = store.serve();
    assert!(store.run("scrub s --json").json()["checked_bytes"].as_u64().unwrap() > 0);
    for signal in [Signal::INT, Signal::KILL] {
        let mut run = store.start("bench s --in-flight 1 --logs 3 --seconds 250 --json");
        while store.log_names().len() < 4 {}
        run.signal(signal);
        let outcome = run.finish();
        assert_eq!((outcome.status.signal(), &*outcome.stderr), (Some(signal.as_raw()), ""));
        assert_eq!(outcome.stdout.starts_with(b"{\n  \"user_bytes\""), signal == Signal::INT);
        while store.log_names().len() > 1 {}
    }
}

#[test]
fn writers_share_a_partition_and_each_keeps_its_order() {
    let store = Store::new();
    let _node = store.serve();
    let texts = [1, 2, 3].map(|seed| lines(seed, 3 * MIB));
    let mut idle = store.writer_after("0 first");
    thread::scope(|scope| {
        texts.iter().for_each(|text| drop(scope.spawn(|| store.append("a", text.clone()))))
    });
    idle.send("0 last\n");
    idle.expect(&(texts.iter().map(|text| count_lines(text)).sum::<u64>() + 2).to_string());

    let read = store.run("read s a").ok();
    for (text, writer) in texts.iter().zip(b"123") {
        let own = read.split_inclusive(|&byte| byte == b'\n').filter(|line| line[0] == *writer);
        assert_same(&own.collect::<Vec<_>>().concat(), text);
    }
}

#[test]
fn an_append_that_fails_leaves_the_prefix_that_it_names() {
    let (store, text) = (Store::tiny(), lines(1, 48 * MIB));
    let _node = store.serve();
    let outcome = store.start("append s a").feed(&text);
    let read = store.run("read s a").ok();
    assert_same(&read, &text[..read.len()]);
    outcome.fails(1, &["the store is full", &format!("Stored {} lines", count_lines(&read))]);
    store.run("topic delete s a").ok();
    store.append("a", "room again\n");
}

#[test]
fn a_stuck_command_does_not_hold_up_a_stop() {
    let store = Store::tiny();
    store.append("a", lines(1, 3 * MIB));
    let node = store.serve_with("serve.stop_timeout = '10ms'");
    let mut export = store.start("export s");
    // Past the heads, so that it is now writing more than a pipe holds.
    export.stdout.as_mut().unwrap().read_exact(&mut [0; 4096]).unwrap();
    node.stop();
    let outcome = export.finish();
    assert!(outcome.stderr.contains("went before the command was done"), "{}", outcome.stderr);
}

#[test]
fn a_caller_that_goes_takes_its_input_along() {
    let store = Store::tiny();
    let node = store.serve();
    for (signal, log) in [(Signal::KILL, "killed"), (Signal::INT, "interrupted")] {
        let mut writer = store.start(&format!("append s {log} --acks"));
        writer.send("whole\nhalf");
        writer.expect("1");
        writer.signal(signal);
        let outcome = writer.finish();
        assert_eq!((outcome.status.signal(), &*outcome.stderr), (Some(signal.as_raw()), ""));
        // The pipe breaks once the daemon has let go of it.
        while writer.stdin.as_mut().unwrap().write_all(b" of a line").is_ok() {}
    }
    let mut unheard = store.writer_after("one");
    unheard.stdout = None;
    let outcome = unheard.feed(&lines(1, 4 * MIB));
    assert_eq!((outcome.status.code(), &*outcome.stderr), (Some(1), ""));
    node.stop();
    assert_eq!(
        store.run("read s killed").text() + &store.run("read s interrupted").text(),
        "whole\n".repeat(2)
    );
}

#[test]
fn a_daemon_that_goes_says_how_far_it_came_and_readers_go_on() {
    let store = Store::tiny();
    let node = store.serve();
    let mut writer = store.writer_after("one");
    let mut follower = store.start("read s a --follow");
    follower.expect("one");
    node.stop();
    writer.finish().fails(1, &["the daemon is stopping", "Stored 1 line"]);

    let node = store.serve();
    let mut writer = store.start("append s a --acks");
    writer.send("two\n");
    writer.expect("2");
    drop(node);
    writer.finish().fails(1, &["went before the command was done"]);
    store.append("a", "three\n");
    ["two", "three"].into_iter().for_each(|line| follower.expect(line));
}

#[test]
fn any_file_that_the_caller_can_name_is_read() {
    let store = Store::tiny();
    let _node = store.serve();
    let odd = OsStr::from_bytes(b"caf\xe9.log");
    fs::write(store.path("").join(odd), "one\n").unwrap();
    assert!(Command::new("mkfifo").arg(store.path("fifo")).status().unwrap().success());
    let mut writer =
        Process::start(store.command("append s a --acks").arg(odd).args(["fifo", "/dev/stdin"]));
    writer.expect("1");
    fs::write(store.path("fifo"), "two\n").unwrap();
    assert_eq!(writer.feed(b"three\n").ok().lines().count(), 2);
    assert_eq!(store.run("read s a").text(), "one\ntwo\nthree\n");
}

#[test]
fn append_compresses_where_the_topic_says_so() {
    let (store, text) = (Store::tiny(), "GET /index.html 200\n".repeat(50_000));
    store.run("topic create s small --compress on").ok();
    ["plain", "small"].into_iter().for_each(|log| store.append(log, &text));
    let logs = store.run("logs s --json").json();
    assert!(logs[1]["bytes"].as_u64().unwrap() * 20 < logs[0]["bytes"].as_u64().unwrap(), "{logs}");
    assert_same(&store.run("read s small").ok(), text.as_bytes());
}
