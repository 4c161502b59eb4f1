//! A disk that cannot be opened for want of file descriptors is not a lost disk.

use std::process::Command;

use crate::support::{Process, Store, program};

#[test]
fn running_out_while_opening_frees_and_rewrites_nothing() {
    let store = Store::tiny();
    // Killed, so that there is a WAL to recover.
    drop(store.writer_after("one"));
    let before = store.snapshot();
    for limit in 6..100 {
        let mut shell = Command::new("sh");
        shell.current_dir(store.path("")).arg("-c");
        shell.arg(format!("ulimit -n {limit}; exec \"$0\" read s a")).arg(program());
        let read = Process::start(&mut shell).feed(b"");
        if read.status.success() {
            assert!(limit > 12, "it opened twelve disks within {limit} files");
            assert_eq!(read.text(), "one\n");
            return assert_eq!(store.status()["health"], "ok");
        }
        read.fails(1, &["Too many open files", "raise the limit"]);
        assert_eq!(store.snapshot(), before, "with {limit} files");
    }
    panic!("no limit was enough");
}
