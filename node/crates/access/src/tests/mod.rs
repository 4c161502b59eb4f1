//! The gate on a real store.

mod listening;
mod logins;

use stripelog_engine::{Init, Store};
use tempfile::TempDir;

use crate::{AccessOptions, Gate, Grant, Peer};

struct Fixture {
    gate: Gate,
    store: Store,
    _folder: TempDir,
}

impl Fixture {
    async fn new(options: AccessOptions) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Init::new(&folder).ssd_size(2 << 20).hdd_size(12 << 20).create().unwrap();
        let store = Store::open(&folder).await.unwrap();
        Self { gate: Gate::open(store.clone(), options).await.unwrap(), store, _folder: folder }
    }

    /// The user `ann`, whose password is `secret`, may read `app-`.
    async fn with_user() -> Self {
        let fixture = Self::new(AccessOptions::default()).await;
        fixture.gate.users().add("ann", "secret", &grants("read:app-")).await.unwrap();
        fixture
    }
}

fn grants(text: &str) -> Vec<Grant> {
    text.split_whitespace().map(|it| it.parse().unwrap()).collect()
}

/// Only a description: nothing connects.
fn peer(address: &str, is_encrypted: bool) -> Peer {
    let address = address.parse().unwrap();
    Peer { address, local_address: address, is_encrypted }
}
