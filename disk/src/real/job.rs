//! One operation on a disk, from its call to its outcome, whichever back end carries it out.

use std::{
    convert::Infallible,
    io,
    ops::Range,
    sync::{Arc, mpsc},
};

use bytes::Bytes;
use futures_channel::oneshot;
use rustix::{
    fs::FallocateFlags,
    io::{Errno, ReadWriteFlags},
};

use super::file::DiskFile;
use crate::{Buffer, Durability};

/// The most that one system call is asked to move: whole blocks, below Linux's limit of 2 GiB.
const STEP_BYTES: usize = 1 << 30;
const PUNCH_HOLE: FallocateFlags = FallocateFlags::PUNCH_HOLE.union(FallocateFlags::KEEP_SIZE);

pub enum Action {
    Read(Buffer),
    Write(Bytes, Durability),
    Flush,
    Discard,
    /// Allocates room past the end of a file.
    Reserve,
}

/// The next system call of a job.
pub enum Step<'a> {
    Read { at: u64, into: &'a mut [u8] },
    Write { at: u64, from: &'a [u8], flags: ReadWriteFlags },
    Flush,
    Allocate { at: u64, bytes: u64, mode: FallocateFlags },
}

/// Held by every unfinished job. Nothing is sent: the channel closes when the last holder is gone.
pub type Busy = mpsc::Sender<Infallible>;

/// It owns all that the kernel uses on its behalf: the memory, and the file with its lock.
pub struct Job {
    file: Arc<DiskFile>,
    action: Action,
    range: Range<u64>,
    moved: usize,
    has_released_ballast: bool,
    reply: oneshot::Sender<io::Result<Action>>,
    _busy: Busy,
}

impl Job {
    pub fn new(
        file: Arc<DiskFile>,
        action: Action,
        range: Range<u64>,
        busy: Busy,
    ) -> (Self, oneshot::Receiver<io::Result<Action>>) {
        let (reply, outcome) = oneshot::channel();
        (
            Self { file, action, range, moved: 0, has_released_ballast: false, reply, _busy: busy },
            outcome,
        )
    }

    pub fn file(&self) -> &DiskFile {
        &self.file
    }

    pub fn step(&mut self) -> (&DiskFile, Step<'_>) {
        let at = self.range.start + self.moved as u64;
        let bytes = self.range.end - at;
        let part = self.moved..self.moved + bytes.min(STEP_BYTES as u64) as usize;
        let step = match &mut self.action {
            Action::Read(buffer) => Step::Read { at, into: &mut buffer[part] },
            Action::Write(data, durability) => {
                let flags = match durability {
                    Durability::Cached => ReadWriteFlags::empty(),
                    Durability::Synchronous => ReadWriteFlags::DSYNC,
                };
                Step::Write { at, from: &data[part], flags }
            }
            Action::Flush => Step::Flush,
            Action::Discard => Step::Allocate { at, bytes, mode: PUNCH_HOLE },
            Action::Reserve => Step::Allocate { at, bytes, mode: FallocateFlags::KEEP_SIZE },
        };
        (&self.file, step)
    }

    /// Takes in the result of a step, and gives the job's outcome unless it needs another.
    pub fn advance(&mut self, result: Result<usize, Errno>) -> Option<io::Result<()>> {
        let moved = match (&self.action, result) {
            (_, Err(Errno::INTR | Errno::AGAIN)) => return None,
            (Action::Discard, Err(Errno::OPNOTSUPP | Errno::NOSYS)) => return Some(Ok(())),
            // Punching a hole can take a block too, to split an extent.
            (Action::Write(..) | Action::Discard, Err(Errno::NOSPC | Errno::DQUOT))
                if self.file.is_file() && !self.has_released_ballast =>
            {
                self.has_released_ballast = true;
                self.file.ballast.release(&*self.file);
                return None;
            }
            (_, Err(errno)) => return Some(Err(errno.into())),
            (Action::Flush | Action::Discard | Action::Reserve, Ok(_)) => return Some(Ok(())),
            (_, Ok(moved)) => moved,
        };
        self.moved += moved;
        if self.range.start + self.moved as u64 >= self.range.end {
            return Some(Ok(()));
        }
        let shrunk = "the disk has become shorter since it was opened";
        (moved == 0).then(|| Err(io::Error::new(io::ErrorKind::UnexpectedEof, shrunk)))
    }

    pub fn finish(self, outcome: io::Result<()>) {
        // First, so that whoever sees the outcome and drops the disk has released its lock.
        drop(self.file);
        // Nobody may be waiting any more.
        let _ = self.reply.send(outcome.map(|()| self.action));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(action: Action) -> Job {
        let folder = tempfile::tempdir().unwrap();
        let file = DiskFile::create(folder.path().join("disk"), 1 << 20).unwrap();
        Job::new(Arc::new(file), action, 100..106, mpsc::channel().0).0
    }

    #[test]
    fn a_short_or_interrupted_write_goes_on_where_it_stopped_and_stays_synchronous() {
        let mut job = job(Action::Write(Bytes::from("abcdef"), Durability::Synchronous));
        for result in [Ok(4), Err(Errno::INTR), Err(Errno::AGAIN)] {
            assert!(job.advance(result).is_none());
            let Step::Write { at, from, flags } = job.step().1 else { panic!("not a write") };
            assert_eq!((at, from, flags), (104, &b"ef"[..], ReadWriteFlags::DSYNC));
        }
        assert!(matches!(job.advance(Ok(2)), Some(Ok(()))));
    }

    #[test]
    fn a_failed_flush_is_never_retried_and_only_a_discard_may_be_unsupported() {
        assert!(matches!(job(Action::Flush).advance(Err(Errno::IO)), Some(Err(_))));
        assert!(matches!(job(Action::Flush).advance(Err(Errno::OPNOTSUPP)), Some(Err(_))));
        assert!(matches!(job(Action::Discard).advance(Err(Errno::OPNOTSUPP)), Some(Ok(()))));
    }
}
