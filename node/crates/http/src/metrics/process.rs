//! The usual metrics of a process, from `/proc`. One that cannot be read is left out.

use std::fs;

use prometheus_client::{
    metrics::{counter::ConstCounter, gauge::ConstGauge},
    registry::Registry,
};

/// Linux reports times to programs in these, whatever its own clock.
const TICKS_PER_SECOND: f64 = 100.0;

/// The first number after `label` in a file of `/proc/self`.
fn number(file: &str, label: &str) -> Option<f64> {
    let text = fs::read_to_string(format!("/proc/self/{file}")).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

fn cpu_seconds() -> Option<f64> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    // The 14th and 15th fields. The second is the program's name, which can have spaces.
    let ticks = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    Some(ticks.map(|it| it.parse::<f64>().ok()).sum::<Option<f64>>()? / TICKS_PER_SECOND)
}

pub(super) fn register(registry: &mut Registry) {
    let bytes = |label| number("status", label).map(|kib| kib * 1024.0);
    let open_files = fs::read_dir("/proc/self/fd").ok().map(|it| it.count() as f64);
    for (name, help, value) in [
        ("process_resident_memory_bytes", "Memory in use", bytes("VmRSS:")),
        ("process_peak_resident_memory_bytes", "The most memory ever in use", bytes("VmHWM:")),
        ("process_open_fds", "Open files and sockets", open_files),
        (
            "process_max_fds",
            "The limit on open files and sockets",
            number("limits", "Max open files"),
        ),
    ] {
        value.into_iter().for_each(|value| registry.register(name, help, ConstGauge::new(value)));
    }
    if let Some(seconds) = cpu_seconds() {
        registry.register("process_cpu_seconds", "Processor time used", ConstCounter::new(seconds));
    }
}
