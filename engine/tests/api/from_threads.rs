use std::thread;

use stripelog_engine::{Blob, Error, Log, Offset, Store, Wait};

use crate::support::{entries, store_with_a_record};

const _: () = {
    const fn is_handle<T: Send + Sync + Clone + 'static>() {}
    is_handle::<Store>();
    is_handle::<Log>();
    is_handle::<Blob>();
};

#[test]
fn threads_that_share_a_log_each_keep_their_order() {
    let folder = store_with_a_record();
    let store = Store::open(&folder).wait().unwrap();
    let log = store.log("shared").wait().unwrap();
    thread::scope(|scope| {
        for writer in 0..4 {
            let log = &log;
            scope.spawn(move || {
                let appends: Vec<_> = (0..200).map(|n| log.append(vec![writer, n])).collect();
                assert!(appends.into_iter().map(|append| append.wait().unwrap()).is_sorted());
            });
        }
    });
    let entries = entries(&store, "shared");
    for writer in 0..4 {
        let own = entries.iter().filter(|entry| entry[0] == writer);
        assert!(own.map(|entry| entry[1]).eq(0..200));
    }
}

#[test]
fn a_conditional_append_is_safe_to_retry() {
    let folder = store_with_a_record();
    let store = Store::open(&folder).wait().unwrap();
    let log = store.log("a").wait().unwrap();
    assert_eq!(log.append_at(Offset(1), "two").wait().unwrap(), Offset(1));
    let retry = log.append_at(Offset(1), "two").wait();
    assert!(matches!(retry, Err(Error::EndMismatch { actual: Offset(2), .. })), "{retry:?}");
    assert_eq!(entries(&store, "a"), ["one", "two"]);
}

#[test]
fn dropping_the_last_handle_finishes_its_commits_and_unlocks() {
    let folder = store_with_a_record();
    drop(Store::open(&folder).wait().unwrap().log("a").wait().unwrap().append("two"));
    assert_eq!(entries(&Store::open(&folder).wait().unwrap(), "a"), ["one", "two"]);
}
