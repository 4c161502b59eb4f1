//! The io_uring back end.

#![allow(unsafe_code)]

use std::{
    collections::VecDeque,
    io,
    mem::ManuallyDrop,
    os::fd::{AsFd, AsRawFd},
    sync::Arc,
    thread,
    time::Duration,
};

use io_uring::{
    IoUring, cqueue, opcode, squeue,
    types::{Fd, FsyncFlags, SubmitArgs, Timespec},
};
use rustix::{event::PollFlags, io::Errno};
use slab::Slab;

use super::{
    driver::Driver,
    job::{Job, Step},
    signal::Signal,
};

/// Some kernels count the rings as locked memory, and this many entries take two pages. It does not
/// limit the IO in flight: the kernel keeps completions that do not fit.
const ENTRIES: u32 = 64;
/// Flushes, and IO that would block, run on kernel threads. By default there are only four for each
/// CPU, and one hung disk could take them all. They are started on demand.
const KERNEL_THREADS: u32 = 4096;
/// Marks the completions of the watch on the signal's bell. All others bear a job's key.
const BELL: u64 = u64::MAX;

pub struct Uring {
    /// It leaves only in `drop`.
    ring: Option<Ring>,
}

struct Ring {
    kernel: IoUring,
    signal: Arc<Signal>,
    /// A job stays here, with its memory and its file, until the kernel is done with it.
    jobs: ManuallyDrop<Slab<Job>>,
    /// Entries that wait for room in the submission queue.
    backlog: VecDeque<squeue::Entry>,
}

impl Uring {
    pub fn new(signal: Arc<Signal>) -> io::Result<Self> {
        // Since Linux 5.19, completions can wait for a flag to be noticed, with no interrupt.
        let cooperative =
            IoUring::builder().setup_coop_taskrun().setup_taskrun_flag().build(ENTRIES);
        let kernel = cooperative.or_else(|_| IoUring::new(ENTRIES))?;
        // This came with Linux 5.15, later than everything else in use here.
        kernel.submitter().register_iowq_max_workers(&mut [KERNEL_THREADS, 0])?;
        // A sandbox may allow the setup and still refuse the use.
        kernel.submit()?;
        let backlog = VecDeque::from([watch_bell(&signal)]);
        Ok(Self { ring: Some(Ring { kernel, signal, jobs: ManuallyDrop::default(), backlog }) })
    }

    fn ring(&mut self) -> &mut Ring {
        self.ring.as_mut().expect("the ring leaves only in drop")
    }
}

impl Driver for Uring {
    fn start(&mut self, job: Job) {
        let ring = self.ring();
        let key = ring.jobs.insert(job);
        ring.backlog.push_back(next_step(&mut ring.jobs, key));
    }

    fn turn(&mut self, patience: Duration) {
        self.ring().turn(patience);
    }

    fn reap(&mut self) {
        self.ring().reap();
    }
}

impl Drop for Uring {
    fn drop(&mut self) {
        let Some(mut ring) = self.ring.take().filter(|ring| !ring.jobs.is_empty()) else { return };
        // Disk IO cannot be cancelled, and may never end. If no thread can be had to see it out,
        // the jobs are leaked.
        let _ = thread::Builder::new().name("stripelog-drain".into()).spawn(move || {
            while !ring.jobs.is_empty() {
                ring.turn(Duration::from_secs(1));
                ring.reap();
            }
        });
    }
}

impl Ring {
    fn turn(&mut self, patience: Duration) {
        if self.jobs.is_empty() {
            // A wait in the ring would be accounted as iowait, and make an idle store look busy.
            return self.signal.wait(patience);
        }
        let mut queue = self.kernel.submission();
        while let Some(entry) = self.backlog.front() {
            // SAFETY: an entry refers only to the bell, which the ring keeps open, or to the file
            // and the memory of a job. Those stay at one address even if the job moves, and the job
            // is not touched or dropped until the entry's completion is reaped.
            if unsafe { queue.push(entry) }.is_err() {
                break;
            }
            self.backlog.pop_front();
        }
        let kernel_has_work = !queue.is_empty() || queue.taskrun() || queue.cq_overflow();
        drop(queue);

        let entered = if !patience.is_zero() && self.backlog.is_empty() {
            let timeout = Timespec::from(patience);
            self.kernel.submitter().submit_with_args(1, &SubmitArgs::new().timespec(&timeout))
        } else if kernel_has_work {
            self.kernel.submit()
        } else {
            return;
        };
        if let Err(error) = entered {
            // What the kernel did not take stays in the queue for the next turn.
            let passing = [Errno::TIME, Errno::INTR, Errno::AGAIN, Errno::BUSY, Errno::NOMEM];
            let errno = Errno::from_io_error(&error);
            assert!(
                errno.is_some_and(|errno| passing.contains(&errno)),
                "io_uring failed: {error}"
            );
        }
    }

    fn reap(&mut self) {
        for completion in self.kernel.completion() {
            if completion.user_data() == BELL {
                if !cqueue::more(completion.flags()) {
                    self.backlog.push_back(watch_bell(&self.signal));
                }
                continue;
            }
            let (key, code) = (completion.user_data() as usize, completion.result());
            let result = usize::try_from(code).map_err(|_| Errno::from_raw_os_error(-code));
            match self.jobs[key].advance(result) {
                Some(outcome) => self.jobs.remove(key).finish(outcome),
                // On a kernel thread, which may block where this attempt could not.
                None => {
                    let retry = next_step(&mut self.jobs, key).flags(squeue::Flags::ASYNC);
                    self.backlog.push_back(retry);
                }
            }
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // Closing a ring does not wait for its IO, so unfinished jobs must outlive it.
        if self.jobs.is_empty() {
            drop(std::mem::take(&mut *self.jobs));
        }
    }
}

/// Completes each time the bell rings, with no need to read it.
fn watch_bell(signal: &Signal) -> squeue::Entry {
    let watch = opcode::PollAdd::new(Fd(signal.bell().as_raw_fd()), PollFlags::IN.bits().into());
    watch.multi(true).build().user_data(BELL)
}

fn next_step(jobs: &mut Slab<Job>, key: usize) -> squeue::Entry {
    let (file, step) = jobs[key].step();
    let fd = Fd(file.as_fd().as_raw_fd());
    let entry = match step {
        Step::Read { at, into } => {
            opcode::Read::new(fd, into.as_mut_ptr(), into.len() as u32).offset(at).build()
        }
        Step::Write { at, from, flags } => {
            let write = opcode::Write::new(fd, from.as_ptr(), from.len() as u32);
            write.offset(at).rw_flags(flags.bits() as _).build()
        }
        Step::Flush => opcode::Fsync::new(fd).flags(FsyncFlags::DATASYNC).build(),
        Step::Allocate { at, bytes, mode } => {
            opcode::Fallocate::new(fd, bytes).offset(at).mode(mode.bits() as i32).build()
        }
    };
    entry.user_data(key as u64)
}
