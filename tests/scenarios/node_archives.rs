//! What becomes of the node's own keys and blobs in an export, an import and a deletion.

use std::io::{BufRead, Write};

use stripelog_engine::Wait;

use crate::support::{MIB, Store, assert_same, lines, with_store};

const OFFSET: &str = "stripelog/topic/a/1/offset/group";
const SETTINGS: &str = "stripelog/topic/a/settings";
const USER: &str = "stripelog/user/ann";

fn names(store: &Store) -> Vec<String> {
    with_store(store.path("s"), |store| {
        let keys = store.keys("").wait().unwrap().into_iter();
        let blobs = store.blobs("").wait().unwrap().into_iter().map(|blob| blob.name);
        keys.map(|(key, _)| key.escape_ascii().to_string()).chain(blobs).collect()
    })
}

fn with_a_little_of_everything() -> Store {
    let store = Store::tiny();
    store.run("topic create s a --partitions 2 --compress on").ok();
    store.start("user add s ann read").feed(b"secret").ok();
    with_store(store.path("s"), |store| {
        let commit = store.commit().put_key(OFFSET, "").put_key("mine", "");
        let commit = commit.put_key("stripelog/topic/a/0/derived", "");
        commit.put_blob("stripelog/topic/a/derived", "").wait().unwrap();
    });
    store
}

#[test]
fn what_people_chose_travels_and_never_replaces_the_stores_own() {
    let (source, target) = (with_a_little_of_everything(), Store::tiny());
    let import = |line: &str| target.start("import s").feed(&source.run(line).ok());
    import("export s a/0").ok();
    assert_eq!(names(&target), [SETTINGS]);

    target.run("topic set s a --compress off").ok();
    let node = target.serve();
    let outcome = import("export s");
    for phrase in ["differs from the archive in 1 of them", "added 1 user"] {
        assert!(outcome.stderr.contains(phrase), "{}", outcome.stderr);
    }
    outcome.ok();
    let topic = &target.run("topic list s --json").json()[0];
    assert!(topic["partitions"] == 2 && topic["compress"] == false, "{topic}");
    assert_eq!(target.run("user list s --json").json()[0]["rights"][0], "read");
    node.stop();
    assert_eq!(names(&target), ["mine", OFFSET, SETTINGS, USER]);
}

#[test]
fn belongings_go_with_their_log_even_after_a_crash_in_between() {
    let store = with_a_little_of_everything();
    store.run("delete s a/1").ok();
    assert!(names(&store).len() == 5 && !names(&store).contains(&OFFSET.to_owned()));
    with_store(store.path("s"), |store| store.open_log("a/0").wait()?.delete().wait()).unwrap();
    store.append("a", "anew\n");
    assert_eq!(names(&store), ["mine", USER]);
}

#[test]
fn an_export_outlasts_the_deletion_of_a_log() {
    let (source, target) = (Store::new(), Store::new());
    source.append("a", lines(1, 3 * MIB));
    ["b", "c"].into_iter().for_each(|log| source.append(log, "one\n"));
    let _node = source.serve();
    let mut export = source.start("export s");
    // It has noted the logs, and cannot pass the first until its pipe is read.
    export.stdout.as_mut().unwrap().fill_buf().unwrap();
    source.run("delete s b").ok();
    let export = export.finish();
    assert!(export.stderr.contains("\"b/0\" was deleted meanwhile"), "{}", export.stderr);
    target.start("import s").feed(&export.ok()).ok();
    assert_eq!(target.run("read s c").text(), "one\n");
}

#[test]
fn clients_wait_for_a_topic_that_is_being_imported() {
    let (source, target, text) = (Store::new(), Store::new(), lines(1, 3 * MIB));
    source.append("a", &text);
    let (archive, node) = (source.run("export s").ok(), target.serve());
    let mut import = target.start("import s");
    // More than the pipe holds, so it is past the heads.
    import.stdin.as_mut().unwrap().write_all(&archive[..2 * MIB]).unwrap();
    target.append("other", "which refreshes the topics\n");
    node.post("/api/topics/a/records", &[], "early\n").refused(503, "being imported");
    target.start("append s a").feed(b"early\n").fails(1, &["being imported"]);
    import.feed(&archive[2 * MIB..]).ok();
    node.post("/api/topics/a/records", &[], "late\n").ok();
    assert_same(&target.run("read s a").ok(), &[&text[..], b"late\n"].concat());
}
