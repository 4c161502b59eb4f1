//! Decides whether memory and the HDDs have room for a commit.

use std::{cell::RefCell, rc::Rc};

use bytesize::ByteSize;
use stripelog_ec::block::PAYLOAD_BYTES;

use super::request::{Change, Request};
use crate::{
    Error, Options,
    band::Bands,
    catalog::{Catalog, Load},
    format::NewEntry,
    mark::Mark,
    space::Need,
};

/// Enough to keep the HDDs busy, so that waiting for them costs the writers no speed.
const BACKLOG_STRIPES: usize = 4;

/// What an admitted commit may take, until it is in the catalog or has failed.
#[derive(Clone, Copy, Default)]
pub(super) struct Reservation {
    pub load: Load,
    pub bypasses: bool,
    /// Whether it bypasses only as part of a backlog, and is too short for a write of its own.
    pub shares_write: bool,
}

pub(super) enum Verdict {
    Admit(Reservation),
    /// Earlier commits or a checkpoint will make room.
    Wait,
    Refuse(Error),
}

pub(super) struct Admission {
    bands: Rc<Bands>,
    catalog: Rc<RefCell<Catalog>>,
    buffer_bytes: usize,
    metadata_bytes: usize,
    bypass_bytes: usize,
    backlog_bytes: usize,
    max_record_bytes: usize,
    reserved: Load,
}

impl Admission {
    pub fn new(bands: Rc<Bands>, catalog: Rc<RefCell<Catalog>>, options: &Options) -> Self {
        let max_record_bytes = bands.members.max_record_bytes().min(options.buffer_bytes() / 2);
        Self {
            bypass_bytes: options
                .bypass_bytes
                .min(bands.stripe_bytes())
                .min(max_record_bytes / 2)
                .max(1),
            backlog_bytes: BACKLOG_STRIPES * bands.tracks() * bands.stripe_bytes(),
            max_record_bytes,
            buffer_bytes: options.buffer_bytes(),
            metadata_bytes: options.metadata_bytes(),
            bands,
            catalog,
            reserved: Load::default(),
        }
    }

    pub fn max_record_bytes(&self) -> usize {
        self.max_record_bytes
    }

    pub fn bypass_bytes(&self) -> usize {
        self.bypass_bytes
    }

    /// When bulky commits of this length wait together, they bypass the WAL.
    pub fn backlog_bytes(&self) -> usize {
        self.backlog_bytes
    }

    fn cost(&self, request: &Request, is_backlog: bool) -> Reservation {
        let entry_bytes = request.entry_bytes();
        let is_large = |entry: &NewEntry| entry.data.len() >= self.bypass_bytes;
        let is_packed = |change: &Change| matches!(change, Change::Append { chunk: Some(_), .. });
        let must_bypass = entry_bytes >= self.max_record_bytes / 2
            || request.entries().any(is_large)
            || request.changes.iter().any(is_packed);
        let bypasses = must_bypass || is_backlog;
        let entries = request.entries().map(|entry| Load::of_entry(entry.data.len()));
        let mut load = entries.fold(Load::default(), |sum, entry| sum + entry);
        let metadata_bytes = request.changes.iter().map(Change::metadata_bytes).sum::<usize>();
        load.metadata_bytes += metadata_bytes as u64;
        load.memory_bytes += metadata_bytes;
        if bypasses {
            let last_row = self.bands.members.geometry.data_code.data() * PAYLOAD_BYTES;
            load.data_bytes += last_row as u64;
        } else {
            load.memory_bytes += entry_bytes;
        }
        Reservation { load, bypasses, shares_write: bypasses && !must_bypass }
    }

    fn resident_bytes(&self) -> usize {
        self.catalog.borrow().metadata_bytes() + self.bands.space.table().memory_bytes()
    }

    /// That of all that is buffered or admitted, and of `more`.
    fn need(&self, more: Load) -> Need {
        let load = self.catalog.borrow().load() + self.reserved + more;
        let metadata_bytes = load.metadata_bytes + self.resident_bytes() as u64;
        Need { data_bytes: load.data_bytes, metadata_bytes }
    }

    pub fn has_space(&self, more: Load) -> bool {
        let need = self.need(more);
        self.bands.space.table().reserve().fits(need)
    }

    /// Tells the others that take space what they must leave.
    pub fn declare_need(&self) {
        let need = self.need(Load::default());
        self.bands.space.table().reserve().owe(need);
    }

    /// `is_checkpointing` says whether a checkpoint is under way, which may free space.
    pub fn consider(
        &mut self,
        request: &Request,
        is_backlog: bool,
        is_checkpointing: bool,
    ) -> Verdict {
        if let Err(error) = request.validate() {
            return Verdict::Refuse(error);
        }
        let cost = self.cost(request, is_backlog);
        let context = &self.bands.members.context;
        let in_memory = self.catalog.borrow().load().memory_bytes + self.reserved.memory_bytes;
        if in_memory > 0 && in_memory + cost.load.memory_bytes > self.buffer_bytes {
            context.mark(Mark::WaitedForMemory);
            return Verdict::Wait;
        }
        // A commit that only trims and deletes adds nothing, so a full store takes it.
        let obstacle = if cost.load.metadata_bytes == 0 {
            None
        } else if self.resident_bytes() > self.metadata_bytes {
            Some((Mark::MetadataFull, Error::MetadataFull(ByteSize(self.metadata_bytes as u64))))
        } else {
            (!self.has_space(cost.load)).then_some((Mark::Full, Error::Full))
        };
        let Some((mark, error)) = obstacle else {
            self.reserved = self.reserved + cost.load;
            if is_backlog {
                context.mark(Mark::BacklogBypassed);
            }
            return Verdict::Admit(cost);
        };
        if is_checkpointing
            || self.reserved != Load::default()
            || self.catalog.borrow().has_changes()
            || self.bands.space.table().has_unused()
            || self.bands.ask_to_discard(cost.load.data_bytes)
        {
            context.mark(Mark::WaitedForSpace);
            return Verdict::Wait;
        }
        if matches!(error, Error::Full) {
            let had_asked = self.bands.demand.is_blocked();
            if self.bands.demand.ask() {
                if !had_asked {
                    context.mark(Mark::WaitedForCleaner);
                    self.bands.announce();
                }
                return Verdict::Wait;
            }
        }
        context.mark(mark);
        Verdict::Refuse(error)
    }

    pub fn release(&mut self, load: Load) {
        self.reserved = self.reserved - load;
    }
}
