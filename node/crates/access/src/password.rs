//! Checks passwords that clients send as they are: with SASL PLAIN and HTTP Basic.

use std::{collections::HashMap, sync::Arc, thread::available_parallelism};

use parking_lot::Mutex;
use ring::hmac;
use subtle::ConstantTimeEq;
use tokio::{sync::Semaphore, task::spawn_blocking};

use crate::{
    principal::{Directory, LoginError, Principal},
    verifier::{Mechanism, random},
};

const MECHANISM: Mechanism = Mechanism::Sha256;
/// A few seconds' worth.
const MAX_WAITING: usize = 2048;

pub(crate) struct Passwords {
    /// Made at the start, and never stored.
    key: hmac::Key,
    /// By user, a keyed hash of the password that was last right, since HTTP sends it each time.
    proven: Mutex<HashMap<String, (hmac::Tag, Principal)>>,
    queue: Semaphore,
    /// Wrong passwords can take at most half of the cores.
    workers: Arc<Semaphore>,
}

impl Passwords {
    pub fn new() -> Self {
        let workers = available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        Self {
            key: hmac::Key::new(hmac::HMAC_SHA256, &random::<32>()),
            proven: Mutex::default(),
            queue: Semaphore::new(MAX_WAITING),
            workers: Arc::new(Semaphore::new(workers)),
        }
    }

    pub async fn check(
        &self,
        directory: &Directory,
        name: &str,
        password: &[u8],
    ) -> Result<Principal, LoginError> {
        let tag = hmac::sign(&self.key, password);
        if let Some(principal) = self.recall(name, &tag) {
            return Ok(principal);
        }
        let _place = self.queue.try_acquire().map_err(|_| LoginError::Busy)?;
        let worker = self.workers.clone().acquire_owned().await;
        // A client that opens many connections at once pays for the first.
        if let Some(principal) = self.recall(name, &tag) {
            return Ok(principal);
        }
        let (claim, password) = (directory.claim(MECHANISM, name), password.to_vec());
        let checked = spawn_blocking(move || {
            (claim.verifier.accepts(MECHANISM, &password).then_some(claim), worker)
        });
        let (claim, _worker) = checked.await.map_err(|_| LoginError::Busy)?;
        let principal = claim.ok_or(LoginError::Wrong)?.proven()?;
        let mut proven = self.proven.lock();
        proven.retain(|_, (_, principal)| principal.is_current());
        proven.insert(name.to_owned(), (tag, principal.clone()));
        Ok(principal)
    }

    fn recall(&self, name: &str, tag: &hmac::Tag) -> Option<Principal> {
        let (known, principal) = self.proven.lock().get(name).cloned()?;
        (bool::from(known.as_ref().ct_eq(tag.as_ref())) && principal.is_current())
            .then_some(principal)
    }
}
