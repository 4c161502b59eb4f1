//! SIGINT and SIGTERM close the store.

use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;

use crate::support::Store;

#[test]
fn an_interrupted_append_leaves_everything_on_the_hdds() {
    for signal in [Signal::INT, Signal::TERM] {
        let store = Store::tiny();
        let mut writer = store.writer_after("one");
        writer.signal(signal);
        let outcome = writer.finish();
        assert_eq!((outcome.status.signal(), outcome.stderr.as_str()), (Some(signal.as_raw()), ""));
        store.lose((0..6).map(|n| format!("ssd{n}")));
        assert_eq!(store.run("read s a").text(), "one\n");
    }
}
