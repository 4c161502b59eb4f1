//! What every part of one open store needs in order to do IO.

use std::{cell::Cell, rc::Rc};

use stripelog_ec::block::{Identity, Kind};

use crate::{BufferPool, Host, StoreId, Tier, Traffic};

/// The host, the memory and the traffic counters of one open store.
pub struct Context {
    /// Time and randomness.
    pub host: Rc<dyn Host>,
    /// Memory for IO.
    pub pool: BufferPool,
    /// The store that every block belongs to.
    pub store: StoreId,
    traffic: [Cell<Traffic>; 2],
}

impl Context {
    /// A context whose counters start at zero.
    pub fn new(host: Rc<dyn Host>, pool: BufferPool, store: StoreId) -> Rc<Self> {
        Rc::new(Self { host, pool, store, traffic: Default::default() })
    }

    /// The identity of a block of this store, in shard 0.
    pub fn identity(&self, kind: Kind, epoch: u64, owner: u64, position: u64) -> Identity {
        Identity { kind, store: self.store.0, epoch, owner, shard: 0, position }
    }

    /// Notes that a rare branch ran.
    pub fn mark(&self, branch: impl Into<&'static str>) {
        self.host.mark(branch.into());
    }

    /// Adds to a tier's traffic.
    pub fn count(&self, tier: Tier, more: Traffic) {
        let mut traffic = self.traffic(tier);
        traffic += more;
        self.traffic[tier as usize].set(traffic);
    }

    /// A tier's traffic so far.
    pub fn traffic(&self, tier: Tier) -> Traffic {
        self.traffic[tier as usize].get()
    }
}
