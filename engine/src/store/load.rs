//! Finds the root and reads the checkpoint. It changes nothing on the disks.

use std::{collections::BTreeSet, rc::Rc};

use stripelog_disk::{DiskId, Tier};
use stripelog_ec::CODEC;
use stripelog_wal::{Ending, Survey};

use super::Machine;
use crate::{
    Error, Options, Result,
    band::Bands,
    catalog::Catalog,
    checkpoint,
    format::WalRecord,
    members::{Members, Roots, elect, gather},
    space::{Space, Table},
};

pub(super) fn cannot_open(cause: impl ToString) -> Error {
    Error::CannotOpen(cause.to_string())
}

pub(crate) struct Loaded {
    pub bands: Bands,
    pub catalog: Catalog,
    pub roots: Roots,
    /// The HDDs that showed all that they know.
    pub voters: BTreeSet<DiskId>,
}

pub(crate) async fn load(machine: Machine, options: &Options) -> Result<Loaded> {
    options.validate()?;
    let gathered = gather(machine.host, machine.disks, machine.expected, options).await?;
    let context = gathered.context;
    let Some(election) = elect(&context, &gathered.present).await? else {
        let strangers = gathered.strangers.iter();
        let reasons: String =
            strangers.map(|disk| format!("; {}: {}", disk.name, disk.reason)).collect();
        return Err(cannot_open(format!("none of its HDDs can be read; reconnect them{reasons}")));
    };
    let root = election.roots.latest();
    if root.codec != CODEC {
        return Err(cannot_open(format!("it uses codec {}; upgrade Stripelog", root.codec)));
    }
    context.count(Tier::Ssd, root.ssd_traffic);
    context.count(Tier::Hdd, root.hdd_traffic);
    let members = Rc::new(Members::new(context, &election, &gathered.present, gathered.strangers)?);
    let bands = Bands::new(members.clone(), Space::new(Table::new(members, root)?), options);
    let catalog = checkpoint::restore(&bands, root).await?;
    Ok(Loaded { bands, catalog, roots: election.roots, voters: election.voters })
}

/// Finds the end of the WAL, and says why commits after that may be missing, if they may.
pub(super) async fn survey(
    members: &Members,
    record: &WalRecord,
) -> Result<(Survey, Option<String>)> {
    let (stream, start) = members.stream_of(record)?;
    let rings = stream.rings.iter().filter_map(|ring| members.seat(ring.disk));
    let troubles: String =
        rings.filter_map(|seat| Some(format!("; {}", seat.trouble()?))).collect();
    let parity = stream.code.parity();
    let survey = Survey::take(members.context.clone(), stream, &start, record.sealed_at).await;
    let cause = match survey.ending {
        Ending::Whole => return Ok((survey, None)),
        Ending::Damaged => format!("the WAL can lose {parity} shards of a frame and has lost more"),
        Ending::RingsMissing => format!("the WAL can lose {parity} disks and has lost more"),
    };
    Ok((
        survey,
        Some(format!("{cause}, so later writes may be gone; reconnect its disks{troubles}")),
    ))
}
