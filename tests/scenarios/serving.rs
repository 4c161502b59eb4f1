//! How the daemon starts and stops.

use std::{
    fs::{self, Permissions},
    io::{BufRead, BufReader},
    net::{TcpListener, TcpStream},
    os::unix::{
        fs::{PermissionsExt, chown},
        net::UnixDatagram,
        process::CommandExt,
    },
    process::Command,
};

use rustix::process::Signal;

use crate::support::{HANG, Node, Process, Store, program};

#[test]
fn a_stop_is_a_success_and_leaves_everything_on_the_hdds() {
    for signal in [Signal::INT, Signal::TERM] {
        let store = Store::tiny();
        let node = store.serve();
        store.append("a", "one\n");
        let _idle = [node.kafka, node.http, node.syslog].map(|it| TcpStream::connect(it).unwrap());
        node.signal(Signal::HUP);
        node.logged("reloaded");
        node.signal(signal);
        node.expect_clean_end();
        store.lose((0..6).map(|n| format!("ssd{n}")));
        assert_eq!(store.run("read s a").text(), "one\n");
    }
}

#[test]
fn what_keeps_it_from_starting_is_named() {
    let store = Store::tiny();
    let refuses = |options: &str, code, phrases: &[&str]| {
        store.run(&format!("serve {options}")).fails(code, phrases);
    };
    refuses("absent --kafka 0 --http 0", 1, &["no store", "--create"]);
    refuses("s --kafka 127.0.0.1 --http 0", 2, &["127.0.0.1:9092"]);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    refuses(&format!("s --kafka 0 --http {taken}"), 1, &[&taken, "in use", "--http"]);
    refuses(&format!("s --kafka 0 --http 0 --syslog {taken}"), 1, &[&taken, "in use", "--syslog"]);
    refuses("s --kafka 0.0.0.0:0 --http 0", 1, &["no users", "stripelog user add"]);

    let node = store.serve();
    refuses("s --kafka 0 --http 0", 1, &["serves it already"]);
    node.stop();
    let line = format!("line {}, `serve.max_partition = 1`", store.settings().lines().count() + 1);
    store.write("s/stripelog.toml", store.settings() + "serve.max_partition = 1\n");
    refuses("s --kafka 0 --http 0", 1, &[&line, "serve.max_partitions"]);
}

#[test]
fn its_settings_apply_and_outlast_a_change_of_disks() {
    let store = Store::tiny();
    assert!(store.settings().contains("\n#serve.kafka.listen = \"127.0.0.1:9092\"\n"));
    let tables = "[serve] # mine\nmax_partitions = 2\nkafka.listen = 0\nhttp.listen = 0\n\n[serve.syslog]\nlisten = 0\n";
    store.write("s/stripelog.toml", store.settings() + tables);
    let _node = Node::start(&store, "serve s");
    store.run("topic create s a --partitions 3").fails(1, &["more than 2 partitions"]);
    store.blank("new", 12);
    store.run("disk add s --hdd new").ok();
    assert!(store.settings().ends_with(tables), "{}", store.settings());
}

#[test]
fn it_takes_over_from_a_reader_and_tells_a_service_manager() {
    let store = Store::tiny();
    store.append("a", "one\n");
    let mut follower = store.start("read s a --follow");
    follower.expect("one");

    // A socket's path must be short.
    let sockets = tempfile::tempdir().unwrap();
    let manager = UnixDatagram::bind(sockets.path().join("notify")).unwrap();
    let mut shell = Command::new("sh");
    shell.current_dir(store.path("")).env("NOTIFY_SOCKET", sockets.path().join("notify"));
    // Too few files for its disks, unless it raises the limit.
    shell
        .arg("-c")
        .arg("ulimit -Sn 14; exec \"$0\" serve s --kafka 0 --http off --log-format text");
    let mut daemon = Process::start(shell.arg(program()));
    let expect = |state: &str| {
        let mut heard = [0; 32];
        manager.set_read_timeout(Some(HANG)).unwrap();
        let bytes = manager.recv(&mut heard).unwrap();
        assert_eq!(&heard[..bytes], state.as_bytes());
    };
    expect("READY=1");
    store.append("a", "two\n");
    follower.expect("two");
    daemon.signal(Signal::TERM);
    expect("STOPPING=1");
    let outcome = daemon.finish();
    assert!(outcome.stderr.contains("INFO listening protocol=\"kafka\""), "{}", outcome.stderr);
    assert!(!outcome.stderr.contains("protocol=\"http\""), "{}", outcome.stderr);
    outcome.ok();
}

#[test]
fn roots_commands_get_on_with_the_daemon_of_another_user() {
    const NOBODY: u32 = 65534;
    // The build's own folder may be closed to other users.
    let folder = tempfile::tempdir().unwrap();
    if chown(&folder, Some(NOBODY), None).is_err() {
        return println!("skipped: it takes root");
    }
    let copy = folder.path().join("stripelog");
    // By another process, since a file that a child of ours has open for writing cannot be run.
    assert!(Command::new("cp").arg(program()).arg(&copy).status().unwrap().success());
    let start = |user, line: &str| {
        Process::start(Command::new(&copy).current_dir(&folder).uid(user).args(line.split(' ')))
    };
    start(NOBODY, "init s --ssd-size 2MiB --hdd-size 12MiB").feed(b"").ok();
    start(NOBODY, "append s a").feed(b"one\n").ok();
    let mut follower = start(0, "read s a --follow");
    follower.expect("one");
    start(NOBODY, "logs s").feed(b"").fails(1, &["root has it open"]);

    let mut daemon = start(NOBODY, "serve s --kafka off --http off");
    let mut log = BufReader::new(daemon.take_stderr()).lines();
    assert!(log.any(|line| line.unwrap().contains("\"ready\"")));
    let secret = folder.path().join("secret");
    fs::write(&secret, "two\n").unwrap();
    fs::set_permissions(&secret, Permissions::from_mode(0o600)).unwrap();
    start(NOBODY, "append s a secret").feed(b"").fails(1, &["Permission denied"]);
    start(0, "append s a secret").feed(b"").ok();
    follower.expect("two");
}

#[test]
fn shells_get_their_completions() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            Store::none().run(&format!("completions {shell}")).text().contains("allow-anonymous")
        );
    }
}
