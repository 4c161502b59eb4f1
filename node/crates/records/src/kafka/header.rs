//! The 61 bytes that a batch starts with.

use bytes::{Buf, BufMut};

use super::error::BadBatch;

pub(crate) const HEADER_BYTES: usize = 61;
/// The base offset, length and leader epoch, which the broker fills in and the checksum leaves out.
pub(crate) const PREFIX_BYTES: usize = 16;
/// The length counts the bytes after it.
const LENGTH_END: usize = 12;
const CHECKSUM_END: usize = 21;
const MAGIC: u8 = 2;

const CODEC_BITS: u16 = 0b111;
const HAS_BROKER_TIME: u16 = 1 << 3;
const TRANSACTION_BITS: u16 = 0b11 << 4;

/// The idempotent producer of a batch, and the batch's place among those it sent to the partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Producer {
    /// What the broker gave it.
    pub id: i64,
    /// Rises when it starts its sequences anew.
    pub epoch: i16,
    /// The number of the batch's first record.
    pub sequence: i32,
}

/// What a batch says of itself.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub(crate) attributes: u16,
    pub(crate) last_offset_delta: i32,
    pub(crate) base_millis: i64,
    pub(crate) max_millis: i64,
    /// `None` unless it is idempotent.
    pub producer: Option<Producer>,
    pub(crate) records: u32,
}

impl Header {
    /// Reads the header of `batch`, which must be exactly one batch.
    pub fn of(batch: &[u8]) -> Result<Self, BadBatch> {
        match batch.get(PREFIX_BYTES) {
            Some(&old @ (0 | 1)) => return Err(BadBatch::OldFormat(old)),
            Some(&MAGIC) if batch.len() >= HEADER_BYTES => {}
            _ => return Err(BadBatch::Malformed("it has no header of format 2")),
        }
        if (&batch[8..]).get_u32() as usize != batch.len() - LENGTH_END {
            return Err(BadBatch::Malformed("a partition takes exactly one whole batch at a time"));
        }
        let mut fields = &batch[CHECKSUM_END..];
        Ok(Self {
            attributes: fields.get_u16(),
            last_offset_delta: fields.get_i32(),
            base_millis: fields.get_i64(),
            max_millis: fields.get_i64(),
            producer: Some(Producer {
                id: fields.get_i64(),
                epoch: fields.get_i16(),
                sequence: fields.get_i32(),
            })
            .filter(|producer| producer.id >= 0),
            records: fields.get_u32(),
        })
    }

    pub(crate) fn empty(millis: i64) -> Self {
        let (base_millis, max_millis) = (millis, millis);
        Self {
            attributes: 0,
            last_offset_delta: -1,
            base_millis,
            max_millis,
            producer: None,
            records: 0,
        }
    }

    /// Writes itself over the start of `batch`, whose records follow. Leaves the prefix out.
    pub(crate) fn seal(&self, batch: &mut [u8]) {
        let producer = self.producer.unwrap_or(Producer { id: -1, epoch: -1, sequence: -1 });
        let mut fields = &mut batch[CHECKSUM_END..];
        fields.put_u16(self.attributes);
        fields.put_i32(self.last_offset_delta);
        fields.put_i64(self.base_millis);
        fields.put_i64(self.max_millis);
        fields.put_i64(producer.id);
        fields.put_i16(producer.epoch);
        fields.put_i32(producer.sequence);
        fields.put_u32(self.records);
        let checksum = checksum(batch);
        let mut fields = &mut batch[PREFIX_BYTES..];
        fields.put_u8(MAGIC);
        fields.put_u32(checksum);
    }

    /// Whether its records must be inflated to be read.
    pub fn is_compressed(&self) -> bool {
        self.codec() != 0
    }

    pub(crate) fn codec(&self) -> u16 {
        self.attributes & CODEC_BITS
    }

    pub(crate) fn uncompressed(self) -> Self {
        Self { attributes: self.attributes & !CODEC_BITS, ..self }
    }

    pub(crate) fn is_transactional(&self) -> bool {
        self.attributes & TRANSACTION_BITS != 0
    }

    /// The time that a consumer gives a record with this `delta`.
    pub(crate) fn millis(&self, delta: i64) -> i64 {
        match self.attributes & HAS_BROKER_TIME {
            0 => self.base_millis.wrapping_add(delta),
            _ => self.max_millis,
        }
    }
}

fn checksum(batch: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(&batch[CHECKSUM_END..])
}

/// Whether `batch`, which has a header, matches its checksum.
pub(crate) fn is_intact(batch: &[u8]) -> bool {
    (&batch[PREFIX_BYTES + 1..]).get_u32() == checksum(batch)
}

/// The prefix of a batch of `len` bytes. The leader's epoch is always 0.
pub(crate) fn prefix(base_offset: u64, len: usize) -> [u8; PREFIX_BYTES] {
    let mut prefix = [0; PREFIX_BYTES];
    let mut fields = &mut prefix[..];
    fields.put_u64(base_offset);
    fields.put_u32((len - LENGTH_END) as u32);
    prefix
}
