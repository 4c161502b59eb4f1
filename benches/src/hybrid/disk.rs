//! A disk with a thread that writes to it, so that several work at once.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::Path,
    sync::{
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc::{self, Receiver, Sender},
    },
    thread,
};

use anyhow::Result;
use rustix::fs::OFlags;
use stripelog_engine::Bytes;

use crate::device::{Moved, open_direct};

type Job = Box<dyn FnOnce(&File) + Send>;
pub type Ticket = Receiver<io::Result<()>>;

pub struct Disk {
    file: File,
    jobs: Sender<Job>,
    written: AtomicU64,
    read: AtomicU64,
}

impl Disk {
    pub fn open(path: &Path, flags: OFlags) -> Result<Self> {
        let (file, (jobs, queue)) = (open_direct(path, flags)?, mpsc::channel::<Job>());
        let shared = file.try_clone()?;
        thread::spawn(move || queue.iter().for_each(|job| job(&shared)));
        Ok(Self { file, jobs, written: AtomicU64::new(0), read: AtomicU64::new(0) })
    }

    fn submit(&self, job: impl FnOnce(&File) -> io::Result<()> + Send + 'static) -> Ticket {
        let (done, ticket) = mpsc::channel();
        // If the thread is gone, the ticket says so.
        let _ = self.jobs.send(Box::new(move |file| drop(done.send(job(file)))));
        ticket
    }

    pub fn write(&self, bytes: Bytes, at: u64) -> Ticket {
        self.written.fetch_add(bytes.len() as u64, Relaxed);
        self.submit(move |file| file.write_all_at(&bytes, at))
    }

    /// Writes after the write before, going round within about `span` bytes.
    pub fn append(&self, bytes: Bytes, span: u64) -> Ticket {
        let at = self.written.fetch_add(bytes.len() as u64, Relaxed) % span;
        self.submit(move |file| file.write_all_at(&bytes, at))
    }

    pub fn flush(&self) -> Ticket {
        self.submit(File::sync_data)
    }

    pub fn read(&self, buffer: &mut [u8], at: u64) -> io::Result<()> {
        self.read.fetch_add(buffer.len() as u64, Relaxed);
        self.file.read_exact_at(buffer, at)
    }

    pub fn take_counts(&self) -> Moved {
        Moved { written: self.written.swap(0, Relaxed), read: self.read.swap(0, Relaxed) }
    }
}

pub fn wait(tickets: Vec<Ticket>) -> Result<()> {
    tickets.iter().try_for_each(|ticket| Ok(ticket.recv()??))
}
