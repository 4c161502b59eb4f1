//! Processes with fewer rights than usual. Each test runs in a process of its own.

use std::{
    env,
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use rustix::{
    process::{Resource, Rlimit, setrlimit},
    thread::{CapabilitySet, CapabilitySets, set_capabilities},
};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use stripelog_disk::real::{Backend, DiskFile, OpenError, Runtime};
use tracing::{Event, Level, Metadata, Subscriber, field::Field, span};

use crate::support::*;

on_both_back_ends!(locked_memory_limited_to_64_kib_works, the_environment_overrides_only_auto);

/// Runs the calling test again in a child with `STRIPELOG_IO` set, and there runs `body`.
fn in_child(stripelog_io: &str, body: impl FnOnce()) {
    const IS_CHILD: &str = "STRIPELOG_TEST_CHILD";
    if env::var_os(IS_CHILD).is_some() {
        return body();
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", thread::current().name().unwrap()]);
    let output = child.env(IS_CHILD, "1").env("STRIPELOG_IO", stripelog_io).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains(" 1 passed"), "{report}");
}

fn refuse_with_eperm(system_call: i64) {
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let (rules, machine) = ([(system_call, vec![])].into(), env::consts::ARCH.try_into().unwrap());
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, machine).unwrap();
    seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
}

/// Root is exempt from limits and permissions until it gives these up.
fn drop_capabilities() {
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
        .unwrap();
}

fn limit(resource: Resource, most: u64) {
    setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) }).unwrap();
}

#[derive(Default)]
struct Warnings(Mutex<Vec<String>>);

impl Subscriber for Warnings {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() == Level::WARN
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut |_: &Field, text: &dyn std::fmt::Debug| {
            self.0.lock().unwrap().push(format!("{text:?}"));
        });
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

fn falls_back_and_says_so_once(refused_call: i64) {
    let warnings = Arc::new(Warnings::default());
    tracing::subscriber::set_global_default(warnings.clone()).unwrap();
    refuse_with_eperm(refused_call);
    let (_folder, path) = blank_file(DISK_BYTES);
    for _ in 0..2 {
        let (runtime, disk) = attach(Backend::Auto, &path);
        assert_eq!(runtime.backend(), Backend::Threads);
        check_round_trip(&runtime, &*disk);
    }
    let warnings = warnings.0.lock().unwrap();
    assert!(matches!(&warnings[..], [only] if only.contains("using threads")), "{warnings:?}");
}

#[test]
fn io_uring_refused_with_eperm_falls_back_and_says_so_once() {
    in_child("", || falls_back_and_says_so_once(libc::SYS_io_uring_setup));
}

#[test]
fn io_uring_that_can_be_set_up_but_not_used_falls_back_too() {
    in_child("auto", || falls_back_and_says_so_once(libc::SYS_io_uring_enter));
}

#[test]
fn io_uring_that_was_asked_for_by_name_does_not_fall_back() {
    in_child("io_uring", || {
        refuse_with_eperm(libc::SYS_io_uring_setup);
        let error = Runtime::new(Backend::Auto).err().unwrap();
        assert!(error.to_string().contains("set STRIPELOG_IO=threads"), "{error}");
    });
}

fn the_environment_overrides_only_auto(backend: Backend) {
    in_child(&backend.to_string(), || {
        assert_eq!(Runtime::new(Backend::Auto).unwrap().backend(), backend);
        assert_eq!(Runtime::new(Backend::Threads).unwrap().backend(), Backend::Threads);
    });
}

#[test]
fn a_misspelt_back_end_is_refused() {
    in_child("uring", || {
        let error = Runtime::new(Backend::Auto).err().unwrap().to_string();
        assert!(error.starts_with("STRIPELOG_IO: \"uring\" is not an IO back end"), "{error}");
    });
}

fn locked_memory_limited_to_64_kib_works(backend: Backend) {
    in_child(&backend.to_string(), || {
        drop_capabilities();
        limit(Resource::Memlock, 64 << 10);
        let (_folder, path) = blank_file(DISK_BYTES);
        // The kernel counts all the rings of a user together, those of other tests too. So only
        // `Auto` is sure to work, and the ring itself is tried until those are out of the way.
        let tries = (0..600).map(|_| Runtime::new(backend));
        let pause = |_: &_| thread::sleep(std::time::Duration::from_millis(50));
        let runtime = tries.filter_map(|tried| tried.inspect_err(pause).ok()).next().unwrap();
        check_round_trip(&runtime, &*runtime.attach(DiskFile::open(path).unwrap()));
    });
}

#[test]
fn no_locked_memory_at_all_works() {
    in_child("", || {
        drop_capabilities();
        limit(Resource::Memlock, 0);
        let (_folder, path) = blank_file(DISK_BYTES);
        let (runtime, disk) = attach(Backend::Auto, &path);
        check_round_trip(&runtime, &*disk);
    });
}

#[test]
fn a_lack_of_rights_or_descriptors_does_not_make_a_disk_absent() {
    in_child("", || {
        drop_capabilities();
        let (_folder, path) = blank_file(DISK_BYTES);
        let advice = || match DiskFile::open(&path) {
            Err(OpenError::Other { advice, .. }) => advice,
            other => panic!("{other:?}"),
        };
        rustix::fs::chmod(&path, rustix::fs::Mode::RUSR).unwrap();
        assert!(advice().contains("write access"));

        limit(Resource::Nofile, 32);
        let _all_descriptors: Vec<_> =
            (0..).map_while(|_| std::fs::File::open(&path).ok()).collect();
        assert!(advice().contains("ulimit -n"));
    });
}
