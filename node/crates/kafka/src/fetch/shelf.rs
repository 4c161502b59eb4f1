//! Keeps a connection's cursors between its fetches.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use stripelog_topics::Partition;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::cursor::Cursor;

/// What was read ahead for a consumer that has paused is given up after one or two of these.
const AHEAD_KEPT_FOR: Duration = Duration::from_secs(2);
const CURSOR_KEPT_FOR: Duration = Duration::from_secs(600);

/// By the number of their logs, with when each was put back.
type Cursors = Arc<Mutex<HashMap<u64, (Box<Cursor>, Instant)>>>;

#[derive(Default)]
pub(crate) struct Shelf {
    cursors: Cursors,
    turn: u64,
    sweeper: Option<AbortOnDropHandle<()>>,
}

impl Shelf {
    /// Numbers the connection's fetches, from 1.
    pub(super) fn next_turn(&mut self) -> u64 {
        self.turn += 1;
        self.turn
    }

    pub(super) fn take(&self, partition: &Arc<Partition>) -> Box<Cursor> {
        let kept = self.cursors.lock().remove(&partition.log.number());
        kept.map_or_else(|| Box::new(Cursor::new(partition.clone())), |(cursor, _)| cursor)
    }

    pub(super) fn put_back(&mut self, cursors: impl Iterator<Item = Box<Cursor>>) {
        let now = Instant::now();
        self.cursors.lock().extend(cursors.map(|it| (it.partition.log.number(), (it, now))));
        let cursors = &self.cursors;
        self.sweeper
            .get_or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(sweep(cursors.clone()))));
    }
}

async fn sweep(cursors: Cursors) {
    loop {
        sleep(AHEAD_KEPT_FOR).await;
        let now = Instant::now();
        cursors.lock().retain(|_, (cursor, since)| {
            if now - *since >= AHEAD_KEPT_FOR {
                cursor.give_back_memory();
            }
            now - *since < CURSOR_KEPT_FOR
        });
    }
}
