//! The findings as Markdown, and their place in the page.

use std::{fs, ops::Range, path::PathBuf, thread};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use stripelog_benches::sample::Sample;

use crate::{
    chart::{self, Bar, number},
    findings::{Check, Figures, Findings, Plotted},
    settings::Settings,
};

const BEGIN: &str = "<!-- The suite writes from here. -->\n";
const END: &str = "<!-- The suite writes up to here. -->\n";
const CHARTS: &str = "charts";

pub struct Page {
    path: PathBuf,
    conditions: String,
}

impl Page {
    pub fn open(settings: &Settings) -> Result<Self> {
        let page = Self { path: settings.page.clone(), conditions: conditions(settings)? };
        page.read()?;
        Ok(page)
    }

    /// Its text, and where the figures are.
    fn read(&self) -> Result<(String, Range<usize>)> {
        let name = self.path.display();
        let text = fs::read_to_string(&self.path).with_context(|| format!("cannot read {name}"))?;
        let find = || {
            let start = text.find(BEGIN)? + BEGIN.len();
            Some(start..start + text[start..].find(END)?)
        };
        let place = find().with_context(|| format!("{name} needs the lines\n{BEGIN}{END}"))?;
        Ok((text, place))
    }

    pub fn write(&self, all: &[Findings]) -> Result<()> {
        let charts = self.path.with_file_name(CHARTS);
        fs::create_dir_all(&charts)?;
        let title = "How many times better than its target each figure is (under 1 is a miss)";
        let bars: Vec<_> = all.iter().flat_map(|it| &it.checks).filter_map(margin_bar).collect();
        chart::draw(&charts.join("targets.svg"), title, &bars, Some(1.0))?;
        let mut figures = format!(
            "\n{}\n\n{}\n![Each figure against its target]({CHARTS}/targets.svg)\n\n",
            self.conditions,
            summary(all)
        );
        for findings in all {
            if let Some(plotted) = findings.plotted {
                let (title, bars) = contender_bars(findings, plotted);
                chart::draw(&charts.join(format!("{}.svg", findings.name)), title, &bars, None)?;
            }
            figures += &(details(findings, findings.plotted.is_some()) + "\n");
        }
        let (mut text, place) = self.read()?;
        text.replace_range(place, &figures);
        Ok(fs::write(&self.path, text)?)
    }
}

fn margin(check: &Check) -> Option<f64> {
    check.target.margin(*check.measured.as_ref().ok()?)
}

fn margin_bar(check: &Check) -> Option<Bar> {
    let value = margin(check)?;
    let color = if value >= 1.0 { chart::GOOD } else { chart::BAD };
    Some(Bar { label: check.what.clone(), value, color })
}

fn contender_bars(findings: &Findings, plotted: Plotted) -> (&'static str, Vec<Bar>) {
    let (title, figure): (_, fn(&Figures) -> _) = match plotted {
        Plotted::Speed => ("MB/s of user bytes (more is better)", |it| Some(it.speed())),
        Plotted::SsdWritten => ("SSD bytes a user byte (less is better)", Figures::ssd_written),
    };
    let bar = |it: &Figures| {
        let color = if it.name.starts_with("Stripelog") { chart::GOOD } else { chart::OTHER };
        Some(Bar { label: it.name.clone(), value: figure(it)?, color })
    };
    (title, findings.figures.iter().filter_map(bar).collect())
}

fn conditions(settings: &Settings) -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model = processors.lines().find_map(|it| it.strip_prefix("model name")?.split_once(": "));
    let system = rustix::system::sysinfo();
    let dir = settings.dir.canonicalize()?;
    let mounts = fs::read_to_string("/proc/mounts")?;
    let mounts = mounts.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(1);
        fields.next().zip(fields.next()).filter(|(point, _)| dir.starts_with(point))
    });
    Ok(format!(
        "Measured on {} cores of {}, with {} of memory and Linux {}, and with every disk on one {} \
         file system. The coding kernel is {}. Medians of {} rounds, with turns of {} s.",
        thread::available_parallelism()?,
        model.map_or(std::env::consts::ARCH, |(_, model)| model),
        ByteSize(system.totalram as u64 * u64::from(system.mem_unit)),
        rustix::system::uname().release().to_string_lossy(),
        mounts.max_by_key(|(point, _)| point.len()).map_or("unknown", |(_, kind)| kind),
        stripelog_ec::kernel_name(),
        settings.rounds,
        settings.turn.as_secs_f64(),
    ))
}

/// Padded, so that it reads well in a terminal too. Columns with nothing in them are left out.
fn table<const N: usize>(head: [&str; N], rows: Vec<[String; N]>) -> String {
    let columns = (0..N).filter(|&at| rows.iter().any(|row| !row[at].is_empty()));
    let width = |at: usize| rows.iter().map(|row| row[at].len()).fold(head[at].len(), usize::max);
    let columns: Vec<_> = columns.map(|at| (at, width(at))).collect();
    let line = |cells: &[String; N]| {
        let cells = columns.iter().map(|&(at, width)| format!("| {:width$} ", cells[at]));
        cells.collect::<String>() + "|\n"
    };
    let top = [head.map(String::from), std::array::from_fn(|at| "-".repeat(width(at)))];
    if rows.is_empty() { String::new() } else { top.iter().chain(&rows).map(line).collect() }
}

pub fn summary(all: &[Findings]) -> String {
    let (mut rows, mut notes) = (Vec::new(), String::new());
    for Findings { name, checks, skipped, failure, .. } in all {
        for check in checks {
            let outcome = match (&check.measured, margin(check)) {
                (Err(why), _) => format!("skipped: {why}"),
                (_, None) => String::new(),
                (_, Some(1.0..)) => "met".to_owned(),
                (_, Some(_)) => "**missed**".to_owned(),
            };
            let measured = check.measured.as_ref().map_or(String::new(), |&it| number(it));
            rows.push([
                name.clone(),
                check.what.clone(),
                check.target.to_string(),
                measured,
                outcome,
            ]);
        }
        notes.extend(skipped.iter().map(|it| format!("- `{name}` left out {it}.\n")));
        notes.extend(failure.iter().map(|why| format!("- `{name}` **failed**: {why}\n")));
    }
    let gap = if notes.is_empty() { "" } else { "\n" };
    table(["row", "figure", "target", "measured", "outcome"], rows) + gap + &notes
}

pub fn details(findings: &Findings, has_chart: bool) -> String {
    let Findings { name, title, figures, .. } = findings;
    let row = |it: &Figures| {
        let speeds = || it.samples.iter().map(Sample::speed);
        let (slowest, fastest) = (speeds().fold(f64::MAX, f64::min), speeds().fold(0.0, f64::max));
        let cell = |figure: Option<f64>| figure.map_or(String::new(), number);
        [
            it.name.clone(),
            number(it.speed()),
            format!("{} to {}", number(slowest), number(fastest)),
            cell(it.latency()),
            cell(it.cpu()),
            cell(it.ssd_written()),
            cell(it.ssd_read()),
            cell(it.hdd_written()),
        ]
    };
    let head =
        ["", "MB/s", "range", "p50 us", "CPU s/GB", "SSD written", "SSD read", "HDD written"];
    let chart =
        if has_chart { format!("\n![{title}]({CHARTS}/{name}.svg)\n") } else { String::new() };
    format!("### `{name}`: {title}\n\n{}{chart}", table(head, figures.iter().map(row).collect()))
}
