//! A [`DiskFile`] behind the [`Disk`] interface.

use std::{cell::RefCell, future, io, ops::Range, rc::Weak, sync::Arc};

use bytes::Bytes;
use futures_channel::oneshot::Receiver;
use futures_util::FutureExt;
use stripelog_ec::block::BLOCK_BYTES;

use super::{
    driver::Driver,
    file::DiskFile,
    job::{Action, Busy, Job},
};
use crate::{Buffer, Disk, Durability, Io};

/// Where a runtime takes in jobs.
pub struct Intake {
    pub driver: RefCell<Box<dyn Driver>>,
    pub busy: Busy,
}

pub struct AttachedDisk {
    name: String,
    file: Arc<DiskFile>,
    intake: Weak<Intake>,
}

impl AttachedDisk {
    pub fn new(file: DiskFile, intake: Weak<Intake>) -> Self {
        Self { name: file.path().display().to_string(), file: Arc::new(file), intake }
    }

    fn start<T: 'static>(
        &self,
        action: Action,
        first: u64,
        blocks: io::Result<u64>,
        unpack: fn(Action) -> T,
    ) -> Io<T> {
        let started =
            blocks.and_then(|blocks| self.submit(action, self.file.byte_range(first, blocks)?));
        async move { started?.await.map_err(|_| stopped())?.map(unpack) }.boxed_local()
    }

    fn submit(
        &self,
        action: Action,
        range: Range<u64>,
    ) -> io::Result<Receiver<io::Result<Action>>> {
        let intake = self.intake.upgrade().ok_or_else(stopped)?;
        let (job, outcome) = Job::new(self.file.clone(), action, range, intake.busy.clone());
        intake.driver.borrow_mut().start(job);
        Ok(outcome)
    }
}

fn stopped() -> io::Error {
    io::Error::other("the disk's runtime has stopped")
}

impl Disk for AttachedDisk {
    fn name(&self) -> &str {
        &self.name
    }

    fn blocks(&self) -> u64 {
        self.file.blocks()
    }

    fn read(&self, block: u64, buffer: Buffer) -> Io<Buffer> {
        let blocks = whole_blocks(&buffer);
        self.start(Action::Read(buffer), block, blocks, |action| match action {
            Action::Read(buffer) => buffer,
            _ => unreachable!("a job gives back the action it was given"),
        })
    }

    fn write(&self, block: u64, data: Bytes, durability: Durability) -> Io<()> {
        let blocks = whole_blocks(&data);
        self.start(Action::Write(data, durability), block, blocks, drop)
    }

    fn flush(&self) -> Io<()> {
        self.start(Action::Flush, 0, Ok(0), drop)
    }

    fn discard(&self, block: u64, blocks: u64) -> Io<()> {
        // A device has nobody to give the space to, and on some drives TRIM stalls all other IO.
        if !self.file.is_file() || blocks == 0 {
            return future::ready(self.file.byte_range(block, blocks).map(drop)).boxed_local();
        }
        self.start(Action::Discard, block, Ok(blocks), drop)
    }

    fn spare_bytes(&self) -> Option<u64> {
        let spare = self.file.spare_bytes()?;
        if let Some(range) = self.file.ballast.due(self.file.bytes(), spare) {
            // Nobody waits for it: a file system that cannot do this only goes without.
            let _ = self.submit(Action::Reserve, range);
        }
        Some(spare)
    }
}

/// Checked here, because whether the kernel minds depends on the drive and the file system.
fn whole_blocks(memory: &[u8]) -> io::Result<u64> {
    let aligned = memory.is_empty() || memory.as_ptr().addr().is_multiple_of(BLOCK_BYTES);
    if aligned && memory.len().is_multiple_of(BLOCK_BYTES) {
        Ok((memory.len() / BLOCK_BYTES) as u64)
    } else {
        Err(io::Error::new(io::ErrorKind::InvalidInput, "IO must be whole blocks of a Buffer"))
    }
}
