//! The checkpoint chain: one link with the whole state, and a bounded run of changes after it.

use std::collections::BTreeMap;

use prost::Message;

use crate::{
    Error, Result,
    band::Bands,
    catalog::Catalog,
    format::{Delta, Link, Malformed, Root},
    space::Kind,
};

/// Opening costs a seek for each link.
const MAX_LINKS: usize = 16;

pub(super) struct Chain {
    pub links: Vec<Link>,
}

impl Chain {
    /// Whether the next link should start the chain anew.
    pub fn is_long(&self) -> bool {
        let Some((whole, changes)) = self.links.split_first() else { return true };
        self.links.len() >= MAX_LINKS
            || changes.iter().map(Link::bytes).sum::<u64>() > whole.bytes()
    }

    /// Writes a link. If it `is_whole`, it replaces the others.
    pub async fn extend(&mut self, bands: &Bands, delta: Delta, is_whole: bool) -> Result<()> {
        let encoded = delta.encode_to_vec();
        drop(delta);
        let parts = [&encoded[..]].into_iter();
        let written = bands.write(Kind::Chain, parts, encoded.len() as u64, 0).await?;
        let mut table = bands.space.table();
        table.hold(&written.extents);
        if is_whole {
            self.links.drain(..).for_each(|link| table.release(&link.extents));
        }
        drop(table);
        self.links.push(Link { extents: written.extents });
        Ok(())
    }
}

/// Reads the chain that `root` names into a catalog and the band table.
pub(crate) async fn restore(bands: &Bands, root: &Root) -> Result<Catalog> {
    let mut catalog = Catalog::new(root.segment_bytes);
    let mut records = BTreeMap::new();
    for link in &root.chain {
        let encoded = bands.read(link.extents.iter()).await.map_err(|cause| {
            Error::CannotOpen(format!("the pages of its checkpoint cannot be read: {cause}"))
        })?;
        // From a slice, so that keys are copies and do not keep the whole link in memory.
        let mut delta = Delta::decode(&encoded[..]).map_err(|_| Malformed("checkpoint"))?;
        records.extend(delta.bands.drain(..).map(|record| (record.id, record)));
        records.retain(|_, record| record.live_bytes > 0);
        catalog.restore(delta)?;
    }
    bands.space.table().load(root, records.into_values())?;
    catalog.resume_reclaims();
    Ok(catalog)
}
