//! Kills appends, and checks what is left.

use std::{
    env,
    io::{BufRead, Write},
    os::unix::process::ExitStatusExt,
    thread,
    time::Duration,
};

use fastrand::Rng;
use rustix::process::Signal;

use super::{MIB, Store, assert_same, count_lines, lines};

/// A log whose appends keep being killed.
pub struct Victim<'a> {
    store: &'a Store,
    /// What the log is known to hold, from `start` on.
    held: Vec<u8>,
    start: u64,
    /// What the last append was offered, and the end that it acknowledged.
    offered: Vec<u8>,
    acknowledged: u64,
    /// Whether that was a large file, which bypasses the WAL, and not a pipe. They take turns.
    was_bulk: Option<bool>,
}

impl<'a> Victim<'a> {
    pub fn new(store: &'a Store) -> Self {
        store.append("victim", "");
        Self {
            store,
            held: Vec::new(),
            start: 0,
            offered: Vec::new(),
            acknowledged: 0,
            was_bulk: None,
        }
    }

    pub fn survive_many_kills(&mut self, random: &mut Rng) {
        for _ in 0..env::var("STRIPELOG_KILLS").map_or(8, |kills| kills.parse().unwrap()) {
            self.kill_an_append(random);
            if random.bool() {
                // Most likely while it recovers.
                let _killed = self.store.start("status s");
                thread::sleep(Duration::from_micros(random.u64(..60_000)));
            }
            self.check();
            if self.held.len() > 32 * MIB {
                self.start += count_lines(&std::mem::take(&mut self.held));
                self.store.run(&format!("trim s victim --before {}", self.start)).ok();
            }
        }
    }

    /// The moment is counted in acknowledgements, so it is as good on a slow machine as on a fast.
    pub fn kill_an_append(&mut self, random: &mut Rng) {
        let is_bulk = self.was_bulk.map_or_else(|| random.bool(), |was_bulk| !was_bulk);
        self.was_bulk = Some(is_bulk);
        self.offered = lines(random.u64(..), if is_bulk { 33 * MIB } else { 24 * MIB });
        if random.u8(..4) == 0 {
            // A line that is long enough to bypass the WAL.
            let at = random.usize(..8 * MIB);
            self.offered[at..at + 5 * MIB].fill(b'x');
        }
        let last_ack =
            self.start + count_lines(&self.held) + random.u64(..count_lines(&self.offered));
        let waits_for_acks = random.u8(..6) > 0;
        // With so little memory, it flushes and checkpoints all the time.
        let memory = random.choice(["16MiB", "64MiB", "256MiB"]).unwrap();
        let (in_file, in_pipe) =
            self.offered.split_at(if is_bulk { self.offered.len() } else { 0 });
        self.store.write("offered", in_file);
        // The pipe stays open, so that the process is still there to be killed.
        let line = format!("append s victim offered - --acks --memory {memory}");
        let mut append = self.store.start(&line);
        let (mut stdin, stdout) = (append.stdin.take().unwrap(), append.stdout.take().unwrap());
        let mut acks = stdout.lines().map(|line| line.unwrap().parse::<u64>().unwrap());
        self.acknowledged = thread::scope(|scope| {
            scope.spawn(|| stdin.write_all(in_pipe));
            let seen = waits_for_acks.then(|| acks.find(|&end| end > last_ack)).flatten();
            thread::sleep(Duration::from_micros(
                random.u64(..if waits_for_acks { 3_000 } else { 60_000 }),
            ));
            append.signal(Signal::KILL);
            acks.last().or(seen).unwrap_or(0)
        });
        let outcome = append.finish();
        assert_eq!(outcome.status.signal(), Some(Signal::KILL.as_raw()), "{}", outcome.stderr);
    }

    /// The log has all that was ever read or acknowledged, and only what was offered, in order.
    pub fn check(&mut self) {
        let log = self.store.run("read s victim").ok();
        let (old, new) = log.split_at(self.held.len().min(log.len()));
        assert_same(old, &self.held);
        assert_same(new, &self.offered[..new.len().min(self.offered.len())]);
        let end = self.start + count_lines(&log);
        assert!(end >= self.acknowledged, "it ends at {end}, before {}", self.acknowledged);
        (self.held, self.offered) = (log, Vec::new());
    }
}
