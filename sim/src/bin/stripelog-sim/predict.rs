//! Prints a prediction.

use std::{
    io::{self, Write},
    time::Duration,
};

use stripelog_sim::hardware::{Latency, Prediction, Scenario, predict};

const NOTES: &str = "\
All figures are simulated: the engine ran on models of disks, whose zones lie scattered as after
long use. CPU time and disk controllers are not modelled, so a real node is at best this fast.
The rebuild ran on a sample of data in short zones, and its time is scaled up to a full HDD.";

fn speed(bytes_per_second: f64) -> String {
    format!("{:.0} MB/s", bytes_per_second / 1e6)
}

fn spread(Latency { p50, p99 }: Latency) -> String {
    let millis = |time: Duration| time.as_secs_f64() * 1e3;
    format!("p50 {:.2} ms, p99 {:.2} ms", millis(p50), millis(p99))
}

pub fn run(scenario: &Scenario, out: &mut impl Write) -> io::Result<bool> {
    let Prediction { layout, writes, reads, upkeep } =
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
    let rebuild = |rate: f64| match rate > 0.0 {
        true => format!("{}, so {:.1} h", speed(rate), scenario.hdd.size.0 as f64 / rate / 3600.0),
        false => "less than a zone while the load ran; raise --volume".to_owned(),
    };
    let onto = if upkeep.is_spread {
        "rebuild of an HDD onto the others"
    } else {
        "rebuild of an HDD onto a new one"
    };
    for (name, figure) in [
        ("sustained writes", speed(writes.bytes_per_second)),
        ("commit latency under that load", spread(writes.latency)),
        ("commit latency, one in flight", spread(writes.lone_latency)),
        ("SSD bytes written per user byte", format!("{:.3}", writes.ssd_amplification)),
        ("HDD bytes written per user byte", format!("{:.3}", writes.hdd_amplification)),
        ("HDDs at work, on average", format!("{:.1} of {hdds}", writes.busy_hdds)),
        ("cold read of one record", spread(reads.cold_latency)),
        ("  with one HDD a second late", spread(reads.cold_latency_with_late_hdd)),
        ("scan by one reader", speed(reads.scan_bytes_per_second)),
        ("  under the load", speed(upkeep.loaded_scan_bytes_per_second)),
        (onto, rebuild(upkeep.rebuild_bytes_per_second)),
        ("  under the load", rebuild(upkeep.loaded_rebuild_bytes_per_second)),
        ("commit latency with the sample", spread(upkeep.usual_latency)),
        ("  during a rebuild", spread(upkeep.latency_in_rebuild)),
        ("  during a scan", spread(upkeep.latency_in_scan)),
    ] {
        writeln!(out, "  {name:<39}{figure}")?;
    }
    writeln!(out, "\n{NOTES}")?;
    Ok(true)
}
