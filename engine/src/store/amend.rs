//! Changes a store that cannot be written, by imposing a root on the HDDs that are there.

use super::{
    Machine,
    load::{Loaded, load, survey},
};
use crate::{Error, Options, Result, members::DiskChange};

/// What can be done to a store that opens only for reading.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Amendment {
    /// **Gives up for good** the end of the WAL if that is lost, and the missing HDDs if they are
    /// more than the parity. If commits may have been lost, each log then skips at least 10^12
    /// offsets, so that none is used twice.
    Salvage,
    /// Changes its disks. No more HDDs may be missing than the parity.
    Disks(DiskChange),
}

/// Amends a store that is not open. Open it afterwards to carry the amendment out.
pub async fn amend(machine: Machine, options: Options, amendment: Amendment) -> Result<()> {
    let bay = machine.bay.clone();
    let Loaded { bands, mut roots, voters, .. } = load(machine, &options).await?;
    let (members, mut root) = (&bands.members, roots.latest().clone());
    let trust = members.can_trust(&voters);
    match amendment {
        Amendment::Salvage => {
            if let Some(wal) = &mut root.wal {
                let (survey, loss) = survey(members, wal).await?;
                wal.sealed_at = Some(survey.end_frame);
                root.must_skip |= loss.is_some();
            }
            if trust.is_err() {
                root.must_skip = true;
                members.abandon_absent();
            }
        }
        Amendment::Disks(change) => {
            trust.map_err(|cause| {
                Error::DiskChange(format!("{cause}; failing that, salvage the store first"))
            })?;
            if let Some(newcomer) = members.consider(&change, &*bay)? {
                // Its number must be taken before a label bears it.
                roots.impose(members, root).await?;
                members.admit(newcomer.record, members.prepare(&newcomer, &roots, &options).await?);
                root = roots.latest().clone();
            }
            change.leaver().inspect(|&old| members.send_away(old));
        }
    }
    roots.impose(members, root).await
}
