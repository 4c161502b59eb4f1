//! `read --follow` prints each record once, whichever process has the store.

use std::fs;

use rustix::process::Signal;

use crate::support::Store;

#[test]
fn it_outlives_a_writer_that_is_killed() {
    let store = Store::tiny();
    let mut writer = store.writer_after("one");
    let mut follower = store.start("read s a --follow --count 3");
    follower.expect("one");
    writer.send("two\n");
    follower.expect("two");
    drop(writer);
    store.append("a", "three\nfour\n");
    assert_eq!(follower.finish().text(), "three\n");
}

#[test]
fn followers_do_not_lock_writers_out() {
    let store = Store::tiny();
    store.append("a", "0\n");
    let mut followers = [(); 3].map(|()| store.start("read s a --follow"));
    for number in 0..8 {
        followers.iter_mut().for_each(|follower| follower.expect(&number.to_string()));
        store.append("a", format!("{}\n", number + 1));
    }
}

#[test]
fn it_does_not_take_a_new_log_for_the_old_one() {
    let store = Store::tiny();
    let writer = store.writer_after("old");
    let mut follower = store.start("read s a --follow");
    follower.expect("old");
    follower.signal(Signal::STOP);
    writer.feed(b"").ok();
    store.run("delete s a").ok();
    store.append("a", "new\nnewer\n");
    follower.signal(Signal::CONT);
    follower.finish().fails(1, &["deleted and made again"]);
}

#[test]
fn it_does_not_answer_for_a_store_made_in_the_place_of_its_own() {
    let store = Store::tiny();
    store.append("old", "one\n");
    let mut follower = store.start("read s old --follow");
    follower.expect("one");
    fs::remove_dir_all(store.path("s/disks")).unwrap();
    fs::remove_file(store.path("s/stripelog.toml")).unwrap();
    store.run("init s --ssd-size 2MiB --hdd-size 12MiB").ok();
    assert_eq!(store.log_names(), [""; 0]);
}
