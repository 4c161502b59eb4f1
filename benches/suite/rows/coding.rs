//! Parity and checksums on one core, against ISA-L.

use std::cell::RefCell;

use anyhow::Result;
use stripelog_benches::{coding::seal, isal::Isal, sample::Sample};
use stripelog_disk::BufferPool;
use stripelog_ec::{Grid, block::BLOCK_BYTES};

use crate::{
    findings::{Findings, Target},
    race::Race,
    settings::Settings,
};

/// Far more than any processor's cache.
const MEMORY_BYTES: usize = 1 << 30;
const SHARD_BYTES: usize = 64 << 10;

pub fn coding(settings: &Settings, findings: &mut Findings) -> Result<()> {
    let grid = Grid { code: "4+2".parse()?, rows: SHARD_BYTES / BLOCK_BYTES };
    let memory = RefCell::new(BufferPool::new(0).take(MEMORY_BYTES));
    fastrand::fill(&mut memory.borrow_mut());
    let sweep = &|seal: &dyn Fn(&mut [u8])| {
        Sample::of_repeated(settings.turn / 2, || {
            let mut memory = memory.borrow_mut();
            let stripes = memory.chunks_exact_mut(grid.bytes()).map(seal).count();
            Ok((stripes * grid.code.data() * SHARD_BYTES) as u64)
        })
    };
    let isal = Isal::load(&settings.isal, grid);

    let mut race = Race::new(settings);
    let ours = race.enter_warm("Stripelog 4+2", || sweep(&|stripe| seal(grid, stripe)));
    let theirs = match &isal {
        Ok(isal) => Vec::from([("a row", 1), ("a stripe", grid.rows)].map(|(step, rows)| {
            let turn = move || sweep(&|stripe| isal.seal(stripe, rows));
            race.enter_warm(format!("ISA-L, {step} at a time"), turn)
        })),
        Err(error) => vec![race.skip("ISA-L", &format!("no ISA-L ({error})"))],
    };
    let lead = race.run(findings)?.lead(&ours, &theirs);
    findings.check("encode and checksum: speed over ISA-L's", Target::AtLeast(1.3), lead);
    Ok(())
}
