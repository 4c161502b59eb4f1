//! Opening: finds the root, loads the checkpoint, replays the WAL, and starts a new epoch.
//!
//! It can be interrupted at any point. Until its last root is published, it writes only roots with
//! the same content, and space that the checkpoint and the surviving frames leave free.

use std::{cell::RefCell, pin::pin, rc::Rc};

use bytesize::ByteSize;
use futures_util::TryStreamExt;
use stripelog_wal::Survey;

use super::{
    Condition, Machine, Parts,
    load::{Loaded, cannot_open, load, survey},
};
use crate::{
    Options, Result,
    checkpoint::Checkpointer,
    commit::Committer,
    format::{Root, placed_in},
    mark::Mark,
    read::Reads,
    space::Pin,
    upkeep::{Site, Upkeep},
};

pub(super) async fn open(machine: Machine, options: Options) -> Result<(Parts, Checkpointer)> {
    let bay = machine.bay.clone();
    let Loaded { bands, catalog, roots, voters } = load(machine, &options).await?;
    let (bands, catalog, root) =
        (Rc::new(bands), Rc::new(RefCell::new(catalog)), roots.latest().clone());
    let site = Site {
        reads: Rc::new(Reads::new(bands.clone(), catalog.clone(), &options)),
        committer: Rc::new(RefCell::new(Committer::new(bands.clone(), catalog.clone(), &options))),
        agenda: Rc::default(),
        bands: bands.clone(),
        catalog: catalog.clone(),
        options: options.clone(),
    };
    let reads = site.reads.clone();
    let mut checkpointer = Checkpointer::new(
        bands.clone(),
        reads.clone(),
        catalog.clone(),
        site.agenda.clone(),
        options,
        roots,
    );
    let trust = bands.members.can_trust(&voters);
    let mut condition = Condition { untrusted: trust.clone().err(), ..Condition::default() };
    if let Err(cause) = trust.and_then(|()| bands.members.quorum()) {
        bands.members.context.mark(Mark::OpenedWithoutQuorum);
        condition.read_only = Some(cause);
    }
    recover(&site, &mut condition, &mut checkpointer, &root).await?;
    if let Some(cause) = &condition.read_only {
        tracing::warn!(
            "the store is open for reading only, and its latest writes are provisional: {cause}"
        );
        site.committer.borrow_mut().refuse(cause.clone());
    }
    let (upkeep, disk_changes) = (Upkeep::new(site.clone()), RefCell::default());
    Ok((Parts { site, bands, catalog, reads, upkeep, condition, bay, disk_changes }, checkpointer))
}

async fn recover(
    site: &Site,
    condition: &mut Condition,
    checkpointer: &mut Checkpointer,
    root: &Root,
) -> Result<()> {
    let members = &site.bands.members;
    let mut recovery = Recovery { end_frame: None, is_sealed: false };
    if let Some(record) = &root.wal {
        let (survey, loss) = survey(members, record).await?;
        if let Some(cause) = &loss {
            members.context.mark(Mark::OpenedWithLostWal);
            condition.read_only.get_or_insert(cause.clone());
        }
        (condition.lost_tail, recovery.end_frame) = (loss, Some(survey.end_frame));
        replay(site, condition, checkpointer, &survey, &mut recovery).await?;
    }
    if site.catalog.borrow_mut().delete_staged() {
        members.context.mark(Mark::StagedBlobDropped);
    }
    if root.must_skip && condition.read_only.is_some() {
        condition.lost_tail.get_or_insert("a salvage has given up the latest writes".to_owned());
    } else if root.must_skip {
        members.context.mark(Mark::OffsetsSkipped);
        site.catalog.borrow_mut().skip_lost_offsets();
    }
    if condition.read_only.is_none() {
        let begin = async |checkpointer: &mut Checkpointer| {
            if checkpointer.has_work() {
                recovery.seal(checkpointer).await?;
            }
            checkpointer.begin_stream().await
        };
        match checkpointer.persist(begin).await {
            Ok((stream, start)) => site.committer.borrow_mut().resume(stream, start),
            Err(error) => condition.read_only = Some(error.into_cause()),
        }
    }
    Ok(())
}

struct Recovery {
    end_frame: Option<u64>,
    is_sealed: bool,
}

impl Recovery {
    /// Must come before the first write to a band.
    async fn seal(&mut self, checkpointer: &mut Checkpointer) -> Result<()> {
        if !self.is_sealed {
            checkpointer.seal(self.end_frame).await?;
            self.is_sealed = true;
        }
        Ok(())
    }
}

/// Enters and pins the bands that bypass records name, before anything else can be put there.
async fn claim_bands(site: &Site, survey: &Survey) -> Result<Vec<Pin>> {
    let mut pins = Vec::new();
    let mut frames = pin!(survey.frames().map_err(cannot_open));
    while let Some((frame, _)) = frames.try_next().await? {
        for placed in placed_in(frame)? {
            site.bands.members.context.mark(Mark::ReplayedBypass);
            for band in placed.bands {
                pins.push(site.bands.space.claim(band)?);
            }
        }
    }
    Ok(pins)
}

async fn replay(
    site: &Site,
    condition: &Condition,
    checkpointer: &mut Checkpointer,
    survey: &Survey,
    recovery: &mut Recovery,
) -> Result<()> {
    let pins = claim_bands(site, survey).await?;
    let mut frames = pin!(survey.frames().map_err(cannot_open));
    while let Some((frame, memory_bytes)) = frames.try_next().await? {
        let in_memory = site.catalog.borrow().load().memory_bytes;
        if let Some(cause) = &condition.read_only {
            if in_memory > 2 * site.options.buffer_bytes() {
                let budget = ByteSize(site.options.memory_bytes as u64);
                return Err(cannot_open(format!(
                    "its WAL does not fit a memory budget of {budget} and cannot be flushed, since \
                     {cause}; or raise the budget to read it"
                )));
            }
        } else if in_memory > 0 && in_memory + memory_bytes > site.options.buffer_bytes() {
            site.bands.members.context.mark(Mark::FlushedDuringReplay);
            let spill = async |checkpointer: &mut Checkpointer| {
                recovery.seal(checkpointer).await?;
                checkpointer.spill().await
            };
            checkpointer.persist(spill).await.map_err(|error| cannot_open(error.into_cause()))?;
        }
        site.catalog.borrow_mut().apply_frame(frame, memory_bytes)?;
    }
    checkpointer.adopt(pins);
    Ok(())
}
