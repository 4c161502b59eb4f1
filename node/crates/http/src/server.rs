//! Serves connections until the node stops.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use futures_util::FutureExt;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use stripelog_access::Listener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::{parts::Parts, routes::Routes, socket::Socket};

/// For a request's headers, counted from the answer before. It is longer than the minute after which
/// many clients come again.
const IDLE_TIME: Duration = Duration::from_secs(75);
/// A connection's buffer lies outside the memory budget. It also limits the headers.
const BUFFER_BYTES: usize = 32 << 10;

/// Answers requests until `stop`, and then finishes those under way. Dropping the future cuts them off.
pub async fn serve(mut listener: Listener, parts: Parts, stop: CancellationToken) {
    let gate = parts.gate.clone();
    let routes = Arc::new(Routes::new(parts, stop.clone()));
    let mut connections = JoinSet::new();
    while let Some(connection) = stop.run_until_cancelled(listener.accept()).await {
        while connections.try_join_next().is_some() {}
        let socket = Socket { connection, pace: gate.pace().of_answers() };
        connections.spawn(converse(socket, routes.clone(), stop.child_token()));
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

async fn converse(mut socket: Socket, routes: Arc<Routes>, stop: CancellationToken) {
    let peer = socket.connection.peer();
    let service = service_fn(|request| routes.answer(peer, request).map(Ok::<_, Infallible>));
    let outcome = {
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(IDLE_TIME).max_buf_size(BUFFER_BYTES);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(&mut socket), service));
        match stop.run_until_cancelled(&mut connection).await {
            Some(outcome) => outcome,
            None => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        }
    };
    if let Err(error) = outcome {
        tracing::debug!(client = %peer.address, %error, "an HTTP connection ended early");
    }
    stop.run_until_cancelled(socket.close()).await;
}
