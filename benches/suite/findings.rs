//! What a row found.

use std::fmt;

use stripelog_benches::sample::Sample;

/// One contender's turns. Its figures are their medians.
#[derive(Clone)]
pub struct Figures {
    pub name: String,
    pub samples: Vec<Sample>,
}

impl Figures {
    fn median(&self, figure: impl Fn(&Sample) -> Option<f64>) -> Option<f64> {
        let mut values = self.samples.iter().map(figure).collect::<Option<Vec<_>>>()?;
        values.sort_by(f64::total_cmp);
        Some(values.get(values.len() / 2)?.midpoint(values[(values.len() - 1) / 2]))
    }

    /// In MB/s.
    pub fn speed(&self) -> f64 {
        self.median(|it| Some(it.speed())).expect("there is at least one round")
    }

    /// In microseconds.
    pub fn latency(&self) -> Option<f64> {
        self.median(|it| Some(it.latency?.as_secs_f64() * 1e6))
    }

    /// In seconds a GB, which is nanoseconds a byte.
    pub fn cpu(&self) -> Option<f64> {
        self.median(|it| Some(it.per_byte(it.cpu?.as_nanos() as u64)))
    }

    pub fn ssd_written(&self) -> Option<f64> {
        self.median(|it| Some(it.per_byte(it.ssd?.written)))
    }

    pub fn ssd_read(&self) -> Option<f64> {
        self.median(|it| Some(it.per_byte(it.ssd?.read)))
    }

    pub fn hdd_written(&self) -> Option<f64> {
        self.median(|it| Some(it.per_byte(it.hdd?.written)))
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    Between(f64, f64),
    /// The figure is only reported.
    None,
}

impl Target {
    /// How many times better than the target `value` is. From one on, it is met.
    pub fn margin(self, value: f64) -> Option<f64> {
        match self {
            Self::AtLeast(least) => Some(value / least),
            Self::AtMost(most) => Some(most / value),
            Self::Between(least, most) => Some((value / least).min(most / value)),
            Self::None => None,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(least) => write!(f, "at least {least}"),
            Self::AtMost(most) => write!(f, "at most {most}"),
            Self::Between(least, most) => write!(f, "{least} to {most}"),
            Self::None => write!(f, "none"),
        }
    }
}

/// A figure, or why it was skipped.
pub type Measured<T = f64> = Result<T, String>;

pub struct Check {
    pub what: String,
    pub target: Target,
    pub measured: Measured,
}

/// Which figure of each contender a row's chart shows.
#[derive(Clone, Copy)]
pub enum Plotted {
    Speed,
    SsdWritten,
}

#[derive(Default)]
pub struct Findings {
    pub name: String,
    pub title: String,
    pub checks: Vec<Check>,
    pub figures: Vec<Figures>,
    /// Each contender that was left out, and why.
    pub skipped: Vec<String>,
    pub plotted: Option<Plotted>,
    pub failure: Option<String>,
}

impl Findings {
    pub fn check(&mut self, what: impl Into<String>, target: Target, measured: Measured) {
        self.checks.push(Check { what: what.into(), target, measured });
    }
}
