//! The two copies of a label.

use stripelog_disk::{DiskId, Durability, Label, LabelError, StoreId, Tier, real::Backend};

use crate::support::*;

pub const LABEL: Label =
    Label { store: StoreId(9), disk: DiskId(2), tier: Tier::Ssd, blocks: DISK_BLOCKS };

#[test]
fn either_copy_is_enough() {
    let (_folder, path) = blank_file(DISK_BYTES);
    let (runtime, disk) = attach(Backend::Auto, &path);
    let read = || runtime.block_on(Label::read(&*disk, &pool())).unwrap();
    assert_eq!(read(), Err(LabelError::Absent));

    let mut torn = pool().take_blocks(1);
    LABEL.encode(&mut torn);
    torn[2048..].fill(1);
    let (torn, other) = (torn.freeze(), noise(1, 1));
    for (damage, expected) in [
        (vec![(0, &torn)], Ok(LABEL)),
        (vec![(0, &other)], Ok(LABEL)),
        (vec![(8, &torn)], Ok(LABEL)),
        (vec![(0, &torn), (8, &other)], Err(LabelError::Damaged)),
        (vec![(0, &other), (8, &torn)], Err(LabelError::Damaged)),
    ] {
        runtime.block_on(LABEL.write(&*disk, &pool())).unwrap();
        for (block, bytes) in damage {
            runtime.block_on(disk.write(block, bytes.clone(), Durability::Cached)).unwrap();
        }
        assert_eq!(read(), expected);
    }
}

#[test]
fn an_unreadable_copy_is_never_taken_for_an_absent_label() {
    let (_folder, path) = blank_file(DISK_BYTES);
    let (runtime, disk) = attach(Backend::Auto, &path);
    std::fs::write(&path, [0; 4096]).unwrap();
    assert!(runtime.block_on(Label::read(&*disk, &pool())).is_err());
}

#[test]
fn an_empty_file_has_no_label() {
    let (_folder, path) = blank_file(0);
    let (runtime, disk) = attach(Backend::Auto, &path);
    assert_eq!(runtime.block_on(Label::read(&*disk, &pool())).unwrap(), Err(LabelError::Absent));
}
