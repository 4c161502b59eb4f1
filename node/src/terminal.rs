//! Data goes to standard output. Messages and progress go to standard error.

use std::{
    fmt::{Debug, Display},
    io::{self, ErrorKind, Write},
    sync::LazyLock,
    time::Duration,
};

use anyhow::{Result, anyhow};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use rustix::{
    fs::FileType,
    io::{Errno, retry_on_intr},
};
use serde::{Deserialize, Serialize};
use tracing::{Event, Level, Subscriber, field::Field, level_filters::LevelFilter};
use tracing_subscriber::{Layer, layer::Context, prelude::*};

pub const BYTES_BAR: &str =
    "{wide_bar} {prefix}{bytes} of {total_bytes}, {bytes_per_sec}, {eta} left";
pub const SPINNER: &str = "{spinner} {msg}";

/// It draws only on a terminal.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Nobody reads standard output any more, which ends a command without a message.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
#[error("standard output is closed")]
pub struct ClosedPipe {
    /// Whether the command had more to do than to print.
    pub is_failure: bool,
}

/// A mistake in the arguments that their parser cannot see.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{0}")]
pub struct WrongUsage(pub String);

/// Writes to standard output at once, with no copy through a line buffer.
pub fn print(data: impl AsRef<[u8]>) -> Result<()> {
    let mut data = data.as_ref();
    while !data.is_empty() {
        match retry_on_intr(|| rustix::io::write(io::stdout(), data)) {
            Ok(written) => data = &data[written..],
            Err(Errno::PIPE) => return Err(ClosedPipe { is_failure: false }.into()),
            Err(errno) if errno.kind() == ErrorKind::StorageFull => {
                return Err(anyhow!("cannot write the output: {errno}; free some space for it"));
            }
            Err(errno) => return Err(anyhow!("cannot write the output: {errno}")),
        }
    }
    Ok(())
}

pub fn is_output_a_file() -> bool {
    rustix::fs::fstat(io::stdout())
        .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file())
}

pub fn json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(json(value)?)
}

pub fn show(text: &str) {
    // With standard error gone, there is nobody left to tell.
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn say(message: impl Display) {
    BARS.suspend(|| show(&format!("{message}\n")));
}

/// The terminal's width, if progress is drawn.
pub fn columns() -> Option<u16> {
    (!BARS.is_hidden()).then(|| ::console::Term::stderr().size().1)
}

/// A bar that goes away when it is dropped.
pub fn progress_among(bars: &MultiProgress, template: &str, length: Option<u64>) -> ProgressBar {
    if bars.is_hidden() {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template(template).expect("templates are fixed");
    let bar = bars.add(length.map_or_else(ProgressBar::no_length, ProgressBar::new));
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

pub fn spinner(doing: &'static str) -> ProgressBar {
    progress_among(&BARS, SPINNER, None).with_message(doing)
}

pub fn show_engine_warnings() {
    tracing_subscriber::registry().with(Warnings.with_filter(LevelFilter::WARN)).init();
}

struct Warnings;

impl<S: Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = if *event.metadata().level() == Level::ERROR { "error" } else { "warning" };
        let mut text = format!("{level}:");
        event.record(&mut |field: &Field, value: &dyn Debug| {
            text += &match field.name() {
                "message" => format!(" {value:?}"),
                name => format!(" {name}={value:?}"),
            };
        });
        say(text);
    }
}
