//! Opening: finds the root, loads the checkpoint, replays the WAL, and starts a new epoch.
//!
//! It can be interrupted at any point. Until its last root is published, it writes only roots with
//! the same content, and space that the checkpoint and the surviving frames leave free.

use std::{cell::RefCell, pin::pin, rc::Rc};

use bytesize::ByteSize;
use futures_util::TryStreamExt;
use stripelog_disk::{Disk, Host, StoreId, Tier};
use stripelog_ec::CODEC;
use stripelog_wal::{Ending, Survey};

use super::{Condition, Parts};
use crate::{
    Error, Options, Result,
    band::Bands,
    checkpoint::{self, Checkpointer},
    commit::Committer,
    format::{WalRecord, placed_in},
    mark::Mark,
    members::{Election, Members, elect, gather},
    read::Reads,
    space::{Pin, Space, Table},
};

fn cannot_open(cause: impl ToString) -> Error {
    Error::CannotOpen(cause.to_string())
}

pub(super) async fn open(
    host: Rc<dyn Host>,
    disks: Vec<Rc<dyn Disk>>,
    expected: Option<StoreId>,
    options: Options,
) -> Result<(Parts, Checkpointer)> {
    options.validate()?;
    let gathered = gather(host, disks, expected, &options).await?;
    let context = gathered.context;
    let Some(Election { roots, voters }) = elect(&context, &gathered.present).await? else {
        let strangers = gathered.strangers.iter();
        let reasons: String =
            strangers.map(|disk| format!("; {}: {}", disk.name, disk.reason)).collect();
        return Err(cannot_open(format!("none of its HDDs can be read; reconnect them{reasons}")));
    };
    let root = roots.latest().clone();
    if root.codec != CODEC {
        return Err(cannot_open(format!("it uses codec {}; upgrade Stripelog", root.codec)));
    }
    context.count(Tier::Ssd, root.ssd_traffic);
    context.count(Tier::Hdd, root.hdd_traffic);
    let members = Rc::new(Members::new(context, root.geometry()?, &root.disks, &gathered.present));
    let quorum = members.can_trust(&voters).and_then(|()| members.quorum());
    let space = Space::new(Table::new(members.clone(), &root)?);
    let bands = Rc::new(Bands::new(members, space, &options));
    let catalog = Rc::new(RefCell::new(checkpoint::restore(&bands, &root).await?));
    let reads = Rc::new(Reads::new(bands.clone(), catalog.clone(), &options));
    let mut checkpointer =
        Checkpointer::new(bands.clone(), reads.clone(), catalog.clone(), options.clone(), roots);
    let mut parts = Parts {
        committer: RefCell::new(Committer::new(bands.clone(), catalog.clone(), &options)),
        bands,
        catalog,
        reads,
        options,
        strangers: gathered.strangers,
        condition: Condition::default(),
        flushers: RefCell::default(),
    };
    if let Err(cause) = quorum {
        parts.bands.members.context.mark(Mark::OpenedWithoutQuorum);
        parts.condition.read_only = Some(cause);
    }
    recover(&mut parts, &mut checkpointer, root.wal.as_ref()).await?;
    if let Some(cause) = &parts.condition.read_only {
        tracing::warn!(
            "the store is open for reading only, and its latest writes are provisional: {cause}"
        );
        parts.committer.borrow_mut().refuse(cause.clone());
    }
    Ok((parts, checkpointer))
}

async fn recover(
    parts: &mut Parts,
    checkpointer: &mut Checkpointer,
    wal: Option<&WalRecord>,
) -> Result<()> {
    let survey = match wal {
        Some(record) => Some(take_survey(parts, record).await?),
        None => None,
    };
    let mut recovery =
        Recovery { end_frame: survey.as_ref().map(|survey| survey.end_frame), is_sealed: false };
    if let Some(survey) = &survey {
        replay(parts, checkpointer, survey, &mut recovery).await?;
    }
    if parts.catalog.borrow_mut().delete_staged() {
        parts.bands.members.context.mark(Mark::StagedBlobDropped);
    }
    if parts.condition.read_only.is_none() {
        let begin = async |checkpointer: &mut Checkpointer| {
            if checkpointer.has_work() {
                recovery.seal(checkpointer).await?;
            }
            checkpointer.begin_stream().await
        };
        match checkpointer.persist(begin).await {
            Ok((stream, start)) => parts.committer.borrow_mut().resume(stream, start),
            Err(error) => parts.condition.read_only = Some(error.into_cause()),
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

async fn take_survey(parts: &mut Parts, record: &WalRecord) -> Result<Survey> {
    let members = &parts.bands.members;
    let (stream, start) = members.stream_of(record)?;
    let rings = stream.rings.iter().filter_map(|ring| members.seat(ring.disk));
    let troubles: String =
        rings.filter_map(|seat| Some(format!("; {}", seat.trouble()?))).collect();
    let parity = stream.code.parity();
    let survey = Survey::take(members.context.clone(), stream, &start, record.sealed_at).await;
    let cause = match survey.ending {
        Ending::Whole => return Ok(survey),
        Ending::Damaged => format!("the WAL can lose {parity} shards of a frame and has lost more"),
        Ending::RingsMissing => format!("the WAL can lose {parity} disks and has lost more"),
    };
    let cause = format!("{cause}, so later writes may be gone; reconnect its disks{troubles}");
    members.context.mark(Mark::OpenedWithLostWal);
    parts.condition.read_only.get_or_insert(cause.clone());
    parts.condition.lost_tail = Some(cause);
    Ok(survey)
}

/// Enters and pins the bands that bypass records name, before anything else can be put there.
async fn claim_bands(parts: &Parts, survey: &Survey) -> Result<Vec<Pin>> {
    let mut pins = Vec::new();
    let mut frames = pin!(survey.frames().map_err(cannot_open));
    while let Some((frame, _)) = frames.try_next().await? {
        for placed in placed_in(frame)? {
            parts.bands.members.context.mark(Mark::ReplayedBypass);
            for band in placed.bands {
                pins.push(parts.bands.space.claim(band)?);
            }
        }
    }
    Ok(pins)
}

async fn replay(
    parts: &Parts,
    checkpointer: &mut Checkpointer,
    survey: &Survey,
    recovery: &mut Recovery,
) -> Result<()> {
    let pins = claim_bands(parts, survey).await?;
    let mut frames = pin!(survey.frames().map_err(cannot_open));
    while let Some((frame, memory_bytes)) = frames.try_next().await? {
        let in_memory = parts.catalog.borrow().load().memory_bytes;
        if let Some(cause) = &parts.condition.read_only {
            if in_memory > 2 * parts.options.buffer_bytes() {
                let budget = ByteSize(parts.options.memory_bytes as u64);
                return Err(cannot_open(format!(
                    "its WAL does not fit a memory budget of {budget} and cannot be flushed, since \
                     {cause}; or raise the budget to read it"
                )));
            }
        } else if in_memory > 0 && in_memory + memory_bytes > parts.options.buffer_bytes() {
            parts.bands.members.context.mark(Mark::FlushedDuringReplay);
            let spill = async |checkpointer: &mut Checkpointer| {
                recovery.seal(checkpointer).await?;
                checkpointer.spill().await
            };
            checkpointer.persist(spill).await.map_err(|error| cannot_open(error.into_cause()))?;
        }
        parts.catalog.borrow_mut().apply_frame(frame, memory_bytes)?;
    }
    checkpointer.adopt(pins);
    Ok(())
}
