//! Writes any bytes into the sample store with the engine's own writers, and so with right
//! checksums.

use super::{
    Verdict,
    memory::finish,
    usage::{Disks, options},
};
use crate::{
    Result,
    band::{Bands, Content},
    catalog::Catalog,
    format::{Extent, Kind, Link, Root},
    members::Roots,
    store::{Loaded, load},
};

pub(super) struct Forge {
    pub disks: Disks,
    pub bands: Bands,
    pub catalog: Catalog,
    /// As it was found.
    pub root: Root,
    roots: Roots,
}

impl Forge {
    pub fn new() -> Self {
        finish(Self::open(Disks::sample())).expect("the sample is sound")
    }

    async fn open(disks: Disks) -> Result<Self> {
        let Loaded { bands, catalog, roots, .. } = load(disks.machine(), &options()).await?;
        bands.members.activate();
        Ok(Self { disks, bands, catalog, root: roots.latest().clone(), roots })
    }

    /// Puts `bytes` in bands, unless they are too many.
    pub fn store(&self, kind: Kind, bytes: &[u8]) -> Option<Vec<Extent>> {
        let written = self.bands.write(kind, [bytes].into_iter(), Content::Metadata);
        let written = finish(written).ok()?;
        self.bands.space.table().hold(&written.extents);
        Some(written.extents.clone())
    }

    /// Adds a link to the checkpoint chain, and tries the store.
    pub fn try_with_link(mut self, encoded: &[u8]) -> Verdict {
        let Some(extents) = self.store(Kind::Chain, encoded) else { return Verdict::Refused };
        self.root.chain.push(Link { extents, is_base: false });
        self.bands.space.table().describe_in(&mut self.root);
        finish(self.roots.publish(&self.bands.members, self.root)).expect("the disks work");
        self.disks.try_everything()
    }
}
