//! What the runtime needs from a back end.

use std::time::Duration;

use super::job::Job;

/// Carries out jobs. Dropping it never blocks, and its unfinished jobs go on in the background.
pub trait Driver {
    /// Takes on a job. It reaches the kernel by the next [`Driver::turn`]s at the latest.
    fn start(&mut self, job: Job);

    /// Submits what is queued. Then waits up to `patience` for a job to end or the signal to ring,
    /// and may return early. With no patience and nothing to do, it makes no system call.
    fn turn(&mut self, patience: Duration);

    /// Finishes the jobs that the kernel is done with.
    fn reap(&mut self);
}
