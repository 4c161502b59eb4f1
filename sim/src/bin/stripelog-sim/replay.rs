//! Looks closely at one seed.

use std::io::{self, Write};

use stripelog_sim::{Fault, Plan, Work};
use strum::IntoEnumIterator;

#[derive(clap::Args)]
pub struct Replay {
    /// The seed
    seed: u64,
    /// Start this many processes, instead of the number that the seed draws
    #[arg(long)]
    lives: Option<u32>,
    /// Leave out these faults and kinds of work, such as fault.bit_rot,work.trim
    #[arg(long, value_delimiter = ',', value_parser = ingredients(), hide_possible_values = true)]
    without: Vec<String>,
    /// Leave out the operations of disks
    #[arg(long)]
    no_io: bool,
}

fn ingredients() -> Vec<&'static str> {
    Fault::iter().map(Into::into).chain(Work::iter().map(Into::into)).collect()
}

impl Replay {
    pub fn run(self, out: &mut impl Write) -> io::Result<bool> {
        let mut plan = Plan::draw(self.seed);
        plan.lives = self.lives.unwrap_or(plan.lives);
        self.without.iter().for_each(|name| plan.leave_out(name));
        writeln!(out, "{plan:?}\n")?;
        let report = stripelog_sim::run(&plan, true);
        for (is_io, line) in report.trace.lines.iter().flatten() {
            if !(self.no_io && *is_io) {
                writeln!(out, "{line}")?;
            }
        }
        writeln!(out, "\ntrace hash {:016x}", report.trace.hash())?;
        match &report.violation {
            Some(violation) => writeln!(out, "seed {} FAILED: {violation}", self.seed)?,
            None => writeln!(out, "seed {} passed", self.seed)?,
        }
        Ok(report.violation.is_none())
    }
}

pub fn shrink(seed: u64, out: &mut impl Write) -> io::Result<bool> {
    let drawn = Plan::draw(seed);
    if stripelog_sim::run(&drawn, false).violation.is_none() {
        writeln!(out, "seed {seed} passes, so there is nothing to shrink")?;
        return Ok(true);
    }
    let plan = stripelog_sim::shrink(drawn.clone());
    let kept = plan.ingredients();
    let mut without = drawn.ingredients();
    without.retain(|name| !kept.contains(name));
    let without = if without.is_empty() {
        String::new()
    } else {
        format!(" --without {}", without.join(","))
    };
    writeln!(
        out,
        "seed {seed} still fails in {} of {} lives, with {}",
        plan.lives,
        drawn.lives,
        kept.join(", ")
    )?;
    writeln!(out, "{}", stripelog_sim::run(&plan, false).violation.unwrap_or_default())?;
    writeln!(out, "next: stripelog-sim replay {seed} --lives {}{without}", plan.lives)?;
    Ok(false)
}
