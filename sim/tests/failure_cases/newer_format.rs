use stripelog_disk::{FORMAT_VERSION, LABEL_BLOCKS};
use stripelog_ec::block::{self, Identity, Kind};
use stripelog_engine::{Error, StoreId};

use crate::{records::SMALL, rig::Rig};

const NEWER: u32 = FORMAT_VERSION + 1;
/// Just one HDD is newer, so the others would be enough to go on with.
const DISK: usize = 8;

fn assert_refused(block: u64, make_newer: impl FnOnce(&mut [u8], StoreId)) {
    let rig = Rig::new();
    let (store, log) = rig.open_log("log");
    rig.append(&log, 3, SMALL);
    let id = rig.wait(store.status()).unwrap().id;
    rig.crash();
    rig.disks[DISK].media().tamper(block, |bytes| make_newer(bytes, id));

    let refusal = rig.assert_untouched_by(|| rig.open(rig.options.clone())).unwrap_err();
    let Error::NewerFormat { disk, found } = refusal else { panic!("{refusal}") };
    assert_eq!((disk, found), (format!("hdd{DISK}"), NEWER));
}

#[test]
fn a_newer_format_in_a_label_is_refused_and_nothing_is_written() {
    assert_refused(0, |label, _| {
        let identity =
            Identity { kind: Kind::Label, store: 0, epoch: 0, owner: 0, shard: 0, position: 0 };
        label[8..12].copy_from_slice(&NEWER.to_le_bytes());
        block::seal(label, &identity, block::peek_tag(label));
    });
}

#[test]
fn a_newer_format_in_a_root_is_refused_and_nothing_is_written() {
    assert_refused(LABEL_BLOCKS, |root, StoreId(store)| {
        let (owner, position) = (DISK as u64, LABEL_BLOCKS);
        let identity = Identity { kind: Kind::Root, store, epoch: 0, owner, shard: 0, position };
        let mut tag = block::verify(root, &identity).expect("the first slot is here");
        tag[..4].copy_from_slice(&NEWER.to_le_bytes());
        block::seal(root, &identity, tag);
    });
}
