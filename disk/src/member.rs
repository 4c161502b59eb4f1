//! One disk of an open store: its health, its limits and its counters.

use std::{
    cell::{Cell, RefCell},
    io::{
        self,
        ErrorKind::{QuotaExceeded, StorageFull},
    },
    rc::Rc,
    time::Duration,
};

use async_lock::Semaphore;
use bytes::Bytes;
use event_listener::Event;
use futures_util::{
    FutureExt,
    future::{Either, LocalBoxFuture, select},
};

use crate::{
    Buffer, Context, Disk, Durability, Io, LABEL_BLOCKS, Label, Pace, Priority, Tier, Traffic,
    gate::Gate, label::LABEL_COPIES,
};

/// Reads and writes are capped apart, so that a scan cannot starve a flush.
const READS_IN_FLIGHT: usize = 16;
const WRITES_IN_FLIGHT: usize = 16;
/// So many failed reads in a row are no longer a few bad sectors.
const MAX_READ_ERRORS: u32 = 32;
/// Holds nothing, so that [`Member::check`] may write there.
const SCRATCH_BLOCK: u64 = LABEL_BLOCKS - 1;

/// Why a disk could not do what it was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{disk}: {cause}")]
pub struct Fault {
    /// The disk's name.
    pub disk: String,
    /// What went wrong.
    pub cause: String,
    /// Whether only the file system under it is full, which is not the disk's fault.
    pub is_full: bool,
}

/// What one disk has done since the store was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Read operations.
    pub reads: u64,
    /// Bytes read.
    pub bytes_read: u64,
    /// Write operations.
    pub writes: u64,
    /// Bytes written.
    pub bytes_written: u64,
    /// Cache flushes, not counting those within synchronous writes.
    pub flushes: u64,
    /// Operations that failed or timed out.
    pub errors: u64,
    /// Blocks of live data that failed their checksums.
    pub bad_blocks: u64,
}

/// A stretch of time in which a disk was never set aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term(u32);

/// A labelled disk. A failed write, a failed flush, a timeout or a long run of failed reads sets it
/// aside: it then refuses writes until it passes [`Member::check`].
pub struct Member {
    /// What the disk says it is.
    pub label: Label,
    disk: Rc<dyn Disk>,
    context: Rc<Context>,
    timeout: Duration,
    set_aside: Cell<bool>,
    slow_after: Duration,
    is_slow: Cell<bool>,
    times_slow: Cell<u32>,
    pace: Cell<Pace>,
    read_errors: Cell<u32>,
    gate: Gate,
    faults: Cell<u32>,
    last_fault: RefCell<String>,
    /// Timed-out operations. One may yet land, so nothing else is sent until all have ended.
    overdue: RefCell<Vec<LocalBoxFuture<'static, ()>>>,
    /// Once one operation has timed out, the others are not waited for either.
    hung: Event,
    read_slots: Semaphore,
    write_slots: Semaphore,
    flush_slot: Semaphore,
    counters: Cell<Counters>,
}

impl Member {
    /// Wraps a disk whose operations count as hung after `timeout`.
    pub fn new(context: Rc<Context>, disk: Rc<dyn Disk>, label: Label, timeout: Duration) -> Self {
        Self {
            label,
            disk,
            context,
            timeout,
            set_aside: Cell::new(false),
            slow_after: timeout,
            is_slow: Cell::new(false),
            times_slow: Cell::new(0),
            pace: Cell::default(),
            read_errors: Cell::new(0),
            gate: Gate::new(),
            faults: Cell::new(0),
            last_fault: RefCell::default(),
            overdue: RefCell::default(),
            hung: Event::new(),
            read_slots: Semaphore::new(READS_IN_FLIGHT),
            write_slots: Semaphore::new(WRITES_IN_FLIGHT),
            flush_slot: Semaphore::new(1),
            counters: Cell::default(),
        }
    }

    /// Sets how long an operation may take before it counts as late.
    pub fn slow_after(self, slow_after: Duration) -> Self {
        Self { slow_after, ..self }
    }

    /// What to call the disk in messages.
    pub fn name(&self) -> &str {
        self.disk.name()
    }

    /// Whether the disk is set aside.
    #[inline]
    pub fn is_set_aside(&self) -> bool {
        self.set_aside.get()
    }

    /// Why the disk is set aside, if it is.
    pub fn fault(&self) -> Option<Fault> {
        self.is_set_aside().then(|| self.last_fault())
    }

    /// How fast it has been answering.
    #[inline]
    pub fn pace(&self) -> Pace {
        self.pace.get()
    }

    /// Whether it is to be avoided, though it works.
    #[inline]
    pub fn is_slow(&self) -> bool {
        self.is_slow.get()
    }

    /// Has it avoided until it passes [`Member::check`].
    pub fn mark_slow(&self) {
        tracing::warn!("{} is slow: it takes {:.1?} to answer", self.name(), self.pace().typical);
        self.is_slow.set(true);
        self.times_slow.set(self.times_slow.get() + 1);
    }

    /// As [`Disk::spare_bytes`].
    pub fn spare_bytes(&self) -> Option<u64> {
        self.disk.spare_bytes()
    }

    /// How many times the disk has been set aside or found slow.
    pub fn lapses(&self) -> u32 {
        self.faults.get() + self.times_slow.get()
    }

    /// The present term. Take it before cached writes, and show it to [`Member::flush`].
    #[inline]
    pub fn term(&self) -> Term {
        Term(self.faults.get())
    }

    /// What the disk has done.
    pub fn counters(&self) -> Counters {
        self.counters.get()
    }

    /// Counts blocks that failed their checksums.
    pub fn note_bad_blocks(&self, blocks: u64) {
        self.count(|counters| counters.bad_blocks += blocks);
    }

    /// Stops writes to the disk.
    pub fn set_aside(&self, cause: String) -> Fault {
        if !self.set_aside.replace(true) {
            tracing::warn!("set aside {}: {cause}", self.name());
            self.faults.set(self.faults.get() + 1);
            self.last_fault.replace(cause);
        }
        self.last_fault()
    }

    /// Reads whole blocks. A disk that is set aside is still read, since checksums vouch for it.
    pub async fn read(&self, block: u64, blocks: usize) -> Result<Buffer, Fault> {
        self.read_as(Priority::Urgent, block, blocks).await
    }

    /// As [`Member::read`], giving way to what is more urgent.
    pub async fn read_as(
        &self,
        priority: Priority,
        block: u64,
        blocks: usize,
    ) -> Result<Buffer, Fault> {
        let _pass = self.gate.enter(priority, &*self.context.host).await;
        let _slot = self.read_slots.acquire().await;
        if self.is_hung() {
            return Err(self.fault_for("it has stopped answering".to_owned()));
        }
        let buffer = self.context.pool.take_blocks(blocks);
        let bytes = buffer.len() as u64;
        self.count(|counters| {
            counters.reads += 1;
            counters.bytes_read += bytes;
        });
        self.context.count(self.label.tier, Traffic { read: bytes, ..Traffic::default() });
        let outcome = self.timed(self.disk.read(block, buffer), true).await;
        self.read_errors.set(if outcome.is_ok() { 0 } else { self.read_errors.get() + 1 });
        outcome.map_err(|error| {
            if self.read_errors.get() >= MAX_READ_ERRORS {
                self.set_aside(format!("{MAX_READ_ERRORS} reads in a row failed: {error}"));
            }
            self.fault_for(format!("a read failed: {error}"))
        })
    }

    /// Writes whole blocks into the disk's cache. Must be polled to its end. A full file system fails it
    /// without setting the disk aside.
    pub async fn write(
        &self,
        priority: Priority,
        term: Term,
        block: u64,
        data: Bytes,
    ) -> Result<(), Fault> {
        self.send(priority, term, block, data, Durability::Cached).await
    }

    /// Writes whole blocks durably. Must be polled to its end.
    pub async fn write_durably(&self, block: u64, data: Bytes) -> Result<(), Fault> {
        let term = self.term();
        // On an HDD, a synchronous write may hide a flush, whose failure would drop the cached stripes
        // of other writers without their own flush hearing of it in time.
        let is_ssd = self.label.tier == Tier::Ssd;
        let durability = if is_ssd { Durability::Synchronous } else { Durability::Cached };
        let sent = self.send(Priority::Urgent, term, block, data, durability).await;
        sent.map_err(|fault| if fault.is_full { self.set_aside(fault.cause) } else { fault })?;
        if is_ssd { Ok(()) } else { self.flush(term).await }
    }

    /// Makes durable the writes that completed in `term`. Fails if the disk was set aside since,
    /// for then they may be gone, whatever the disk says now.
    pub async fn flush(&self, term: Term) -> Result<(), Fault> {
        let _pass = self.gate.enter(Priority::Urgent, &*self.context.host).await;
        // One at a time, so that a success is never seen before the failure that preceded it.
        let _slot = self.flush_slot.acquire().await;
        self.confirm(term)?;
        self.count(|counters| counters.flushes += 1);
        let outcome = self.timed(self.disk.flush(), false).await;
        outcome.map_err(|error| self.set_aside(format!("a flush failed: {error}")))?;
        self.confirm(term)
    }

    /// Gives a range back to the file system, if there is one. Failure only costs that space.
    pub async fn discard(&self, block: u64, blocks: u64) {
        let _slot = self.write_slots.acquire().await;
        if !self.is_set_aside() {
            let _ = self.watch(self.disk.discard(block, blocks)).await;
        }
    }

    /// Takes a disk back if nothing is outstanding, it bears its label, and it can write and flush,
    /// or a slow one if it does so in time. Says whether it did.
    pub async fn check(&self) -> bool {
        let was_set_aside = self.is_set_aside();
        let passed = match was_set_aside {
            true => !self.is_hung() && self.pass_trial().await.unwrap_or(false) && !self.is_hung(),
            false => self.is_prompt().await,
        };
        if passed {
            tracing::warn!("{} passed its check and is back in use", self.name());
            if was_set_aside { &self.set_aside } else { &self.is_slow }.set(false);
            self.read_errors.set(0);
            self.pace.take();
        }
        passed
    }

    async fn is_prompt(&self) -> bool {
        let began = self.context.host.now();
        self.read(SCRATCH_BLOCK, 1).await.is_ok()
            && self.write_durably(SCRATCH_BLOCK, self.zeros()).await.is_ok()
            && self.context.host.now() - began < self.slow_after
    }

    fn zeros(&self) -> Bytes {
        let mut zeros = self.context.pool.take_blocks(1);
        zeros.fill(0);
        zeros.freeze()
    }

    /// Writes anew each copy of the label that is damaged. Gives how many were.
    pub async fn mend_label(&self) -> Result<u64, Fault> {
        let mut mended = 0;
        for at in LABEL_COPIES {
            if !self.read(at, 1).await.is_ok_and(|block| Label::decode(&block) == Ok(self.label)) {
                let mut block = self.context.pool.take_blocks(1);
                self.label.encode(&mut block);
                self.write_durably(at, block.freeze()).await?;
                mended += 1;
            }
        }
        Ok(mended)
    }

    async fn pass_trial(&self) -> io::Result<bool> {
        let (disk, pool) = (self.disk.clone(), self.context.pool.clone());
        let label = async move { Label::read(&*disk, &pool).await };
        if self.watch(label.boxed_local()).await?.ok() != Some(self.label) {
            return Ok(false);
        }
        self.watch(self.disk.write(SCRATCH_BLOCK, self.zeros(), Durability::Cached)).await?;
        self.watch(self.disk.flush()).await?;
        Ok(true)
    }

    async fn send(
        &self,
        priority: Priority,
        term: Term,
        block: u64,
        data: Bytes,
        durability: Durability,
    ) -> Result<(), Fault> {
        let _pass = self.gate.enter(priority, &*self.context.host).await;
        let _slot = self.write_slots.acquire().await;
        self.confirm(term)?;
        self.count(|counters| {
            counters.writes += 1;
            counters.bytes_written += data.len() as u64;
        });
        match self.timed(self.disk.write(block, data, durability), false).await {
            Ok(()) => self.confirm(term),
            Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded) => {
                Err(Fault { is_full: true, ..self.fault_for(format!("a write failed: {error}")) })
            }
            Err(error) => Err(self.set_aside(format!("a write failed: {error}"))),
        }
    }

    async fn timed<T: 'static>(&self, io: Io<T>, is_read: bool) -> io::Result<T> {
        let began = self.context.host.now();
        let outcome = self.watch(io).await?;
        let (now, mut pace) = (self.context.host.now(), self.pace());
        pace.note(now, now - began, self.slow_after, is_read);
        self.pace.set(pace);
        Ok(outcome)
    }

    async fn watch<T: 'static>(&self, io: Io<T>) -> io::Result<T> {
        let host = &self.context.host;
        let patience = select(host.sleep_until(host.now() + self.timeout), self.hung.listen());
        let outcome = match select(io, patience).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right((_, io)) => {
                self.hung.notify(usize::MAX);
                self.overdue.borrow_mut().push(io.map(drop).boxed_local());
                let cause = format!("no answer in {:?}", self.timeout);
                self.set_aside(cause.clone());
                Err(io::Error::new(io::ErrorKind::TimedOut, cause))
            }
        };
        self.count(|counters| counters.errors += u64::from(outcome.is_err()));
        outcome
    }

    fn is_hung(&self) -> bool {
        let mut overdue = self.overdue.borrow_mut();
        overdue.retain_mut(|io| io.now_or_never().is_none());
        !overdue.is_empty()
    }

    fn confirm(&self, term: Term) -> Result<(), Fault> {
        if self.is_set_aside() || self.term() != term { Err(self.last_fault()) } else { Ok(()) }
    }

    fn last_fault(&self) -> Fault {
        self.fault_for(self.last_fault.borrow().clone())
    }

    fn fault_for(&self, cause: String) -> Fault {
        Fault { disk: self.name().to_owned(), cause, is_full: false }
    }

    fn count(&self, change: impl FnOnce(&mut Counters)) {
        let mut counters = self.counters.get();
        change(&mut counters);
        self.counters.set(counters);
    }
}
