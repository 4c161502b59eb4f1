//! Past the code, what is left can be had, and what is not is named.

use std::fs;

use crate::support::{MIB, Store, assert_same, count_lines, lines};

#[test]
fn with_nothing_lost_it_gives_up_nothing() {
    let store = Store::tiny();
    store.append("a", "one\n");
    store.lose(["hdd0", "ssd0"]);
    let settings = store.settings();
    assert!(store.run("salvage s --yes").text().contains("Nothing is lost"));
    assert_eq!(store.settings(), settings);
    assert_eq!(store.run("logs s --json").json()[0]["end"], 1);
}

#[test]
fn without_any_ssd_all_up_to_the_last_checkpoint_is_kept() {
    let (store, text) = (Store::tiny(), lines(1, 3 * MIB));
    store.append("old", &text);
    drop(store.writer_after("only in the WAL"));
    store.lose((0..6).map(|n| format!("ssd{n}")));
    let status = store.status();
    assert!(status["next_step"].as_str().unwrap().contains("stripelog salvage"), "{status}");

    let (before, listed) = (store.snapshot(), store.run("salvage s").text());
    for phrase in ["latest commits may be gone", "keys", "old/0", &count_lines(&text).to_string()] {
        assert!(listed.contains(phrase), "{listed}");
    }
    assert_eq!(store.snapshot(), before);
    store.start("append s old").feed(b"more\n").fails(1, &["cannot take writes"]);

    let salvaged = store.run("salvage s --yes").text();
    let end = store.run("logs s --json").json()[0]["end"].as_u64().unwrap();
    assert!(end >= 1_000_000_000_000 && salvaged.contains(&end.to_string()), "{salvaged}");
    store.append("old", "more\n");
    let read = store.run("read s old");
    let gap = format!("no records at offsets {} to {}", count_lines(&text), end - 1);
    assert!(read.stderr.contains(&gap), "{}", read.stderr);
    assert_same(&read.ok(), &[&text[..], b"more\n"].concat());

    for id in 0..6 {
        store.blank(&format!("new{id}"), 2);
        store.run(&format!("disk replace s {id} new{id}")).ok();
    }
    let status = store.status();
    assert!(status["health"] == "ok" && status["ssd_losses"] == 2, "{status}");
}

#[test]
fn three_hdds_of_twelve_take_some_records_and_do_not_come_back() {
    let (store, text) = (Store::none(), lines(1, 24 * MIB));
    let hdds: String = (0..12).map(|n| format!(" --hdd s/disks/hdd{n}")).collect();
    store.run(&format!("init s{hdds} --hdd-size 12MiB --data-code 4+2 --testing")).ok();
    store.append("a", &text);
    let places = |id| (store.path(&format!("s/disks/hdd{id}")), store.path(&format!("hdd{id}")));
    let take_away =
        |ids: [usize; 3]| ids.map(places).map(|(place, away)| fs::rename(place, away).unwrap());
    let put_back =
        |ids: [usize; 3]| ids.map(places).map(|(place, away)| fs::rename(away, place).unwrap());
    // Which disks share a band depends on the timing of the writes.
    let mut triples =
        (0..12).flat_map(|c| (0..c).flat_map(move |b| (0..b).map(move |a| [a, b, c])));
    let shares_a_band = |&ids: &[usize; 3]| {
        take_away(ids);
        let read = store.run("read s a");
        let is_whole = read.status.success();
        if is_whole {
            assert_same(&read.stdout, &text);
            put_back(ids);
        }
        !is_whole
    };
    let away = triples.find(shares_a_band).unwrap();

    let export = store.run("export s");
    assert_eq!(export.status.code(), Some(1), "{}", export.stderr);
    assert!(export.stderr.contains("of \"a/0\""), "{}", export.stderr);

    let salvaged = store.run("salvage s --yes").text();
    let rows = salvaged.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let lost = rows.filter_map(|row| match row[..] {
        ["log", "a/0", first, last] => Some(first.parse().unwrap()..=last.parse().unwrap()),
        _ => None,
    });
    let lost: Vec<std::ops::RangeInclusive<usize>> = lost.collect();
    let records = text.split_inclusive(|&byte| byte == b'\n').enumerate();
    let left = records.filter(|(at, _)| !lost.iter().any(|range| range.contains(at)));
    let left = left.map(|(_, line)| line).collect::<Vec<_>>().concat();
    assert!(!left.is_empty() && left.len() < text.len(), "{salvaged}");

    put_back(away);
    store.append("a", "more\n");
    let read = store.run("read s a");
    // Each gap is named once, and the skip at the end may join the last.
    assert!(read.stderr.matches("no records").count() <= lost.len() + 1, "{}", read.stderr);
    assert_same(&read.ok(), &[&left[..], b"more\n"].concat());
    assert!(store.status()["next_step"].as_str().unwrap().starts_with("no data is on"));
    away.iter().for_each(|id| drop(store.run(&format!("disk remove s {id}")).ok()));
    store.run("scrub s").ok();
    let status = store.status();
    assert!(status["health"] == "ok" && status["hdd_losses"] == 2, "{status}");

    let copy = Store::new();
    let import = copy.start("import s").feed(&export.stdout);
    assert!(import.stderr.contains("made without offsets"), "{}", import.stderr);
    import.ok();
    let copied = copy.run("read s a").ok();
    assert!(copied.len() >= left.len() && copied.len() < text.len());
}

#[test]
fn a_store_with_too_few_hdds_left_is_given_new_ones() {
    let store = Store::tiny();
    store.append("a", lines(1, 3 * MIB));
    store.lose(["hdd0", "hdd1", "hdd2", "hdd3"]);
    (6..10).for_each(|id| store.blank(&format!("new{id}"), 12));
    let (settings, replace) =
        (store.settings(), |id| store.run(&format!("disk replace s {id} new{id}")));
    replace(6).fails(1, &["salvage the store first"]);
    assert_eq!(store.settings(), settings);

    let salvage = store.run("salvage s --yes");
    assert_eq!(salvage.status.code(), Some(1), "{}", salvage.stderr);
    assert!(salvage.stderr.contains("disk replace"), "{}", salvage.stderr);
    assert!(replace(6).stderr.contains("new6 is disk 12"));
    store.run("salvage s --yes").ok();
    (7..10).for_each(|id| drop(replace(id).ok()));
    let text = lines(2, 3 * MIB);
    store.append("b", &text);
    let status = store.status();
    assert!(status["health"] == "ok" && status["hdd_losses"] == 2, "{status}");
    store.lose(["hdd4", "hdd5"]);
    assert_same(&store.run("read s b").ok(), &text);
}
