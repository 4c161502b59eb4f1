//! The block: a payload, a tag, and a checksum that also covers where the block belongs.

/// The unit of all IO.
pub const BLOCK_BYTES: usize = 4096;
/// The part of a block that the erasure code protects.
pub const PAYLOAD_BYTES: usize = 4080;
const CHECKSUM_AT: usize = BLOCK_BYTES - 4;

/// Twelve bytes that a block says about itself. Each kind of block gives them its own meaning.
pub type Tag = [u8; 12];

/// What a block is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A disk's label.
    Label = 1,
    /// Part of a root slot.
    Root = 2,
    /// Part of a WAL fragment.
    Ring = 3,
    /// Part of a stripe.
    Band = 4,
}

/// Where a block belongs. It is not stored: the reader must know it, so a stale or misdirected
/// block fails its checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// What the block is for.
    pub kind: Kind,
    /// The store's random identifier.
    pub store: u128,
    /// The epoch of the writer.
    pub epoch: u64,
    /// The band's number, or the disk's for the other kinds.
    pub owner: u64,
    /// The shard within a band, else 0.
    pub shard: u8,
    /// The row in a band, the never-wrapping position in a ring, else the block's number.
    pub position: u64,
}

fn checksum(block: &[u8], identity: &Identity) -> [u8; 4] {
    let mut prefix = [0; 48];
    prefix[..16].copy_from_slice(&identity.store.to_le_bytes());
    prefix[16..24].copy_from_slice(&identity.epoch.to_le_bytes());
    prefix[24..32].copy_from_slice(&identity.owner.to_le_bytes());
    prefix[32..40].copy_from_slice(&identity.position.to_le_bytes());
    prefix[40] = identity.shard;
    prefix[41] = identity.kind as u8;
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&prefix);
    hasher.update(&block[..CHECKSUM_AT]);
    hasher.finalize().to_le_bytes()
}

/// Writes the tag and the checksum behind the payload of `block`, which is one block long.
pub fn seal(block: &mut [u8], identity: &Identity, tag: Tag) {
    block[PAYLOAD_BYTES..CHECKSUM_AT].copy_from_slice(&tag);
    let sum = checksum(block, identity);
    block[CHECKSUM_AT..].copy_from_slice(&sum);
}

/// The tag of `block`, unchecked: good for ruling a block out before paying for its checksum.
pub fn peek_tag(block: &[u8]) -> Tag {
    std::array::from_fn(|at| block[PAYLOAD_BYTES + at])
}

/// The tag of `block`, if the block is whole and was sealed under `identity`.
pub fn verify(block: &[u8], identity: &Identity) -> Option<Tag> {
    (block[CHECKSUM_AT..] == checksum(block, identity)).then(|| peek_tag(block))
}
