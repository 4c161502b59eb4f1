//! `bench` leaves a store as it found it.

use rustix::process::Signal;

use crate::support::Store;

#[test]
fn a_full_store_stops_it_early() {
    let store = Store::tiny();
    store.append("bench", "mine\n");
    let run = store.run("bench s --size 64KiB --logs 10 --seconds 250 --json");
    assert!(run.stderr.contains("filled up"), "{}", run.stderr);
    assert_eq!(run.json()["filled_store"], true);
    assert_eq!(store.log_names(), ["bench/0"]);
    store.append("bench", "more\n");
}

#[test]
fn its_logs_go_after_an_interrupt_and_with_the_run_after_a_kill() {
    let store = Store::new();
    store.append("bench", "mine\n");
    for (signal, logs_left) in [(Signal::INT, 1), (Signal::KILL, 4)] {
        let mut run = store.start("bench s --in-flight 1 --logs 3 --seconds 250");
        assert!((0..2000).any(|_| store.log_names().len() == 4));
        run.signal(signal);
        assert!(!run.finish().status.success());
        assert_eq!(store.log_names().len(), logs_left);
    }
    store.run("bench s --logs 2 --seconds 0.05").ok();
    assert_eq!(store.log_names(), ["bench/0"]);
}
