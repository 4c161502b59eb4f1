//! Within the code a loss costs nothing. Past it, the error says what is gone.

use std::{fs, process::Command};

use crate::support::{MIB, Process, Store, assert_same, count_lines, lines, program};

#[test]
fn any_two_of_each_tier_can_go() {
    let (original, text) = (Store::tiny(), lines(1, 5 * MIB));
    original.append("a", &text);
    for (first, second) in (0..6).flat_map(|first| (0..first).map(move |second| (first, second))) {
        let store = Store::none();
        let mut copy = Command::new("cp");
        assert!(
            copy.arg("-r").arg(original.path("s")).arg(store.path("s")).status().unwrap().success()
        );
        store.lose([first, second].map(|n| format!("hdd{n}")));
        store.lose([first, second].map(|n| format!("ssd{}", 5 - n)));
        store.append("a", "more\n");
        let read = store.run("read s a");
        assert!(read.stderr.contains("degraded"), "{}", read.stderr);
        assert_same(&read.ok(), &[&text[..], b"more\n"].concat());
    }
}

#[test]
fn status_names_the_missing_disks_however_many() {
    let store = Store::tiny();
    store.append("a", lines(1, MIB));
    assert_eq!(store.status()["health"], "ok");
    let healths = ["degraded", "degraded", "damaged", "damaged", "damaged", "damaged"];
    for (lost, health) in healths.into_iter().enumerate() {
        store.lose([format!("hdd{lost}")]);
        let status = store.status();
        assert_eq!(status["health"], health, "{status}");
        assert!(status["next_step"].as_str().unwrap().contains("reconnect"));
        let disks = status["disks"].as_array().unwrap();
        assert_eq!(disks.iter().filter(|disk| disk["state"] == "missing").count(), lost + 1);
        let path = disks[6 + lost]["path"].as_str().unwrap();
        assert!(path.ends_with(&format!("s/disks/hdd{lost}")), "{path}");
    }
}

#[test]
fn three_hdds_gone_is_an_error_with_offsets_and_no_wrong_byte() {
    let (store, text) = (Store::new(), lines(1, 20 * MIB));
    store.append("a", &text);
    let hdds =
        ["hdd1", "hdd2", "hdd5"].map(|hdd| (store.path("s/disks").join(hdd), store.path(hdd)));
    hdds.iter().for_each(|(place, away)| fs::rename(place, away).unwrap());

    let records: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
    let (mut from, mut losses) = (0, 0);
    while from < records.len() {
        let read = store.run(&format!("read s a --from {from}"));
        let end = from + count_lines(&read.stdout) as usize;
        assert_same(&read.stdout, &records[from..end].concat());
        if read.status.success() {
            assert_eq!(end, records.len());
            break;
        }
        assert_eq!(read.status.code(), Some(1));
        let named = read.stderr.split_once(&format!("offsets {end} to ")).expect(&read.stderr).1;
        from = named.split_once(" of \"a/0\"").unwrap().0.parse::<usize>().unwrap() + 1;
        assert!(from == records.len() || named.contains(&format!("--from {from}")), "{named}");
        losses += 1;
    }
    assert!(losses > 0);
    store.start("append s a").feed(b"more\n").fails(1, &["cannot take writes"]);

    hdds.iter().for_each(|(place, away)| fs::rename(away, place).unwrap());
    assert_same(&store.run("read s a").ok(), &text);
}

#[test]
fn a_read_that_changed_hands_reports_a_lost_tail_and_warns_once() {
    let (store, text) = (Store::new(), lines(1, 8 * MIB));
    store.append("long", [b"first\n", &text[..]].concat());
    let writer = store.writer_after("one");
    let mut read = store.start("read s long");
    read.expect("first");
    drop(writer);
    store.lose((0..6).map(|n| format!("ssd{n}")));
    let read = read.finish();
    assert_same(&read.stdout, &text);
    assert_eq!(read.status.code(), Some(1), "{}", read.stderr);
    assert!(read.stderr.contains("known only up to"), "{}", read.stderr);
    assert_eq!(read.stderr.matches("warning:").count(), 1, "{}", read.stderr);
}

#[test]
fn an_append_that_cannot_close_the_store_says_what_is_durable() {
    let (store, mut shell) = (Store::tiny(), Command::new("sh"));
    shell.args(["-c", "trap '' XFSZ; exec \"$0\" append \"$1\" a --acks"]);
    let mut writer = Process::start(shell.arg(program()).arg(store.path("s")));
    writer.send("one\n");
    writer.expect("1");
    writer.forbid_writes();
    writer.feed(b"").fails(1, &["did not close cleanly", "is durable", "Stored 1 line"]);
    assert_eq!(store.run("read s a").text(), "one\n");
}
