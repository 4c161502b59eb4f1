//! The back end that makes blocking calls. Each disk has its own threads, so that a hung disk holds
//! up no other.

use std::{
    collections::{HashMap, VecDeque},
    io::IoSlice,
    os::fd::{AsFd, AsRawFd, RawFd},
    sync::Arc,
    thread,
    time::Duration,
};

use parking_lot::{Condvar, Mutex};

use super::{
    driver::Driver,
    job::{Job, Step},
    signal::Signal,
};

/// Above what the engine keeps in flight on one disk, so that a write never queues behind reads.
const THREADS_PER_DISK: usize = 40;
const STACK_BYTES: usize = 128 << 10;
const IDLE_LIFE: Duration = Duration::from_secs(10);

pub struct Threads {
    signal: Arc<Signal>,
    /// A descriptor is reused only after its last job, so the next disk inherits an idle crew.
    crews: HashMap<RawFd, Arc<Crew>>,
}

impl Threads {
    pub fn new(signal: Arc<Signal>) -> Self {
        Self { signal, crews: HashMap::new() }
    }
}

impl Driver for Threads {
    fn start(&mut self, job: Job) {
        self.crews.entry(job.file().as_fd().as_raw_fd()).or_default().start(job);
    }

    fn turn(&mut self, patience: Duration) {
        self.signal.wait(patience);
    }

    /// The threads finish their own jobs.
    fn reap(&mut self) {}
}

impl Drop for Threads {
    fn drop(&mut self) {
        for crew in self.crews.values() {
            crew.state.lock().dismissed = true;
            crew.called.notify_all();
        }
    }
}

#[derive(Default)]
struct Crew {
    state: Mutex<CrewState>,
    called: Condvar,
}

#[derive(Default)]
struct CrewState {
    queue: VecDeque<Job>,
    threads: usize,
    /// Jobs that are queued or running.
    jobs: usize,
    dismissed: bool,
}

impl Crew {
    fn start(self: &Arc<Self>, job: Job) {
        let mut state = self.state.lock();
        if state.jobs >= state.threads && state.threads < THREADS_PER_DISK {
            let crew = self.clone();
            let builder = thread::Builder::new().name("stripelog-io".into());
            match builder.stack_size(STACK_BYTES).spawn(move || crew.work()) {
                Ok(_) => state.threads += 1,
                Err(error) if state.threads == 0 => return job.finish(Err(error)),
                // The threads that exist will get to it.
                Err(_) => {}
            }
        }
        state.jobs += 1;
        state.queue.push_back(job);
        drop(state);
        self.called.notify_one();
    }

    fn work(&self) {
        while let Some(mut job) = self.next_job() {
            let outcome = loop {
                let result = take_step(&mut job);
                if let Some(outcome) = job.advance(result) {
                    break outcome;
                }
            };
            // First, so that a job started in answer to this one finds this thread free.
            self.state.lock().jobs -= 1;
            job.finish(outcome);
        }
    }

    /// Nothing means that the calling thread has left the crew.
    fn next_job(&self) -> Option<Job> {
        let mut state = self.state.lock();
        while state.queue.is_empty() && !state.dismissed {
            if self.called.wait_for(&mut state, IDLE_LIFE).timed_out() {
                break;
            }
        }
        let job = state.queue.pop_front();
        state.threads -= usize::from(job.is_none());
        job
    }
}

fn take_step(job: &mut Job) -> rustix::io::Result<usize> {
    let (file, step) = job.step();
    match step {
        Step::Read { at, into } => rustix::io::pread(file, into, at),
        Step::Write { at, from, flags } => {
            rustix::io::pwritev2(file, &[IoSlice::new(from)], at, flags)
        }
        Step::Flush => rustix::fs::fdatasync(file).map(|()| 0),
        Step::Allocate { at, bytes, mode } => {
            rustix::fs::fallocate(file, mode, at, bytes).map(|()| 0)
        }
    }
}
