//! The one way from callers' threads to the engine's.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    task::Waker,
};

use event_listener::{Event, Listener};
use futures_channel::oneshot;
use futures_util::future::LocalBoxFuture;
use parking_lot::Mutex;

use super::Parts;
use crate::{
    Latencies, Result,
    commit::{Answered, Request},
    format::LogId,
};

/// Runs on the engine's thread, and may leave a task to run there.
pub(crate) type Query =
    Box<dyn FnOnce(&std::rc::Rc<Parts>) -> Option<LocalBoxFuture<'static, ()>> + Send>;

#[derive(Default)]
pub(super) struct Mail {
    pub commits: Vec<Request>,
    pub queries: Vec<Query>,
}

#[derive(Default)]
struct State {
    mail: Mail,
    engine: Option<Waker>,
    is_closed: bool,
    /// Of the commits that have no answer yet.
    weight: usize,
    /// Of those whose futures were dropped. The engine may subtract before the future adds.
    abandoned_weight: isize,
    latencies: Latencies,
    closers: Vec<oneshot::Sender<Result<()>>>,
    ending: Option<Result<()>>,
}

pub(crate) struct Inbox {
    state: Mutex<State>,
    limit_bytes: usize,
    room: Event,
    next_log: AtomicU64,
}

impl Inbox {
    pub(super) fn new(limit_bytes: usize) -> Self {
        Self {
            state: Mutex::default(),
            limit_bytes,
            room: Event::new(),
            next_log: AtomicU64::new(0),
        }
    }

    /// Callers number new logs and blobs, so that they can use one before it is durable.
    pub fn new_log_id(&self) -> LogId {
        LogId(self.next_log.fetch_add(1, Relaxed))
    }

    pub(super) fn number_logs_from(&self, first: u64) {
        self.next_log.store(first, Relaxed);
    }

    /// Hands the letter back if the store is closed, to be dropped outside the lock.
    fn post<T>(&self, letter: T, put: impl FnOnce(&mut State, T)) -> Result<(), T> {
        let mut state = self.state.lock();
        if state.is_closed {
            return Err(letter);
        }
        put(&mut state, letter);
        let engine = state.engine.take();
        drop(state);
        engine.into_iter().for_each(Waker::wake);
        Ok(())
    }

    /// Says whether the store took it, and if so whether abandoned commits are past their limit.
    pub fn submit(&self, request: Request) -> Option<bool> {
        let mut is_flooded = false;
        let posted = self.post(request, |state, request| {
            state.weight += request.caller.weight;
            state.mail.commits.push(request);
            is_flooded = self.is_flooded(state);
        });
        posted.ok().map(|()| is_flooded)
    }

    /// Drops the query if the store is closed.
    pub fn ask(&self, query: Query) {
        let _ = self.post(query, |state, query| state.mail.queries.push(query));
    }

    pub fn note_abandoned(&self, weight: usize) {
        self.state.lock().abandoned_weight += weight as isize;
    }

    fn is_flooded(&self, state: &State) -> bool {
        !state.is_closed && state.abandoned_weight > self.limit_bytes as isize
    }

    /// Blocks while abandoned commits are past their limit.
    pub fn wait_out_flood(&self) {
        loop {
            let room = self.room.listen();
            if !self.is_flooded(&self.state.lock()) {
                return;
            }
            room.wait();
        }
    }

    fn has_room(&self) -> bool {
        let state = self.state.lock();
        state.is_closed || state.weight < self.limit_bytes
    }

    pub async fn ready(&self) {
        while !self.has_room() {
            let room = self.room.listen();
            if !self.has_room() {
                room.await;
            }
        }
    }

    /// Takes no more mail. The receiver gets the outcome of closing.
    pub fn close(&self) -> oneshot::Receiver<Result<()>> {
        let _ = self.post((), |state, ()| state.is_closed = true);
        self.room.notify(usize::MAX);
        let (closer, closed) = oneshot::channel();
        let mut state = self.state.lock();
        match &state.ending {
            Some(ending) => drop(closer.send(ending.clone())),
            None => state.closers.push(closer),
        }
        closed
    }

    /// Swaps the mail for `empty`. Says whether the store is closed.
    pub(super) fn collect(&self, empty: &mut Mail, engine: &Waker) -> bool {
        let mut state = self.state.lock();
        std::mem::swap(&mut state.mail, empty);
        if state.engine.is_none() {
            state.engine = Some(engine.clone());
        }
        state.is_closed
    }

    pub(super) fn note_answered(&self, answered: &Answered) {
        if answered.weight > 0 {
            let mut state = self.state.lock();
            state.weight -= answered.weight;
            state.latencies.add(&answered.latencies);
            state.abandoned_weight -= answered.abandoned_weight as isize;
            drop(state);
            self.room.notify(usize::MAX);
        }
    }

    pub fn latencies(&self) -> Latencies {
        self.state.lock().latencies
    }

    /// Says how the engine ended, and drops the mail that it never saw.
    pub(super) fn end(&self, ending: Result<()>) {
        drop(self.close());
        let mut state = self.state.lock();
        let (mail, closers) = (std::mem::take(&mut state.mail), std::mem::take(&mut state.closers));
        state.ending = Some(ending.clone());
        drop(state);
        drop(mail);
        closers.into_iter().for_each(|closer| drop(closer.send(ending.clone())));
    }
}
