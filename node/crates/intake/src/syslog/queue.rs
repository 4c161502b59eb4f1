//! Gathers the messages of all senders, and stores them in the order in which they were read.

use std::{net::IpAddr, sync::Arc, time::Duration};

use stripelog_access::Right;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    time::{Instant, sleep, timeout_at},
};
use tokio_util::sync::CancellationToken;

use super::message;
use crate::{
    Intake, IntakeError,
    lines::without_bom,
    object::Writer,
    records::{Converted, Records},
};

/// Apart from the gate's budget, so that a stalled store cannot fill that with syslog.
const QUEUE_BYTES: usize = 16 << 20;
/// What a message takes in the queue beyond its bytes.
const OVERHEAD_BYTES: usize = 96;
/// No sender waits for an answer, so a group is given time to fill: it compresses, and spares the SSDs.
const GATHERING: Duration = Duration::from_millis(50);
const GROUP_BYTES: usize = 1 << 20;
const RETRY_AFTER: Duration = Duration::from_secs(1);

struct Message {
    bytes: Box<[u8]>,
    sender: IpAddr,
    _room: OwnedSemaphorePermit,
}

/// The way in. Once all its clones are gone, the [`Drain`] ends.
#[derive(Clone)]
pub struct Queue {
    messages: mpsc::UnboundedSender<Message>,
    room: Arc<Semaphore>,
}

pub struct Drain(mpsc::UnboundedReceiver<Message>);

pub fn new() -> (Queue, Drain) {
    let (messages, drain) = mpsc::unbounded_channel();
    (Queue { messages, room: Arc::new(Semaphore::new(QUEUE_BYTES)) }, Drain(drain))
}

impl Queue {
    /// Waits for room.
    pub async fn push(&self, bytes: &[u8], sender: IpAddr) {
        if let Ok(room) = self.room.clone().acquire_many_owned(cost(bytes)).await {
            self.send(bytes, sender, room);
        }
    }

    /// `false` if there is no room.
    pub fn offer(&self, bytes: &[u8], sender: IpAddr) -> bool {
        let room = self.room.clone().try_acquire_many_owned(cost(bytes));
        room.map(|room| self.send(bytes, sender, room)).is_ok()
    }

    fn send(&self, bytes: &[u8], sender: IpAddr, _room: OwnedSemaphorePermit) {
        let len =
            bytes.iter().rposition(|it| !matches!(it, b'\n' | b'\r' | 0)).map_or(0, |at| at + 1);
        let bytes = without_bom(&bytes[..len]);
        if !bytes.trim_ascii_start().is_empty() {
            // The drain outlives every queue.
            let _ = self.messages.send(Message { bytes: bytes.into(), sender, _room });
        }
    }
}

fn cost(bytes: &[u8]) -> u32 {
    (bytes.len() + OVERHEAD_BYTES) as u32
}

impl Drain {
    /// Until `stop`, it keeps the topic's quota, and tries again while the store refuses.
    pub async fn run(mut self, intake: &Intake, stop: &CancellationToken) {
        let topic = &intake.options().syslog_topic;
        while let Some((group, bytes)) = self.gather().await {
            let (count, records) = (group.len() as u64, intake.records(topic, None));
            let stored = match intake.work(bytes, move || convert(&group, records)).await {
                Ok(converted) => store(intake, &converted, stop).await,
                Err(error) => Err(error),
            };
            if let Err(error) = stored {
                tracing::error!(%error, count, "syslog messages are dropped");
                intake.metrics().syslog_dropped.inc_by(count);
            }
            let pause = intake.gate().charge(None, Right::Write, [(&**topic, bytes as u64)]);
            if !pause.is_zero() {
                stop.run_until_cancelled(sleep(pause)).await;
            }
        }
    }

    /// Some messages, and their length.
    async fn gather(&mut self) -> Option<(Vec<Message>, usize)> {
        let first = self.0.recv().await?;
        let (mut bytes, mut group) = (first.bytes.len(), vec![first]);
        let _ = timeout_at(Instant::now() + GATHERING, async {
            while bytes < GROUP_BYTES
                && let Some(message) = self.0.recv().await
            {
                bytes += message.bytes.len();
                group.push(message);
            }
        })
        .await;
        Some((group, bytes))
    }
}

fn convert(group: &[Message], mut records: Records) -> Result<Converted, IntakeError> {
    let mut json = Writer::default();
    for Message { bytes, sender, .. } in group {
        match message::write(bytes, *sender, &records.clock, &mut json) {
            Some(time) => records.push_written(time, json.bytes())?,
            None => records.push_unparsed(None, bytes)?,
        }
    }
    Ok(records.finish(group.iter().map(|it| it.bytes.len()).sum()))
}

async fn store(
    intake: &Intake,
    converted: &Converted,
    stop: &CancellationToken,
) -> Result<(), IntakeError> {
    let mut has_warned = false;
    loop {
        let taken = intake.store(&intake.options().syslog_topic, None, converted).await;
        intake.metrics().count("syslog", taken.as_ref().ok());
        match taken {
            Err(error) if !stop.is_cancelled() => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!(%error, "syslog messages wait until they can be stored");
                }
                stop.run_until_cancelled(sleep(RETRY_AFTER)).await;
            }
            done => return done.map(drop),
        }
    }
}
