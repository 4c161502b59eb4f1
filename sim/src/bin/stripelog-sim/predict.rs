//! Prints a prediction.

use std::{
    io::{self, Write},
    time::Duration,
};

use stripelog_sim::hardware::{Latency, Prediction, Scenario, predict};

const NOTES: &str = "\
All figures are simulated: the engine ran on models of disks, whose zones lie scattered as after
long use. CPU time and disk controllers are not modelled, so a real node is at best this fast.
The engine took no part in the rebuild figures. They scale up a sample of a rebuild's IO (for each
band, read k zones and write one) on the same models, with no other load.";

fn speed(bytes_per_second: f64) -> String {
    format!("{:.0} MB/s", bytes_per_second / 1e6)
}

fn spread(Latency { p50, p99 }: Latency) -> String {
    let millis = |time: Duration| time.as_secs_f64() * 1e3;
    format!("p50 {:.2} ms, p99 {:.2} ms", millis(p50), millis(p99))
}

fn hours(time: Duration) -> String {
    format!("{:.1} h", time.as_secs_f64() / 3600.0)
}

pub fn run(scenario: &Scenario, out: &mut impl Write) -> io::Result<bool> {
    let Prediction { layout, writes, reads, rebuild } =
        predict(scenario).map_err(io::Error::other)?;
    let Scenario { ssds, hdds, memory, record, in_flight, logs, .. } = scenario;
    let (wal_code, data_code) = (layout.wal_code, layout.data_code);
    let hdd_size = scenario.hdd.size.display().si();
    writeln!(
        out,
        "Simulated node: {ssds} SSDs ({wal_code}), {hdds} HDDs of {hdd_size} ({data_code}), \
         {memory} of memory"
    )?;
    writeln!(out, "Simulated load: records of {record} to {logs} logs, {in_flight} in flight\n")?;
    let no_spare = || "impossible, since every band lies on all the HDDs".to_owned();
    for (name, figure) in [
        ("sustained writes", speed(writes.bytes_per_second)),
        ("commit latency under that load", spread(writes.latency)),
        ("commit latency, one in flight", spread(writes.lone_latency)),
        ("SSD bytes written per user byte", format!("{:.3}", writes.ssd_amplification)),
        ("HDD bytes written per user byte", format!("{:.3}", writes.hdd_amplification)),
        ("HDDs at work, on average", format!("{:.1} of {hdds}", writes.busy_hdds)),
        ("cold read of one record", spread(reads.cold_latency)),
        ("scan by one reader", speed(reads.scan_bytes_per_second)),
        ("rebuild of a full HDD onto the others", rebuild.spread.map_or_else(no_spare, hours)),
        ("rebuild of a full HDD onto a new one", hours(rebuild.onto_replacement)),
    ] {
        writeln!(out, "  {name:<39}{figure}")?;
    }
    writeln!(out, "\n{NOTES}")?;
    Ok(true)
}
