//! Runs a plan: a series of processes under faults, and then the checks for when faults stop.

mod endings;
mod exhaustive;
mod life;
mod past_parity;
mod repairs;
mod shrink;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    rc::Rc,
};

use strum::VariantNames;

use crate::{
    Fault, Plan, Trace, World, fault::Scene, model::Violation, nemesis::Nemesis, plan::spread,
};
pub use exhaustive::{Exhausted, exhaust};
use life::Stage;
pub use shrink::shrink;

/// How a run went.
pub struct Report {
    /// The promise that was broken, if one was.
    pub violation: Option<String>,
    /// What happened.
    pub trace: Trace,
}

/// The names of all faults, of the situations that the simulator must reach, and of the engine's
/// rare branches.
pub fn coverage_names() -> impl Iterator<Item = &'static str> {
    let own = Fault::VARIANTS.iter().chain(Scene::VARIANTS).copied();
    own.chain(stripelog_engine::embed::marks())
}

/// Runs a plan. With `keep_lines`, the trace has the text of every event.
pub fn run(plan: &Plan, keep_lines: bool) -> Report {
    let world = World::new(plan.seed);
    world.trace().lines = keep_lines.then(Vec::new);
    let violation = catching_panics(|| play(world.clone(), plan)).err();
    let trace = std::mem::take(&mut *world.trace());
    Report { violation, trace }
}

/// A broken invariant of the engine, and a store that is stuck, are violations too.
fn catching_panics<T>(body: impl FnOnce() -> Result<T, Violation>) -> Result<T, Violation> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(format!("panic: {}", text.unwrap_or("no message")))
    })
}

fn play(world: Rc<World>, plan: &Plan) -> Result<(), Violation> {
    let stage = Stage::new(world, plan)?;
    let rng = &mut stage.shared.rng.borrow_mut().fork();
    let ending = rng.u8(..5);
    for _ in 0..plan.lives {
        let (steps, closes) = (spread(rng, 4, 100), rng.u8(..3) == 0);
        stage.live(Nemesis::draw_trigger, async move |life, opened| {
            let Some(clients) = life.begin(opened).await? else { return Ok(()) };
            life.work(&clients, steps).await?;
            if closes { life.close(&clients).await } else { Ok(()) }
        })?;
    }
    if stage.check_resumption(ending == 2)? {
        return Ok(());
    }
    match ending {
        0 => stage.check_second_loss(),
        1 => stage.check_loss_past_parity(),
        3 => stage.check_renewal(),
        _ => stage.check_for_leaks(),
    }
}
