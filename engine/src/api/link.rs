//! What all handles of one store share. When the last of them goes, the store closes.

use std::{
    pin::{Pin, pin},
    rc::Rc,
    sync::Arc,
    task::{Context, Poll},
    thread::ThreadId,
};

use futures_channel::oneshot;
use futures_util::{
    FutureExt,
    future::{Either, select},
};

use super::{Pending, Store, Wait};
use crate::{
    Error, Result,
    commit::{Changes, Outputs, Request},
    store::{Inbox, Opened, Parts},
};

pub(crate) struct Link {
    pub inbox: Arc<Inbox>,
    pub bypass_bytes: usize,
    pub chunk_bytes: usize,
    /// The engine's thread, if it has its own.
    thread: Option<ThreadId>,
}

impl Drop for Link {
    fn drop(&mut self) {
        let closed = self.inbox.close();
        // Not by joining the thread, which the kernel keeps for as long as a disk hangs.
        if self.may_block() {
            let _ = closed.wait();
        }
    }
}

/// Waits for an engine to open its store.
pub(crate) async fn open(
    opened: oneshot::Receiver<Result<Opened>>,
    thread: Option<ThreadId>,
) -> Result<Store> {
    let stopped = || Error::CannotOpen("the engine stopped unexpectedly".to_owned());
    let (inbox, bypass_bytes, chunk_bytes) =
        opened.await.unwrap_or_else(|_| Err(stopped()))?.accept();
    Ok(Store { link: Arc::new(Link { inbox, bypass_bytes, chunk_bytes, thread }) })
}

/// The answer to a query that is already on its way.
pub(super) struct Reply<T>(oneshot::Receiver<Result<T>>);

impl<T> Future for Reply<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        self.0.poll_unpin(cx).map(|reply| reply.unwrap_or(Err(Error::Closed)))
    }
}

impl Link {
    /// Whether the engine runs on while this thread waits for it.
    fn may_block(&self) -> bool {
        self.thread.is_some_and(|engine| engine != std::thread::current().id())
    }

    pub(super) fn submit<T>(&self, changes: Changes, convert: fn(Outputs) -> T) -> Pending<T> {
        let (request, answer) = Request::new(changes);
        let weight = request.caller.weight;
        let submitted = self.inbox.submit(request);
        // Nobody awaits those commits, so blocking is the only back-pressure left.
        if submitted == Some(true) && self.may_block() {
            self.inbox.wait_out_flood();
        }
        Pending::new(submitted.map(|_| answer), self.inbox.clone(), weight, convert)
    }

    /// Looks at the engine's state.
    pub(super) fn look<T: Send + 'static>(
        &self,
        look: impl FnOnce(&Parts) -> Result<T> + Send + 'static,
    ) -> Reply<T> {
        let (sender, reply) = oneshot::channel();
        self.inbox.ask(Box::new(move |parts| {
            let _ = sender.send(look(parts));
            None
        }));
        Reply(reply)
    }

    /// Runs a task on the engine's thread, for as long as the reply is wanted.
    pub(super) fn run<T: Send + 'static, Task: Future<Output = Result<T>> + 'static>(
        &self,
        task: impl FnOnce(Rc<Parts>) -> Task + Send + 'static,
    ) -> Reply<T> {
        let (mut sender, reply) = oneshot::channel();
        self.inbox.ask(Box::new(move |parts| {
            let task = task(parts.clone());
            let answer = async move {
                let outcome = match select(pin!(task), sender.cancellation()).await {
                    Either::Left((outcome, _)) => outcome,
                    Either::Right(_) => return,
                };
                let _ = sender.send(outcome);
            };
            Some(answer.boxed_local())
        }));
        Reply(reply)
    }
}
