//! Makes a failing plan simpler.

use super::run;
use crate::Plan;

/// The simplest plan found that still fails: fewer lives, faults and kinds of work.
pub fn shrink(mut plan: Plan) -> Plan {
    let fails = |plan: &Plan| run(plan, false).violation.is_some();
    loop {
        let shorter = (0..plan.lives).map(|lives| Plan { lives, ..plan.clone() });
        let plainer = plan.ingredients().into_iter().map(|name| {
            let mut plainer = plan.clone();
            plainer.leave_out(name);
            plainer
        });
        let Some(simpler) = shorter.chain(plainer).find(fails) else { return plan };
        plan = simpler;
    }
}
