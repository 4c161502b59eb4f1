//! Reads logs, keys and blobs while they change, and reports what it sees.

use std::{rc::Rc, time::Duration};

use fastrand::Rng;
use futures_lite::future::or;
use futures_util::FutureExt;
use stripelog_engine::{Entry, Error, Offset, TimeRange};

use super::{Clients, draw};
use crate::{
    model::{LogUid, Sighting, Violation, ensure},
    plan::spread,
};

/// Enough for a deep index on slow disks.
const DUE_WITHIN: Duration = Duration::from_secs(60);

struct Reader {
    clients: Rc<Clients>,
    rng: Rng,
}

pub(crate) async fn read_for_ever(clients: Rc<Clients>) {
    let shared = clients.shared.clone();
    let mut reader = Reader { clients, rng: shared.rng.borrow_mut().fork() };
    let mut pause = Duration::from_micros(spread(&mut reader.rng, 200, 10_000));
    loop {
        let outcome = match reader.rng.u8(..9) {
            0 => reader.read_key().await,
            1 | 2 => reader.read_blob().await,
            3 => reader.read_bounds().await,
            4 => reader.clients.check_memory().await,
            _ => reader.read_log().await,
        };
        if let Err(violation) = outcome {
            shared.violation.borrow_mut().get_or_insert(violation);
        }
        shared.world.sleep(pause).await;
        // Or the readers would be all that happens while the writer waits.
        pause += pause / 4;
    }
}

impl Reader {
    fn see(&self, sighting: Sighting) {
        if let Sighting::Bounds { log, start, .. } = sighting {
            self.clients.shared.see_start(log, start);
        }
        self.clients.shared.ledger.borrow_mut().see(sighting);
    }

    /// The start and end that a log is known to have reached.
    fn bounds(&self, uid: LogUid) -> Option<(Offset, Offset)> {
        let ledger = self.clients.shared.ledger.borrow();
        ledger.state().logs.get(&uid).map(|log| (log.start, log.end))
    }

    fn judge(&self, error: Error, log: Option<LogUid>) -> Result<(), Violation> {
        match (error, log) {
            (Error::Closed, _) => {}
            (Error::NoSuchLog(_), Some(log)) => self.see(Sighting::Deleted(log)),
            (Error::Trimmed { offset, start, .. }, Some(log)) if offset < start => {
                self.see(Sighting::Bounds { log, start, end: start });
            }
            (Error::Skipped { offsets, .. }, Some(log)) => self.see(Sighting::Gap { log, offsets }),
            (Error::Lost { .. }, _) if self.clients.shared.nemesis.borrow().excuses_reads() => {}
            (error, _) => return Err(format!("a read failed for no good reason: {error}")),
        }
        Ok(())
    }

    async fn read_bounds(&mut self) -> Result<(), Violation> {
        let Some((log, handle)) = self.clients.any_log(&mut self.rng) else { return Ok(()) };
        let Some((start, end)) = self.bounds(log) else { return Ok(()) };
        match handle.info().await {
            Ok(info) => {
                ensure!(
                    info.start >= start && info.end >= end,
                    "{info:?} is behind {start}..{end}"
                );
                self.see(Sighting::Bounds { log, start: info.start, end: info.end });
                Ok(())
            }
            Err(error) => self.judge(error, Some(log)),
        }
    }

    async fn read_log(&mut self) -> Result<(), Violation> {
        let (rng, world) = (&mut self.rng, self.clients.shared.world.clone());
        let Some((log, handle)) = self.clients.any_log(rng) else { return Ok(()) };
        let Some((start, end)) = self.bounds(log) else { return Ok(()) };
        let rng = &mut self.rng;
        let follows = rng.u8(..3) == 0;
        let from = if follows { end } else { Offset(rng.u64(start.0.saturating_sub(2)..=end.0)) };
        let to = if rng.bool() { Offset(u64::MAX) } else { from + rng.u64(1..40) };
        let times = if rng.u8(..4) == 0 { draw::times(rng) } else { TimeRange::ALL };
        let reader = handle.read(from..to).times(times);
        let mut reader = if follows { reader.follow() } else { reader };

        let (mut next, is_whole) = (from, times == TimeRange::ALL);
        for _ in 0..self.rng.u8(1..40) {
            let is_due = is_whole && self.bounds(log).is_some_and(|(_, end)| end > next);
            let patience = if is_due {
                DUE_WITHIN
            } else {
                Duration::from_micros(spread(&mut self.rng, 50, 2_000_000))
            };
            // Giving up drops the future, which must lose nothing.
            let Some(read) =
                or(reader.next().map(Some), world.sleep(patience).map(|()| None)).await
            else {
                let is_excused = !is_due || self.clients.shared.nemesis.borrow().is_restless();
                ensure!(
                    is_excused,
                    "a reader of log #{log} waits at {next}, which is acknowledged"
                );
                continue;
            };
            let has_quit = follows && is_whole && next < to && matches!(read, Ok(None));
            ensure!(!has_quit, "a follower of log #{log} stopped at {next}");
            if !self.take(log, read, &mut next, end.min(to), times)? {
                return Ok(());
            }
            ensure!(from >= start, "a reader got offset {from} of log #{log} after it was trimmed");
        }
        Ok(())
    }

    /// Reports one answer of a reader that has come to `next`, and must get to `end` before it
    /// ends. Says whether it gave an entry.
    fn take(
        &self,
        log: LogUid,
        read: Result<Option<Entry>, Error>,
        next: &mut Offset,
        end: Offset,
        times: TimeRange,
    ) -> Result<bool, Violation> {
        let entries = match read {
            Ok(entry) => Vec::from_iter(entry),
            Err(error) => return self.judge(error, Some(log)).map(|()| false),
        };
        let offsets = *next..entries.first().map_or(end, Entry::end);
        let (has_entry, is_new) = (!entries.is_empty(), offsets.end > *next);
        ensure!(
            is_new || !has_entry,
            "a reader of log #{log} went back from {next} to {}",
            offsets.end
        );
        *next = offsets.end;
        if is_new {
            self.see(Sighting::Entries { log, offsets, times, entries });
        }
        Ok(has_entry)
    }

    async fn read_key(&mut self) -> Result<(), Violation> {
        let key = draw::name(&mut self.rng, "key");
        let version = self.clients.shared.ledger.borrow().state().keys.version(&key);
        match self.clients.store.key(&key).await {
            Ok(value) => self.see(Sighting::Key { key, version, value }),
            Err(error) => self.judge(error, None)?,
        }
        Ok(())
    }

    async fn read_blob(&mut self) -> Result<(), Violation> {
        let name = draw::name(&mut self.rng, "blob");
        let version = self.clients.shared.ledger.borrow().state().blobs.version(&name);
        let blob = match self.clients.store.blob(&name).await {
            Ok(blob) => blob,
            Err(Error::NoSuchBlob(_)) => {
                self.see(Sighting::NoBlob { name, version });
                return Ok(());
            }
            Err(error) => return self.judge(error, None),
        };
        for _ in 0..self.rng.u8(1..5) {
            let at = self.rng.u64(..=blob.len());
            let end = self.rng.u64(at..=blob.len());
            match blob.read(at..end).await {
                Ok(bytes) => {
                    ensure!(
                        bytes.len() as u64 == end - at,
                        "{at}..{end} of {name} gave {} bytes",
                        bytes.len()
                    );
                    self.see(Sighting::Blob {
                        name: name.clone(),
                        version,
                        len: blob.len(),
                        at: at as usize,
                        bytes,
                    });
                }
                Err(error) => return self.judge(error, None),
            }
            // Long enough for the blob to be deleted and its bands to be reused.
            self.clients
                .shared
                .world
                .sleep(Duration::from_micros(spread(&mut self.rng, 1000, 300_000)))
                .await;
        }
        Ok(())
    }
}
