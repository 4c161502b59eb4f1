//! Targets for what lies at the start of a disk.

use bytes::Bytes;
use prost::Message;
use stripelog_disk::{DiskId, FORMAT_VERSION, Label, StoreId, Tier};
use stripelog_ec::block::{self, BLOCK_BYTES, Identity, Kind, PAYLOAD_BYTES};

use super::{Target, Verdict, forge::Forge, with_case};
use crate::format::{ROOT_SLOT_BLOCKS, Slot, SlotTag, root_slot_start};

/// The block of a label.
pub const LABEL: Target = Target {
    run: |input| {
        let identity =
            Identity { kind: Kind::Label, store: 0, epoch: 0, owner: 0, shard: 0, position: 0 };
        let mut block = sealed(input, &identity, [0; 12]);
        let Ok(label) = Label::decode(&block) else { return Verdict::Refused };
        label.encode(&mut block);
        assert_eq!(Label::decode(&block), Ok(label));
        Verdict::Accepted
    },
    sample: || {
        let mut block = vec![0; BLOCK_BYTES];
        let label = Label { store: StoreId(5), disk: DiskId(3), tier: Tier::Hdd, blocks: 300 };
        label.encode(&mut block);
        block[..64].to_vec()
    },
};

/// A root slot on every HDD: its tag, its geometry, and the bands and the WAL that it names.
pub const ROOT_SLOT: Target = Target {
    run: |input| with_case(input, ForgedSlot::try_store),
    sample: || {
        let root = Forge::new().root;
        let body = Slot { reserved_epoch: root.epoch, root }.encode_to_vec().into();
        ForgedSlot { body, version: FORMAT_VERSION, claimed_bytes: None }.encode_to_vec()
    },
};

/// A block that starts with as much of `payload` as fits.
pub(super) fn sealed(payload: &[u8], identity: &Identity, tag: block::Tag) -> Vec<u8> {
    let mut block = payload[..payload.len().min(PAYLOAD_BYTES)].to_vec();
    block.resize(BLOCK_BYTES, 0);
    block::seal(&mut block, identity, tag);
    block
}

#[derive(Message)]
struct ForgedSlot {
    #[prost(bytes = "bytes", tag = "1")]
    body: Bytes,
    #[prost(uint32, tag = "2")]
    version: u32,
    #[prost(uint32, optional, tag = "3")]
    claimed_bytes: Option<u32>,
}

impl ForgedSlot {
    fn try_store(self) -> Verdict {
        let Forge { disks, bands, root, .. } = Forge::new();
        let right = SlotTag::of(&self.body);
        let bytes = self.claimed_bytes.unwrap_or(right.bytes);
        let tag = SlotTag { version: self.version, bytes, ..right }.encode();
        for hdd in root.disks.iter().filter(|disk| disk.is_hdd) {
            for start in [0, 1].map(root_slot_start) {
                let slot = start..start + ROOT_SLOT_BLOCKS;
                for (at, part) in slot.zip(self.body.chunks(PAYLOAD_BYTES)) {
                    let identity = bands.members.context.identity(Kind::Root, 0, hdd.id.into(), at);
                    disks.0[hdd.id as usize].put(at, sealed(part, &identity, tag).into());
                }
            }
        }
        disks.try_everything()
    }
}
