//! The write path: a commit is admitted, bypasses the WAL if it is large, is given its place in the
//! WAL, and is applied and answered once that is durable.

mod admission;
mod bypass;
mod lane;
mod outlook;
mod plan;
mod queue;
mod request;
mod sequencer;

use std::{
    cell::RefCell,
    rc::Rc,
    task::{Context, Waker},
};

use futures_channel::oneshot;
use stripelog_wal::{Position, Stream, Writer};

use crate::{
    Error, Options,
    band::Bands,
    catalog::{Catalog, Load},
    format::Timestamp,
    space::Pin,
};
use admission::{Admission, Reservation, Verdict};
use bypass::{Bypass, Judged};
pub(crate) use lane::{Lane, Ticket};
use queue::Queue;
pub use request::check_name;
pub(crate) use request::{Answer, Change, Changes, Outputs, Request};
use request::{Failure, tickets};
pub(crate) use sequencer::Answered;
use sequencer::Sequencer;

#[derive(PartialEq, Eq)]
enum Mode {
    Running,
    /// Commits wait for a new stream.
    Paused,
    /// Commits fail, for this reason.
    Refusing(String),
}

pub(crate) struct Committer {
    bands: Rc<Bands>,
    mode: Mode,
    queue: Queue,
    admission: Admission,
    bypass: Bypass,
    sequencer: Sequencer,
    answered: Answered,
    is_checkpointing: bool,
    /// Whether the first commit in the queue waits for memory or space.
    is_starved: bool,
    waker: Waker,
}

impl Committer {
    pub fn new(bands: Rc<Bands>, catalog: Rc<RefCell<Catalog>>, options: &Options) -> Self {
        let admission = Admission::new(bands.clone(), catalog.clone(), options);
        Self {
            mode: Mode::Paused,
            queue: Queue::new(options.chunk_bytes),
            bypass: Bypass::new(bands.clone(), catalog.clone()),
            sequencer: Sequencer::new(
                bands.clone(),
                catalog,
                options,
                admission.max_record_bytes(),
            ),
            admission,
            bands,
            answered: Answered::default(),
            is_checkpointing: false,
            is_starved: false,
            waker: Waker::noop().clone(),
        }
    }

    pub fn submit(&mut self, request: Request) {
        self.queue.push(request);
    }

    /// Submits a change of the engine's own.
    pub fn submit_own(&mut self, change: Change) -> oneshot::Receiver<Answer> {
        let (mut request, answer) = Request::new([change].into());
        request.caller.weight = 0;
        self.submit(request);
        self.waker.wake_by_ref();
        answer
    }

    /// Moves every commit as far as it can go. Returns what those that ended no longer take.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Answered {
        self.waker.clone_from(cx.waker());
        loop {
            let mut progressed = self.bypass.poll_writes(cx);
            if self.mode == Mode::Running {
                progressed |= self.advance();
            }
            progressed |= self.sequencer.poll(cx, &mut self.answered);
            if let Mode::Refusing(cause) = &self.mode {
                while let Some(Request { changes, caller }) = self.queue.pop() {
                    let failure = Failure::new(Error::Unwritable(cause.clone()), tickets(changes));
                    self.answered.answer(caller, Err(failure));
                }
            }
            self.admission.release(std::mem::take(&mut self.answered.load));
            if !progressed {
                self.admission.declare_need();
                return std::mem::take(&mut self.answered);
            }
        }
    }

    /// Says whether any commit moved.
    fn advance(&mut self) -> bool {
        self.is_starved = false;
        if self.queue.is_empty() && self.bypass.is_empty() {
            return false;
        }
        let now = Timestamp(self.bands.members.context.host.wall_clock_micros());
        self.admission.declare_need();
        let queued = self.queue.len();
        while let Some((request, bulky_bytes)) = self.queue.front() {
            let is_backlog = bulky_bytes.is_some_and(|bytes| {
                bytes + self.bypass.unwritten_bytes() >= self.admission.backlog_bytes()
            });
            if !is_backlog && self.sequencer.wal.is_backed_up() {
                break;
            }
            let (reservation, outcome) =
                match self.admission.consider(request, is_backlog, self.is_checkpointing) {
                    Verdict::Admit(reservation) => (reservation, Ok(None)),
                    Verdict::Refuse(error) => (Reservation::default(), Err(error)),
                    Verdict::Wait => {
                        self.is_starved = true;
                        break;
                    }
                };
            let request = self.queue.pop().expect("just seen");
            if let Some(judged) = self.bypass.offer(Judged { request, reservation, outcome }) {
                self.sequencer.enter(judged, now);
            }
        }
        let mut progressed = self.queue.len() < queued;
        if !self.bypass.is_empty() {
            // After a fault, the next epoch must choose the disks first.
            if self.bands.members.is_settled() {
                self.admission.declare_need();
                progressed |=
                    self.bypass.start_writes(|| self.admission.has_space(Load::default()));
            }
            for judged in self.bypass.take_ready() {
                self.sequencer.enter(judged, now);
                progressed = true;
            }
        }
        progressed
    }

    pub fn wal(&self) -> &Writer {
        &self.sequencer.wal
    }

    pub fn bypass_bytes(&self) -> usize {
        self.admission.bypass_bytes()
    }

    pub fn is_starved(&self) -> bool {
        self.is_starved
    }

    /// Whether every commit has its answer.
    pub fn is_idle(&self) -> bool {
        self.queue.is_empty() && self.bypass.is_empty() && self.sequencer.is_empty()
    }

    /// Whether a commit has been promised space in bands, and has not entered the WAL yet.
    pub fn is_bypassing(&self) -> bool {
        !self.bypass.is_empty()
    }

    pub fn is_writing(&self) -> bool {
        self.bypass.is_writing() || self.sequencer.wal.is_writing()
    }

    /// Why commits fail, if they do.
    pub fn refusal(&self) -> Option<&str> {
        match &self.mode {
            Mode::Refusing(cause) => Some(cause),
            _ => None,
        }
    }

    /// Hands over the pins of the bypass entries that the checkpoint will index.
    pub fn begin_checkpoint(&mut self) -> Vec<Pin> {
        self.is_checkpointing = true;
        std::mem::take(&mut self.sequencer.pins)
    }

    /// `released` is where the published root starts the WAL, if one was published.
    pub fn end_checkpoint(&mut self, released: Option<Position>) {
        self.is_checkpointing = false;
        if let Some(position) = released {
            self.sequencer.wal.release(position);
        }
        self.wake();
    }

    /// Has the commits looked at again, after something that they may wait for has changed.
    pub fn wake(&mut self) {
        self.is_starved = false;
        self.waker.wake_by_ref();
    }

    /// Starts no more writes.
    pub fn pause(&mut self) {
        if self.mode == Mode::Running {
            self.mode = Mode::Paused;
        }
        self.sequencer.wal.pause();
    }

    /// Goes on in a new stream. No write may be under way.
    pub fn resume(&mut self, stream: Stream, start: Position) {
        self.sequencer.wal.start(stream, start);
        self.mode = Mode::Running;
        self.wake();
    }

    /// Fails every commit until [`Committer::resume`]. No write may be under way.
    pub fn refuse(&mut self, cause: String) {
        self.sequencer.abandon(&cause, &mut self.answered);
        for judged in self.bypass.take_all() {
            self.admission.release(judged.reservation.load);
            self.queue.push(judged.request);
        }
        self.mode = Mode::Refusing(cause);
        self.wake();
    }
}
