//! Runs contenders turn by turn, so that a machine whose speed drifts treats them alike.

use std::fs::File;

use anyhow::Result;
use stripelog_benches::{interrupt, sample::Sample};

use crate::{
    findings::{Figures, Findings, Measured},
    settings::Settings,
};

/// Names a contender in its race, or says why it does not take part.
pub type Entrant = Measured<usize>;
type Turn<'a> = Box<dyn FnMut() -> Result<Sample> + 'a>;

pub struct Race<'a> {
    pub settings: &'a Settings,
    contenders: Vec<(Figures, Turn<'a>)>,
    skipped: Vec<String>,
}

impl<'a> Race<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, contenders: Vec::new(), skipped: Vec::new() }
    }

    /// Enters a contender, after a turn that does not count, which warms its files and memory.
    pub fn enter(
        &mut self,
        name: impl Into<String>,
        mut turn: impl FnMut() -> Result<Sample> + 'a,
    ) -> Result<Entrant> {
        take_turn(self.settings, &mut turn)?;
        Ok(self.enter_warm(name, turn))
    }

    pub fn enter_warm(
        &mut self,
        name: impl Into<String>,
        turn: impl FnMut() -> Result<Sample> + 'a,
    ) -> Entrant {
        self.contenders.push((Figures { name: name.into(), samples: Vec::new() }, Box::new(turn)));
        Ok(self.contenders.len() - 1)
    }

    pub fn skip(&mut self, name: &str, why: &str) -> Entrant {
        self.skipped.push(format!("{name}: {why}"));
        Err(why.to_owned())
    }

    pub fn run(mut self, findings: &mut Findings) -> Result<Results> {
        for _ in 0..self.settings.rounds.get() {
            for (figures, turn) in &mut self.contenders {
                let sample = take_turn(self.settings, turn)?;
                eprintln!("  {:>9.1} MB/s  {}", sample.speed(), figures.name);
                figures.samples.push(sample);
            }
        }
        let figures: Vec<_> = self.contenders.into_iter().map(|(figures, _)| figures).collect();
        findings.figures.extend(figures.clone());
        findings.skipped.extend(self.skipped);
        Ok(Results(figures))
    }
}

pub fn take_turn(settings: &Settings, turn: impl FnOnce() -> Result<Sample>) -> Result<Sample> {
    interrupt::check()?;
    // What the turn before left in the caches, or has yet to discard, is not this one's cost.
    rustix::fs::syncfs(File::open(&settings.dir)?)?;
    turn()
}

pub struct Results(Vec<Figures>);

impl Results {
    pub fn figure(&self, of: &Entrant, figure: fn(&Figures) -> Option<f64>) -> Measured {
        figure(&self.0[of.clone()?]).ok_or_else(|| "it cannot be counted here".to_owned())
    }

    pub fn speed(&self, of: &Entrant) -> Measured {
        self.figure(of, |it| Some(it.speed()))
    }

    pub fn ratio(
        &self,
        of: &Entrant,
        to: &Entrant,
        figure: fn(&Figures) -> Option<f64>,
    ) -> Measured {
        Ok(self.figure(of, figure)? / self.figure(to, figure)?)
    }

    /// How many times faster `of` is than the fastest of `rivals`, who must all have taken part.
    pub fn lead<'e>(
        &self,
        of: &Entrant,
        rivals: impl IntoIterator<Item = &'e Entrant>,
    ) -> Measured {
        let faster = |best: f64, rival| self.speed(rival).map(|speed| best.max(speed));
        Ok(self.speed(of)? / rivals.into_iter().try_fold(0.0, faster)?)
    }
}
