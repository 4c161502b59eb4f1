//! Simulated time, and an executor whose every choice comes from one seed.

use std::{
    cell::{Cell, RefCell, RefMut},
    collections::BTreeMap,
    fmt::Debug,
    hash::Hash,
    pin::Pin,
    rc::{Rc, Weak},
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use fastrand::Rng;
use futures_util::{FutureExt, future::LocalBoxFuture};
use parking_lot::Mutex;
use stripelog_disk::{Host, Uptime};

use crate::Trace;

/// What one poll of a task costs, so that IO completes between the polls of a busy task.
const POLL_TIME: Duration = Duration::from_micros(2);
const START_OF_2027_MICROS: i64 = 1_798_761_600_000_000;

/// Events at one time happen in the order in which they were scheduled.
pub(crate) type EventKey = (Duration, u64);

enum Event {
    Wake(Waker),
    Run(Box<dyn FnOnce()>),
}

struct TaskWaker {
    task: u64,
    ready: Arc<Mutex<Vec<u64>>>,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut ready = self.ready.lock();
        if !ready.contains(&self.task) {
            ready.push(self.task);
        }
    }
}

/// A clock, tasks, and the events that are yet to happen.
pub struct World {
    this: Weak<Self>,
    now: Cell<Duration>,
    wall_clock_shift_micros: Cell<i64>,
    booted_at: Cell<Duration>,
    rng: RefCell<Rng>,
    serial: Cell<u64>,
    events: RefCell<BTreeMap<EventKey, Event>>,
    tasks: RefCell<BTreeMap<u64, (LocalBoxFuture<'static, ()>, Waker)>>,
    ready: Arc<Mutex<Vec<u64>>>,
    io_boundaries: Cell<u64>,
    trace: RefCell<Trace>,
}

impl World {
    /// A world at time zero.
    pub fn new(seed: u64) -> Rc<Self> {
        Rc::new_cyclic(|this| Self {
            this: this.clone(),
            now: Cell::default(),
            wall_clock_shift_micros: Cell::new(START_OF_2027_MICROS),
            booted_at: Cell::default(),
            rng: RefCell::new(Rng::with_seed(seed)),
            serial: Cell::new(0),
            events: RefCell::default(),
            tasks: RefCell::default(),
            ready: Arc::default(),
            io_boundaries: Cell::new(0),
            trace: RefCell::default(),
        })
    }

    /// The source of every choice.
    pub fn rng(&self) -> RefMut<'_, Rng> {
        self.rng.borrow_mut()
    }

    /// The record so far.
    pub fn trace(&self) -> RefMut<'_, Trace> {
        self.trace.borrow_mut()
    }

    /// Adds an event to the trace.
    pub fn note(&self, who: &str, event: impl Hash + Debug) {
        self.trace().note(self.now(), false, who, event);
    }

    /// Counts a fault or a rare event, and adds it to the trace.
    pub fn count(&self, who: &str, name: impl Into<&'static str>) {
        let name = name.into();
        self.note(who, name);
        self.trace().count(name);
    }

    /// How many times a disk operation has started or ended.
    pub fn io_boundaries(&self) -> u64 {
        self.io_boundaries.get()
    }

    pub(crate) fn cross_io_boundary(&self, disk: &str, event: impl Hash + Debug) {
        self.trace().note(self.now(), true, disk, event);
        self.io_boundaries.set(self.io_boundaries.get() + 1);
    }

    /// Moves the wall clock, either way.
    pub fn shift_wall_clock(&self, micros: i64) {
        self.wall_clock_shift_micros.set(self.wall_clock_shift_micros.get() + micros);
    }

    pub(crate) fn reboot(&self) {
        self.booted_at.set(self.now());
    }

    /// Resolves after `duration`.
    pub fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()> {
        self.sleep_until(self.now() + duration)
    }

    fn next_serial(&self) -> u64 {
        self.serial.replace(self.serial.get() + 1)
    }

    pub(crate) fn schedule(&self, at: Duration, run: impl FnOnce() + 'static) -> EventKey {
        let key = (at, self.next_serial());
        self.events.borrow_mut().insert(key, Event::Run(Box::new(run)));
        key
    }

    pub(crate) fn cancel(&self, key: EventKey) {
        let cancelled = self.events.borrow_mut().remove(&key);
        drop(cancelled);
    }

    /// Runs `task` beside the others.
    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        let number = self.next_serial();
        let waker = Waker::from(Arc::new(TaskWaker { task: number, ready: self.ready.clone() }));
        waker.wake_by_ref();
        self.tasks.borrow_mut().insert(number, (task.boxed_local(), waker));
    }

    /// Drops every task.
    pub(crate) fn kill_tasks(&self) {
        drop(self.tasks.take());
        self.ready.lock().clear();
    }

    pub(crate) fn forget_events(&self) {
        drop(self.events.take());
    }

    /// Lets one event happen or polls one task. Returns false if nothing can ever happen again.
    pub fn step(&self) -> bool {
        let is_idle = self.ready.lock().is_empty();
        let mut events = self.events.borrow_mut();
        let due = events.first_entry().filter(|first| is_idle || first.key().0 <= self.now());
        if let Some(((at, _), event)) = due.map(|first| first.remove_entry()) {
            drop(events);
            self.now.set(at.max(self.now()));
            match event {
                Event::Wake(waker) => waker.wake(),
                Event::Run(run) => run(),
            }
            return true;
        }
        drop(events);
        if !is_idle {
            self.poll_one_task();
        }
        !is_idle
    }

    fn poll_one_task(&self) {
        let mut ready = self.ready.lock();
        let chosen = self.rng().usize(..ready.len());
        let number = ready.swap_remove(chosen);
        drop(ready);
        self.now.set(self.now() + POLL_TIME);
        let task = self.tasks.borrow_mut().remove(&number);
        if let Some((mut task, waker)) = task
            && task.poll_unpin(&mut Context::from_waker(&waker)).is_pending()
        {
            self.tasks.borrow_mut().insert(number, (task, waker));
        }
    }
}

struct Sleep {
    world: Rc<World>,
    key: EventKey,
    waker: Option<Waker>,
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if self.world.now() >= self.key.0 {
            return Poll::Ready(());
        }
        if !self.waker.as_ref().is_some_and(|waker| waker.will_wake(cx.waker())) {
            self.waker = Some(cx.waker().clone());
            self.world.events.borrow_mut().insert(self.key, Event::Wake(cx.waker().clone()));
        }
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if self.waker.is_some() {
            self.world.cancel(self.key);
        }
    }
}

impl Host for World {
    fn now(&self) -> Duration {
        self.now.get()
    }

    fn wall_clock_micros(&self) -> i64 {
        self.wall_clock_shift_micros.get() + self.now().as_micros() as i64
    }

    fn uptime(&self) -> Uptime {
        let booted_at = self.booted_at.get();
        Uptime { boot: Some(booted_at.as_nanos() as u64), elapsed: self.now() - booted_at }
    }

    fn sleep_until(&self, deadline: Duration) -> LocalBoxFuture<'static, ()> {
        let world = self.this.upgrade().expect("called through an Rc");
        Sleep { world, key: (deadline, self.next_serial()), waker: None }.boxed_local()
    }

    fn random(&self) -> u64 {
        self.rng().u64(..)
    }

    fn mark(&self, branch: &'static str) {
        self.count("engine", branch);
    }
}
