//! The disks as one process finds them: each can be open only once, as under its lock.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    io,
    rc::Rc,
    time::Duration,
};

use bytes::Bytes;
use stripelog_disk::{Bay, Buffer, Disk, Durability, Host, Io};

use crate::{Fault, SimDisk, World};

/// A blank disk would else be read again and again, for most of a run's time.
const LISTED_EVERY: Duration = Duration::from_secs(30);

type Locks = Rc<RefCell<BTreeSet<String>>>;

pub(crate) struct SimBay {
    world: Rc<World>,
    disks: Vec<Rc<SimDisk>>,
    locks: Locks,
    listed_at: RefCell<BTreeMap<String, Duration>>,
}

impl SimBay {
    pub fn new(world: Rc<World>, disks: Vec<Rc<SimDisk>>) -> Self {
        Self { world, disks, locks: Locks::default(), listed_at: RefCell::default() }
    }

    fn available(&self) -> impl Iterator<Item = &Rc<SimDisk>> {
        self.disks.iter().filter(|disk| {
            !self.locks.borrow().contains(disk.name())
                && !disk.afflictions().contains(&Fault::Vanish)
        })
    }

    pub fn open_all(&self) -> Vec<Rc<dyn Disk>> {
        self.available().map(|disk| self.lock(disk)).collect()
    }

    fn lock(&self, disk: &Rc<SimDisk>) -> Rc<dyn Disk> {
        self.locks.borrow_mut().insert(disk.name().to_owned());
        Rc::new(Locked { disk: disk.clone(), locks: self.locks.clone() })
    }
}

impl Bay for SimBay {
    fn names(&self) -> Vec<String> {
        let (now, mut listed_at) = (self.world.now(), self.listed_at.borrow_mut());
        let mut names: Vec<_> = self.available().map(|disk| disk.name().to_owned()).collect();
        names.retain(|name| listed_at.get(name).is_none_or(|&then| now >= then + LISTED_EVERY));
        listed_at.extend(names.iter().map(|name| (name.clone(), now)));
        names
    }

    fn open(&self, name: &str) -> io::Result<Rc<dyn Disk>> {
        let disk = self.available().find(|disk| disk.name() == name);
        disk.map(|disk| self.lock(disk))
            .ok_or_else(|| io::Error::other(format!("{name} is absent or in use")))
    }
}

struct Locked {
    disk: Rc<SimDisk>,
    locks: Locks,
}

impl Drop for Locked {
    fn drop(&mut self) {
        // Unfinished writes keep a real disk locked too.
        if self.disk.in_flight().iter().all(|access| matches!(access, crate::Access::Read(_))) {
            self.locks.borrow_mut().remove(self.disk.name());
        }
    }
}

impl Disk for Locked {
    fn name(&self) -> &str {
        self.disk.name()
    }

    fn blocks(&self) -> u64 {
        self.disk.blocks()
    }

    fn read(&self, block: u64, buffer: Buffer) -> Io<Buffer> {
        self.disk.read(block, buffer)
    }

    fn write(&self, block: u64, data: Bytes, durability: Durability) -> Io<()> {
        self.disk.write(block, data, durability)
    }

    fn flush(&self) -> Io<()> {
        self.disk.flush()
    }

    fn discard(&self, block: u64, blocks: u64) -> Io<()> {
        self.disk.discard(block, blocks)
    }

    fn spare_bytes(&self) -> Option<u64> {
        self.disk.spare_bytes()
    }
}
