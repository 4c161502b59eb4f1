//! The label, by which a disk is known whatever its path.
//!
//! Its envelope is the same in every format version, so that any release can tell a newer disk from
//! a damaged one:
//!
//! | bytes | content |
//! |---|---|
//! | 0..8 | the magic `STRIPLOG` |
//! | 8..12 | the format version, little-endian |
//! | 12..16 | the length of the body, little-endian |
//! | 16.. | the body, a Protocol Buffers message, then zeros |
//! | 4080..4096 | the block's tag (zeros) and checksum |

use std::{fmt, io, num::ParseIntError, str::FromStr};

use prost::Message;
use stripelog_ec::block::{self, BLOCK_BYTES, Identity, Kind, PAYLOAD_BYTES};

use crate::{BufferPool, Disk, Durability};

/// The version of everything that this release writes to a disk.
pub const FORMAT_VERSION: u32 = 1;
/// The blocks at the start of every disk that belong to its label.
pub const LABEL_BLOCKS: u64 = 16;
/// Where the two copies lie.
pub(crate) const LABEL_COPIES: [u64; 2] = [0, 8];

const MAGIC: &[u8; 8] = b"STRIPLOG";
const VERSION_AT: usize = 8;
const LENGTH_AT: usize = 12;
const BODY_AT: usize = 16;
/// A label is read before anything else is known, so its checksum cannot depend on the store.
const IDENTITY: Identity =
    Identity { kind: Kind::Label, store: 0, epoch: 0, owner: 0, shard: 0, position: 0 };

/// A store's random identifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StoreId(pub u128);

impl fmt::Display for StoreId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:032x}", self.0))
    }
}

impl FromStr for StoreId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u128::from_str_radix(text, 16).map(Self)
    }
}

/// A disk's number within its store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DiskId(pub u32);

impl fmt::Display for DiskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a disk is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tier {
    /// It holds a ring of the WAL.
    Ssd,
    /// It holds roots and bands.
    Hdd,
}

impl Tier {
    /// Its number on disk. That is never 0, which is what a missing field reads as.
    fn number(self) -> u32 {
        match self {
            Self::Ssd => 1,
            Self::Hdd => 2,
        }
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ssd => "ssd",
            Self::Hdd => "hdd",
        })
    }
}

/// Why a disk has no usable label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LabelError {
    /// Nothing there looks like a label.
    #[error("the disk has no Stripelog label")]
    Absent,
    /// There was a label, but it fails its checksum or makes no sense.
    #[error("the disk's Stripelog label is damaged")]
    Damaged,
    /// The label is whole, and was written by a later release.
    #[error(
        "the disk is in format {found}, and this release reads up to format {FORMAT_VERSION}; \
         upgrade Stripelog"
    )]
    NewerFormat {
        /// The label's format version.
        found: u32,
    },
}

/// What a disk says about itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    /// The store that the disk belongs to.
    pub store: StoreId,
    /// The disk's number in that store.
    pub disk: DiskId,
    /// What the disk is used for.
    pub tier: Tier,
    /// The disk's size when it was labelled.
    pub blocks: u64,
}

#[derive(Message)]
struct Body {
    #[prost(bytes = "vec", tag = "1")]
    store: Vec<u8>,
    #[prost(uint32, tag = "2")]
    disk: u32,
    #[prost(uint32, tag = "3")]
    tier: u32,
    #[prost(uint64, tag = "4")]
    blocks: u64,
}

impl Label {
    /// Fills `block`, which is one block long.
    pub fn encode(&self, block: &mut [u8]) {
        let body = Body {
            store: self.store.0.to_le_bytes().to_vec(),
            disk: self.disk.0,
            tier: self.tier.number(),
            blocks: self.blocks,
        }
        .encode_to_vec();
        block.fill(0);
        block[..VERSION_AT].copy_from_slice(MAGIC);
        block[VERSION_AT..LENGTH_AT].copy_from_slice(&FORMAT_VERSION.to_le_bytes());
        block[LENGTH_AT..BODY_AT].copy_from_slice(&(body.len() as u32).to_le_bytes());
        block[BODY_AT..][..body.len()].copy_from_slice(&body);
        block::seal(block, &IDENTITY, [0; 12]);
    }

    /// The label in `block`, which may hold anything.
    pub fn decode(block: &[u8]) -> Result<Label, LabelError> {
        if !block.starts_with(MAGIC) {
            return Err(LabelError::Absent);
        }
        if block.len() != BLOCK_BYTES || block::verify(block, &IDENTITY).is_none() {
            return Err(LabelError::Damaged);
        }
        let number_at = |at: usize| u32::from_le_bytes(std::array::from_fn(|i| block[at + i]));
        let found = number_at(VERSION_AT);
        if found > FORMAT_VERSION {
            return Err(LabelError::NewerFormat { found });
        }
        let body = block[BODY_AT..PAYLOAD_BYTES].get(..number_at(LENGTH_AT) as usize);
        body.and_then(Self::from_body).ok_or(LabelError::Damaged)
    }

    fn from_body(bytes: &[u8]) -> Option<Label> {
        let body = Body::decode(bytes).ok()?;
        Some(Label {
            store: StoreId(u128::from_le_bytes(body.store.try_into().ok()?)),
            disk: DiskId(body.disk),
            tier: [Tier::Ssd, Tier::Hdd].into_iter().find(|tier| tier.number() == body.tier)?,
            blocks: body.blocks,
        })
    }

    /// Writes both copies durably, one after the other, so that a power cut tears at most one.
    pub async fn write(&self, disk: &dyn Disk, pool: &BufferPool) -> io::Result<()> {
        let mut block = pool.take_blocks(1);
        self.encode(&mut block);
        let block = block.freeze();
        for at in LABEL_COPIES {
            disk.write(at, block.clone(), Durability::Synchronous).await?;
        }
        Ok(())
    }

    /// The first good copy. If there is none and a copy could not be read, the answer is that IO
    /// error, because the unread copy may be good.
    pub async fn read(disk: &dyn Disk, pool: &BufferPool) -> io::Result<Result<Label, LabelError>> {
        let mut verdict = LabelError::Absent;
        let mut failure = None;
        for at in LABEL_COPIES.into_iter().filter(|at| *at < disk.blocks()) {
            match disk.read(at, pool.take_blocks(1)).await.map(|block| Self::decode(&block)) {
                Ok(Err(LabelError::Absent)) => {}
                Ok(Err(LabelError::Damaged)) => verdict = LabelError::Damaged,
                Ok(whole) => return Ok(whole),
                Err(error) => failure = Some(error),
            }
        }
        failure.map_or(Ok(Err(verdict)), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LABEL: Label =
        Label { store: StoreId(0xabc << 100 | 7), disk: DiskId(3), tier: Tier::Hdd, blocks: 300 };

    fn encoded() -> Vec<u8> {
        let mut block = vec![0xff; BLOCK_BYTES];
        LABEL.encode(&mut block);
        block
    }

    #[test]
    fn the_byte_format_is_fixed() {
        let block = encoded();
        let expected = [
            b"STRIPLOG\x01\0\0\0\x19\0\0\0\x0a\x10".as_slice(),
            &LABEL.store.0.to_le_bytes(),
            b"\x10\x03\x18\x02\x20\xac\x02\0",
        ];
        assert!(block.starts_with(&expected.concat()));
        assert_eq!(Label::decode(&block), Ok(LABEL));
    }

    #[test]
    fn a_flipped_bit_is_never_a_label_or_a_newer_format() {
        for at in 0..BLOCK_BYTES {
            let mut block = encoded();
            block[at] ^= 2;
            let expected = if at < MAGIC.len() { LabelError::Absent } else { LabelError::Damaged };
            assert_eq!(Label::decode(&block), Err(expected));
        }
    }

    #[test]
    fn a_newer_format_is_reported_whatever_its_body() {
        let mut block = encoded();
        block[VERSION_AT] = 9;
        block[LENGTH_AT..].fill(0xff);
        block::seal(&mut block, &IDENTITY, [0; 12]);
        assert_eq!(Label::decode(&block), Err(LabelError::NewerFormat { found: 9 }));
    }

    #[test]
    fn nonsense_under_a_good_checksum_is_damage() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (0..64).chain([4064, 4065, u32::MAX]) {
            let mut block = encoded();
            block[LENGTH_AT..BODY_AT].copy_from_slice(&u32::to_le_bytes(length));
            random.fill(&mut block[BODY_AT..]);
            block::seal(&mut block, &IDENTITY, [0; 12]);
            assert_eq!(Label::decode(&block), Err(LabelError::Damaged));
        }
    }

    #[test]
    fn a_store_id_reads_back_from_its_text() {
        assert_eq!(StoreId(0xab).to_string(), "000000000000000000000000000000ab");
        assert_eq!(LABEL.store.to_string().parse(), Ok(LABEL.store));
    }
}
