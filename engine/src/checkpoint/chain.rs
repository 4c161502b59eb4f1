//! The checkpoint chain: the whole state, and a bounded run of changes after it.

use std::{collections::BTreeMap, pin::pin};

use futures_util::{StreamExt, stream};
use prost::Message;
use stripelog_disk::Priority;

use crate::{
    Error, Result,
    band::{Bands, Content},
    catalog::Catalog,
    format::{Delta, Kind, Link, Malformed, Root},
};

/// Opening costs a read for each link, so a small state gets few.
const LINKS: std::ops::RangeInclusive<u64> = 16..=4096;
/// A large one gets more, so that writing it anew costs each checkpoint only about this much.
const BASE_BYTES_PER_LINK: u64 = 128 << 10;
const LINKS_READ_AT_ONCE: usize = 2;

pub(super) struct Chain {
    pub links: Vec<Link>,
}

impl Chain {
    /// Whether the next checkpoint should start the chain anew. The state takes `state_bytes` in
    /// memory, and less in a link.
    pub fn is_long(&self, state_bytes: u64) -> bool {
        let (base, changes) = self.links.split_at(self.links.partition_point(|link| link.is_base));
        let bytes = |links: &[Link]| links.iter().map(Link::bytes).fold(0, u64::saturating_add);
        let most = (bytes(base) / BASE_BYTES_PER_LINK).clamp(*LINKS.start(), *LINKS.end());
        // While the state is mostly new, writing it anew would save an opening little.
        let is_outweighed = bytes(changes) > bytes(base) && bytes(&self.links) > state_bytes / 2;
        let has_shrunk = bytes(base) > 2 * state_bytes + BASE_BYTES_PER_LINK;
        base.is_empty() || changes.len() as u64 + 1 >= most || is_outweighed || has_shrunk
    }

    /// Drops all links. Their space is not freed until a root without them is published.
    pub fn clear(&mut self, bands: &Bands) {
        self.links.drain(..).for_each(|link| bands.space.table().release(&link.extents));
    }

    pub async fn extend(&mut self, bands: &Bands, delta: Delta, is_base: bool) -> Result<()> {
        let encoded = delta.encode_to_vec();
        drop(delta);
        let written =
            bands.write(Kind::Chain, [&encoded[..]].into_iter(), Content::Metadata).await?;
        bands.space.table().hold(&written.extents);
        self.links.push(Link { extents: written.extents, is_base });
        Ok(())
    }
}

/// Reads the chain that `root` names into a catalog and the band table.
pub(crate) async fn restore(bands: &Bands, root: &Root) -> Result<Catalog> {
    let mut catalog = Catalog::new(root.segment_bytes);
    let mut records = BTreeMap::new();
    let reads = root.chain.iter().map(|link| bands.read(link.extents.iter(), Priority::Urgent));
    let mut links = pin!(stream::iter(reads).buffered(LINKS_READ_AT_ONCE));
    while let Some(encoded) = links.next().await {
        let encoded = encoded.map_err(|cause| {
            Error::CannotOpen(format!("the pages of its checkpoint cannot be read: {cause}"))
        })?;
        // From a slice, so that keys are copies and do not keep the whole link in memory.
        let mut delta = Delta::decode(&encoded[..]).map_err(|_| Malformed("checkpoint"))?;
        records.extend(delta.bands.drain(..).map(|record| (record.id, record)));
        catalog.restore(delta)?;
    }
    bands.space.table().load(root, records.into_values().filter(|record| record.live_bytes > 0))?;
    catalog.resume()?;
    Ok(catalog)
}
