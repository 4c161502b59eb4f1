use stripelog_engine::{Log, NewEntry, Offset, TimeRange, Timestamp};

use crate::rig::{Rig, Shape};

fn assert_seeks_agree_with_a_scan(rig: &Rig, log: &Log, times: &[i64], start: usize) {
    let near_each = times.iter().flat_map(|&time| [time, time.saturating_add(1)]);
    for sought in near_each.chain([i64::MIN, i64::MAX]) {
        let scanned = (start..times.len()).find(|&offset| times[offset] >= sought);
        let found = rig.wait(log.seek_time(Timestamp(sought))).unwrap();
        assert_eq!(found, scanned.map(|offset| Offset(offset as u64)), "seeking {sought}");
    }
}

#[test]
fn seeking_by_time_agrees_with_a_scan_when_event_times_run_backwards() {
    let mut rig = Shape { ring_bytes: 1 << 20, ..Shape::default() }.build();
    (rig.options.chunk_bytes, rig.options.index_fanout) = (300, 3);
    let (store, log) = rig.open_log("log");
    // Each run of 20 goes backwards from higher up than the last, and some times are absurd.
    let mut times: Vec<i64> = (0..200).map(|at| at / 20 * 70 - at % 20 * 10).collect();
    (times[33], times[190]) = (i64::MIN, i64::MAX - 1);
    for &time in &times {
        let entry = NewEntry::new(vec![0; 100]).times(TimeRange::at(Timestamp(time)));
        rig.wait(log.append(entry)).unwrap();
    }
    assert_seeks_agree_with_a_scan(&rig, &log, &times, 0);
    assert_eq!(rig.count("engine.index_page_read"), 0, "all was still in the buffer");

    rig.wait(store.flush()).unwrap();
    assert_seeks_agree_with_a_scan(&rig, &log, &times, 0);
    rig.assert_reached("engine.index_page_read");

    rig.wait(log.trim(Offset(61))).unwrap();
    rig.crash();
    assert_seeks_agree_with_a_scan(&rig, &rig.open_log("log").1, &times, 61);
}
