//! Measures Stripelog against its targets, and writes the figures into `docs/performance.md`.

// Each module uses only those above it.
mod findings;
mod settings;

mod race;

mod chart;
mod page;

mod rows;

use std::{process::ExitCode, time::Instant};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use stripelog_benches::{interrupt, program};
use tempfile::TempDir;

use crate::{rows::Row, settings::Settings};

/// Measures Stripelog against its targets, and writes the figures into docs/performance.md
#[derive(Parser)]
struct Arguments {
    /// Run only these rows, and print their figures without writing any file
    #[arg(long, value_name = "ROW", value_delimiter = ',')]
    only: Vec<Row>,
    #[command(flatten)]
    settings: Settings,
}

fn main() -> Result<ExitCode> {
    if let Some(code) = program::take_over() {
        return Ok(code);
    }
    let Arguments { only, mut settings } = Arguments::parse();
    interrupt::catch()?;
    let scratch = TempDir::with_prefix_in("suite", &settings.dir)
        .with_context(|| format!("cannot use {}; choose another --dir", settings.dir.display()))?;
    settings.dir = scratch.path().to_owned();
    // Before the minutes that measuring takes.
    let page = only.is_empty().then(|| page::Page::open(&settings)).transpose()?;

    let mut all = Vec::new();
    for row in Row::value_variants().iter().filter(|row| only.is_empty() || only.contains(row)) {
        let (start, mut findings) = (Instant::now(), row.blank_findings());
        eprintln!("{}", findings.name);
        let outcome = row.run(&settings, &mut findings);
        interrupt::check()?;
        findings.failure = outcome.err().map(|error| format!("{error:#}"));
        eprintln!("  took {:.0} s", start.elapsed().as_secs_f64());
        println!("{}", page::details(&findings, false));
        all.push(findings);
    }
    println!("{}", page::summary(&all));
    page.map(|page| page.write(&all)).transpose()?;
    ensure!(all.iter().all(|it| it.failure.is_none()), "some rows failed");
    Ok(ExitCode::SUCCESS)
}
