//! A disk in memory, with a volatile cache and every way to fail.

mod media;
mod timing;
mod troubles;

use std::{
    cell::{Cell, RefCell, RefMut},
    collections::{BTreeMap, BTreeSet},
    io,
    rc::{Rc, Weak},
    time::Duration,
};

use bytes::Bytes;
use futures_channel::oneshot;
use futures_util::FutureExt;
use stripelog_disk::{Buffer, Disk, Durability, Host, Io, Tier};
use stripelog_ec::block::BLOCK_BYTES;

use crate::{Fault, World, fault::Scene, world::EventKey};
use media::Block;
pub use media::{Media, Tear};
pub use timing::{Access, Jitter, Lopsided, Timing};
pub use troubles::Spell;
use troubles::Troubles;

/// The most that [`Fault::Slow`] adds to an operation.
pub(crate) const SLOW_BY: Duration = Duration::from_millis(400);

#[derive(Clone)]
struct Write {
    first: u64,
    data: Bytes,
    issued: Duration,
}

struct InFlight {
    event: EventKey,
    access: Access,
    write: Option<Write>,
}

/// A simulated disk. An operation takes effect when it completes.
pub struct SimDisk {
    this: Weak<Self>,
    world: Rc<World>,
    name: String,
    tier: Tier,
    blocks: u64,
    media: RefCell<Media>,
    timing: RefCell<Box<dyn Timing>>,
    troubles: RefCell<Troubles>,
    bad_sectors: RefCell<BTreeSet<u64>>,
    in_flight: RefCell<BTreeMap<u64, InFlight>>,
    completed: Cell<Option<Access>>,
    /// Set when the cache was lost with the disk's power, which the next flush must report.
    owes_flush_error: Cell<bool>,
    lies_about_flushes: Cell<bool>,
    /// Cached writes up to this number were left by a process that died.
    orphans_up_to: Cell<u64>,
}

impl SimDisk {
    /// A blank disk with [`Jitter`] timing.
    pub fn new(world: Rc<World>, name: String, tier: Tier, bytes: u64) -> Rc<Self> {
        Rc::new_cyclic(|this| Self {
            this: this.clone(),
            world,
            name,
            tier,
            blocks: bytes / BLOCK_BYTES as u64,
            media: RefCell::default(),
            timing: RefCell::new(Box::new(Jitter(tier))),
            troubles: RefCell::default(),
            bad_sectors: RefCell::default(),
            in_flight: RefCell::default(),
            completed: Cell::new(None),
            owes_flush_error: Cell::new(false),
            lies_about_flushes: Cell::new(false),
            orphans_up_to: Cell::new(0),
        })
    }

    /// Its tier.
    pub fn tier(&self) -> Tier {
        self.tier
    }

    /// Its content, to look at, damage, copy or replace.
    pub fn media(&self) -> RefMut<'_, Media> {
        self.media.borrow_mut()
    }

    /// Changes how long its operations take.
    pub fn set_timing(&self, timing: impl Timing + 'static) {
        self.timing.replace(Box::new(timing));
    }

    /// Makes it report flushes and synchronous writes done while the data is only in its cache. No
    /// store can be safe on such disks, which is how the checker is tested.
    pub fn lie_about_flushes(&self) {
        self.lies_about_flushes.set(true);
    }

    /// Starts a fault that strikes operations.
    pub fn afflict(&self, spell: Spell) {
        self.world.note(&self.name, spell);
        self.troubles.borrow_mut().add(spell);
        if spell.fault == Fault::Vanish {
            self.world.count(&self.name, Fault::Vanish);
            self.owes_flush_error.set(true);
            self.lose_power(Tear::Sectors);
        }
    }

    /// Ends the faults that strike operations. Damage stays.
    pub fn heal(&self) {
        self.troubles.borrow_mut().clear();
    }

    /// The faults that may strike its next operation.
    pub fn afflictions(&self) -> Vec<Fault> {
        self.troubles.borrow().active(self.world.now()).collect()
    }

    /// Flips a bit of a block.
    pub fn rot(&self, block: u64) {
        self.world.count(&self.name, Fault::BitRot);
        self.world.note(&self.name, ("at block", block));
        let bit = self.world.rng().usize(..8 * BLOCK_BYTES);
        self.media().tamper(block, |bytes| bytes[bit / 8] ^= 1 << (bit % 8));
    }

    /// Makes reads of a block fail until it is written.
    pub fn spoil_sector(&self, block: u64) {
        self.bad_sectors.borrow_mut().insert(block);
    }

    /// The operations that have started and not completed.
    pub fn in_flight(&self) -> Vec<Access> {
        self.in_flight.borrow().values().map(|it| it.access.clone()).collect()
    }

    /// The operation that last completed, once.
    pub(crate) fn take_completed(&self) -> Option<Access> {
        self.completed.take()
    }

    /// Ends the operations of a process that died. Each write reaches the cache or does not.
    pub(crate) fn abandon_operations(&self) {
        for operation in self.in_flight.take().into_values() {
            self.world.cancel(operation.event);
            if let Some(write) = operation.write.filter(|_| self.world.rng().u8(..4) > 0) {
                self.land(&write, Durability::Cached);
            }
        }
        self.owes_flush_error.set(false);
        self.completed.take();
    }

    pub(crate) fn orphan_cache(&self) {
        self.orphans_up_to.set(self.media().writes());
    }

    pub(crate) fn lose_power(&self, tear: Tear) {
        if self.media().has_cached_up_to(self.orphans_up_to.take()) {
            self.world.count(&self.name, Scene::PowerCutAfterProcessCrash);
        }
        let garbled = self.media().lose_power(tear, &mut self.world.rng());
        if garbled {
            self.world.count(&self.name, Scene::SectorGarbled);
        }
    }

    fn strike(&self, faults: &[Fault]) -> Option<Spell> {
        let spell =
            self.troubles.borrow_mut().strike(faults, self.world.now(), &mut self.world.rng());
        spell.inspect(|spell| self.world.count(&self.name, spell.fault))
    }

    fn start<T: 'static>(
        &self,
        access: Access,
        write: Option<Write>,
        complete: impl FnOnce(&Self) -> io::Result<T> + 'static,
    ) -> Io<T> {
        if let Access::Read(blocks)
        | Access::Write(blocks)
        | Access::SynchronousWrite(blocks)
        | Access::Discard(blocks) = &access
        {
            assert!(!blocks.is_empty() && blocks.end <= self.blocks, "{access:?} is off the disk");
        }
        let (world, now) = (&self.world, self.world.now());
        world.cross_io_boundary(&self.name, ("start", &access));
        let mut at = self.timing.borrow_mut().completion(now, &access, &mut world.rng());
        match self.strike(&[Fault::Hang, Fault::Slow]) {
            Some(Spell { fault: Fault::Hang, until, .. }) => at += until - now,
            Some(_) => at += SLOW_BY.mul_f64(world.rng().f64()),
            None => {}
        }
        let (sender, receiver) = oneshot::channel();
        let (this, number) =
            (self.this.upgrade().expect("called through an Rc"), world.io_boundaries());
        let event = world.schedule(at, move || {
            let operation = this.in_flight.borrow_mut().remove(&number).expect("not cancelled");
            let is_gone = this.troubles.borrow().active(at).any(|fault| fault == Fault::Vanish);
            let outcome =
                if is_gone { Err(io::Error::other("no such device")) } else { complete(&this) };
            let how = if outcome.is_ok() { "done" } else { "failed" };
            this.world.cross_io_boundary(&this.name, (how, &operation.access));
            this.completed.set(Some(operation.access));
            let _ = sender.send(outcome);
        });
        self.in_flight.borrow_mut().insert(number, InFlight { event, access, write });
        receiver.map(|outcome| outcome.unwrap_or_else(|_| Err(io_error()))).boxed_local()
    }

    fn land(&self, write: &Write, durability: Durability) {
        let is_durable = durability == Durability::Synchronous && !self.lies_about_flushes.get();
        let mut media = self.media();
        for (at, bytes) in (write.first..self.blocks).zip(write.data.chunks(BLOCK_BYTES)) {
            let block = Block::new(bytes, Some(write.issued));
            if is_durable {
                media.write_through(at, block)
            } else {
                media.write_back(at, block)
            }
            self.bad_sectors.borrow_mut().remove(&at);
        }
    }

    fn complete_write(&self, write: Write, durability: Durability) -> io::Result<()> {
        use Fault::{LateWrite, LostWrite, MisdirectedWrite, WriteError};
        let blocks = span(write.first, &write.data);
        if self.spare_bytes() == Some(0)
            && !self.media().has_all(blocks)
            && self.strike(&[Fault::FullFileSystem]).is_some()
        {
            return Err(io::ErrorKind::StorageFull.into());
        }
        match self.strike(&[WriteError, LostWrite, MisdirectedWrite, LateWrite]).map(|it| it.fault)
        {
            Some(LostWrite) => Ok(()),
            Some(MisdirectedWrite) => {
                let written = self.media().written();
                let victim = self.world.rng().choice(&written).map_or(0, |&(block, _)| block);
                for (at, bytes) in (victim..self.blocks).zip(write.data.chunks(BLOCK_BYTES)) {
                    self.media().write_through(at, Block::damaged(bytes));
                }
                Ok(())
            }
            Some(LateWrite) => {
                let this = self.this.upgrade().expect("called through an Rc");
                let delay = Duration::from_millis(1 << self.world.rng().u32(..17));
                self.world.schedule(self.world.now() + delay, move || {
                    this.land(&write, Durability::Synchronous)
                });
                Err(io::ErrorKind::TimedOut.into())
            }
            Some(_) => {
                let landed =
                    self.world.rng().usize(..=write.data.len() / BLOCK_BYTES) * BLOCK_BYTES;
                self.land(&Write { data: write.data.slice(..landed), ..write }, Durability::Cached);
                Err(io_error())
            }
            None if durability == Durability::Synchronous && self.flush_fails() => Err(io_error()),
            None => {
                self.land(&write, durability);
                Ok(())
            }
        }
    }

    fn flush_fails(&self) -> bool {
        let spell = self.strike(&[Fault::FlushError, Fault::FlushDropsData]);
        if spell.is_some_and(|spell| spell.fault == Fault::FlushDropsData) {
            let stays_readable = self.world.rng().bool();
            self.media().drop_cache(stays_readable);
        }
        self.owes_flush_error.take() | spell.is_some()
    }
}

fn io_error() -> io::Error {
    io::Error::other("simulated input/output error")
}

fn span(first: u64, bytes: &[u8]) -> std::ops::Range<u64> {
    let is_direct =
        [bytes.len(), bytes.as_ptr().addr()].iter().all(|n| n.is_multiple_of(BLOCK_BYTES));
    assert!(is_direct, "direct IO needs whole, aligned blocks");
    first..first + (bytes.len() / BLOCK_BYTES) as u64
}

impl Disk for SimDisk {
    fn name(&self) -> &str {
        &self.name
    }

    fn blocks(&self) -> u64 {
        self.blocks
    }

    fn read(&self, block: u64, mut buffer: Buffer) -> Io<Buffer> {
        let blocks = span(block, &buffer);
        self.start(Access::Read(blocks.clone()), None, move |disk| {
            if disk.bad_sectors.borrow().range(blocks.clone()).next().is_some() {
                disk.world.count(&disk.name, Fault::BadSector);
                return Err(io_error());
            }
            if disk.strike(&[Fault::ReadError]).is_some() {
                return Err(io_error());
            }
            let media = disk.media();
            blocks.zip(buffer.chunks_mut(BLOCK_BYTES)).for_each(|(at, out)| media.read(at, out));
            Ok(buffer)
        })
    }

    fn write(&self, block: u64, data: Bytes, durability: Durability) -> Io<()> {
        let access = match durability {
            Durability::Cached => Access::Write(span(block, &data)),
            Durability::Synchronous => Access::SynchronousWrite(span(block, &data)),
        };
        let write = Write { first: block, data, issued: self.world.now() };
        self.start(access, Some(write.clone()), move |disk| disk.complete_write(write, durability))
    }

    fn flush(&self) -> Io<()> {
        let up_to = self.media().writes();
        self.start(Access::Flush, None, move |disk| {
            if disk.flush_fails() {
                return Err(io_error());
            }
            if !disk.lies_about_flushes.get() {
                disk.media().flush(up_to);
            }
            Ok(())
        })
    }

    fn spare_bytes(&self) -> Option<u64> {
        self.afflictions().contains(&Fault::FullFileSystem).then_some(0)
    }

    fn discard(&self, block: u64, blocks: u64) -> Io<()> {
        self.start(Access::Discard(block..block + blocks), None, move |disk| {
            // Files lose their content; devices keep it.
            if disk.world.rng().bool() {
                (block..block + blocks).for_each(|at| disk.media().erase(at));
            }
            Ok(())
        })
    }
}
