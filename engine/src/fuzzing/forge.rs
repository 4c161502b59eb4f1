//! Writes any bytes into the sample store with the engine's own writers, and so with right
//! checksums.

use std::rc::Rc;

use super::{
    Verdict,
    memory::{finish, host},
    usage::{Disks, options},
};
use crate::{
    Result,
    band::Bands,
    catalog::Catalog,
    checkpoint,
    format::{Extent, Link, Root},
    members::{Members, Roots, elect, gather},
    space::{Kind, Space, Table},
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
        let gathered = gather(host(), disks.offered(), None, &options()).await?;
        let roots = elect(&gathered.context, &gathered.present).await?.expect("a root").roots;
        let root = roots.latest().clone();
        let members =
            Members::new(gathered.context, root.geometry()?, &root.disks, &gathered.present);
        members.activate();
        let members = Rc::new(members);
        let space = Space::new(Table::new(members.clone(), &root)?);
        let bands = Bands::new(members, space, &options());
        let catalog = checkpoint::restore(&bands, &root).await?;
        Ok(Self { disks, bands, catalog, root, roots })
    }

    /// Puts `bytes` in bands, unless they are too many.
    pub fn store(&self, kind: Kind, bytes: &[u8]) -> Option<Vec<Extent>> {
        let written = self.bands.write(kind, [bytes].into_iter(), bytes.len() as u64, 0);
        let written = finish(written).ok()?;
        self.bands.space.table().hold(&written.extents);
        Some(written.extents.clone())
    }

    /// Adds a link to the checkpoint chain, and tries the store.
    pub fn try_with_link(mut self, encoded: &[u8]) -> Verdict {
        let Some(extents) = self.store(Kind::Chain, encoded) else { return Verdict::Refused };
        self.root.chain.push(Link { extents });
        self.bands.space.table().describe_in(&mut self.root);
        finish(self.roots.publish(&self.bands.members, self.root)).expect("the disks work");
        self.disks.try_everything()
    }
}
