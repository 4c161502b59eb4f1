//! A little of everything that a store can hold, and a listing by which to compare stores.

use std::{fmt::Write, path::Path, time::Duration};

use stripelog_engine::{
    Error, Log, NewEntry, Offset, Retention, Store, TimeRange, Timestamp, Wait,
};

/// It compresses well, and no two stretches are alike.
fn text(name: &str, bytes: usize) -> Vec<u8> {
    let lines = (0..).flat_map(|number| format!("{name} {number:.>120}\n").into_bytes());
    lines.take(bytes).collect()
}

/// `long_bytes` is the length of its longest entry and blob.
pub fn fill_with_samples(store: &Store, long_bytes: usize) {
    let log = |name| store.log(name).wait().unwrap();
    let batch = |number: i64| {
        let times = TimeRange { min: Timestamp(-number), max: Timestamp(number << 50) };
        NewEntry::new(text(&format!("batch {number}"), 3000)).records(5).tag(9).times(times)
    };
    let (sealed, trimmed) = (log("sealed/0"), log("trimmed/0"));
    for number in 0..12 {
        store
            .commit()
            .append(&sealed, batch(number))
            .append(&trimmed, batch(number + 20))
            .wait()
            .unwrap();
        if number % 5 == 4 {
            sealed.seal().wait().unwrap();
        }
        store.flush().wait().unwrap();
    }
    // Within an entry.
    trimmed.trim(Offset(17)).wait().unwrap();

    let skipped = log("skipped/0");
    for end in [10, 1_000_000_000_000] {
        skipped.skip_to(Offset(end)).wait().unwrap();
        skipped.append(format!("at {end}")).wait().unwrap();
    }
    skipped.skip_to(Offset(2_000_000_000_000)).wait().unwrap();

    let retained = log("retained/0");
    let age = Some(Duration::from_secs(3000 * 86_400));
    retained.retain(Retention { age, bytes: Some(1 << 40) }).wait().unwrap();
    retained.append("").wait().unwrap();
    retained.append(text("long", long_bytes)).wait().unwrap();

    let emptied = log("any name at all ✓");
    emptied.append("gone").wait().unwrap();
    emptied.trim(Offset(1)).wait().unwrap();
    log("new/0");
    let deleted = log("deleted/0");
    deleted.append("gone").wait().unwrap();
    deleted.delete().wait().unwrap();

    store.commit().put_key("position", "42").put_key(b"\xff\0", "").wait().unwrap();
    for (name, bytes) in [("empty", 0), ("short", 100), ("long", long_bytes)] {
        store.put_blob(name, text(name, bytes)).wait().unwrap();
    }
}

pub fn with_store<T>(folder: impl AsRef<Path>, work: impl FnOnce(&Store) -> T) -> T {
    let store = Store::open(folder).wait().unwrap();
    let value = work(&store);
    store.close().wait().unwrap();
    value
}

/// All that a reader can see, with checksums in place of long data.
pub fn inventory(store: &Store) -> String {
    let mut text = String::new();
    for info in store.logs().wait().unwrap() {
        let log = store.open_log(&info.name).wait().unwrap();
        let Retention { age, bytes } = info.retention;
        let segments = log.segments().wait().unwrap().into_iter();
        let seals: Vec<_> = segments.filter(|it| it.is_sealed).map(|it| it.offsets.end.0).collect();
        let (name, start, end) = (&info.name, info.start, info.end);
        writeln!(text, "log {name} {start}..{end} keeps {age:?} {bytes:?} seals {seals:?}")
            .unwrap();
        list_entries(&log, &mut text);
    }
    for (key, value) in store.keys("").wait().unwrap() {
        writeln!(text, "key {} {}", key.escape_ascii(), value.escape_ascii()).unwrap();
    }
    for info in store.blobs("").wait().unwrap() {
        let bytes = store.blob(&info.name).wait().unwrap().read(..).wait().unwrap();
        writeln!(text, "blob {} {} {:08x}", info.name, bytes.len(), crc32fast::hash(&bytes))
            .unwrap();
    }
    text
}

fn list_entries(log: &Log, text: &mut String) {
    let mut reader = log.read(..);
    loop {
        match reader.next().wait() {
            Ok(Some(it)) => {
                let (times, sum) =
                    ([it.times.min.0, it.times.max.0, it.arrived.0], crc32fast::hash(&it.data));
                writeln!(text, "  {}..{} tag {} {times:?} {sum:08x}", it.offset, it.end(), it.tag)
                    .unwrap();
            }
            Ok(None) => return,
            Err(Error::Skipped { offsets, .. }) => reader = log.read(offsets.end..),
            Err(error) => panic!("{error}"),
        }
    }
}
