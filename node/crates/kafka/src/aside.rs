//! Runs long work for the processor where it holds up no connection.

use std::{num::NonZeroUsize, sync::LazyLock, thread::available_parallelism};

use kafka_protocol::ResponseError;
use tokio::{sync::Semaphore, task::spawn_blocking};

use crate::refusal::{Refusal, Result};

/// More at once would be no faster, and each may be inflating a batch.
static CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(available_parallelism().map_or(1, NonZeroUsize::get)));

pub(crate) async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let core = CORES.acquire().await;
    let done = spawn_blocking(move || {
        let _core = core;
        work()
    })
    .await;
    done.map_err(|error| Refusal::new(ResponseError::UnknownServerError, error))
}
