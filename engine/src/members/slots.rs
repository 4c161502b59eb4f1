//! Reads and writes one root slot of one HDD.

use prost::Message;
use stripelog_disk::{Context, DiskId, FORMAT_VERSION, Fault, Member, StoreId, Tier, Traffic};
use stripelog_ec::block::{self, BLOCK_BYTES, Identity, Kind, PAYLOAD_BYTES};

use crate::format::{ROOT_SLOT_BLOCKS, Slot, SlotTag, root_slot_start};

pub(super) const MAX_SLOT_BYTES: usize = ROOT_SLOT_BLOCKS as usize * PAYLOAD_BYTES;

pub(super) enum Found {
    Valid(Box<Slot>),
    /// Torn or damaged.
    Invalid,
    NewerFormat(u32),
}

fn identity_on(store: StoreId, disk: DiskId, position: u64) -> Identity {
    Identity {
        kind: Kind::Root,
        store: store.0,
        epoch: 0,
        owner: disk.0.into(),
        shard: 0,
        position,
    }
}

fn identity(context: &Context, member: &Member, block: u64) -> Identity {
    identity_on(context.store, member.label.disk, block)
}

/// Whether `block` was written as the start of that disk's first slot.
pub(crate) fn starts_first_slot(block: &[u8], store: StoreId, disk: DiskId) -> bool {
    block::verify(block, &identity_on(store, disk, root_slot_start(0))).is_some()
}

pub(super) async fn read_slot(
    context: &Context,
    member: &Member,
    slot: usize,
) -> Result<Found, Fault> {
    let start = root_slot_start(slot);
    let mut blocks = member.read(start, 1).await?;
    let Some(tag) = block::verify(&blocks, &identity(context, member, start)) else {
        return Ok(Found::Invalid);
    };
    let tag = SlotTag::decode(tag);
    let bytes = tag.bytes as usize;
    if tag.version > FORMAT_VERSION {
        return Ok(Found::NewerFormat(tag.version));
    }
    if bytes > MAX_SLOT_BYTES {
        return Ok(Found::Invalid);
    }
    if bytes > PAYLOAD_BYTES {
        blocks = member.read(start, bytes.div_ceil(PAYLOAD_BYTES)).await?;
    }
    let mut body = Vec::with_capacity(blocks.len());
    for (at, block) in (start..).zip(blocks.chunks(BLOCK_BYTES)) {
        if block::verify(block, &identity(context, member, at)) != Some(tag.encode()) {
            return Ok(Found::Invalid);
        }
        body.extend_from_slice(&block[..PAYLOAD_BYTES]);
    }
    body.truncate(bytes);
    Ok(match Slot::decode(&body[..]) {
        Ok(slot) if SlotTag::of(&body).checksum == tag.checksum => Found::Valid(Box::new(slot)),
        _ => Found::Invalid,
    })
}

/// Durably writes an encoded [`Slot`].
pub(super) async fn write_slot(
    context: &Context,
    member: &Member,
    slot: usize,
    body: &[u8],
) -> Result<(), Fault> {
    let start = root_slot_start(slot);
    let tag = SlotTag::of(body).encode();
    let mut blocks = context.pool.take_blocks(body.len().div_ceil(PAYLOAD_BYTES));
    blocks.fill(0);
    let parts = blocks.chunks_mut(BLOCK_BYTES).zip(body.chunks(PAYLOAD_BYTES));
    for (at, (block, part)) in (start..).zip(parts) {
        block[..part.len()].copy_from_slice(part);
        block::seal(block, &identity(context, member, at), tag);
    }
    context.count(Tier::Hdd, Traffic::of_metadata(blocks.len()));
    member.write_durably(start, blocks.freeze()).await
}

/// Gives an HDD its first root, and any disk its label. That comes last, so that a labelled disk is
/// a complete one.
pub(crate) async fn prepare_disk(
    context: &Context,
    member: &Member,
    slot: &[u8],
) -> Result<(), Fault> {
    if member.label.tier == Tier::Hdd {
        for index in 0..2 {
            write_slot(context, member, index, slot).await?;
        }
    }
    member.mend_label().await.map(drop)
}
