//! What paths are, lie on and hold.

use std::{
    fs::{self, OpenOptions},
    os::unix::fs::{FileExt, MetadataExt, symlink},
    path::Path,
};

use rustix::fs::{CWD, FileType, Mode};
use stripelog_disk::{
    LabelError,
    real::{Backend, Content, DiskFile, OpenError, Probe},
};

use crate::{labels::LABEL, root::*, support::*};

fn probe(path: impl AsRef<Path>) -> Probe {
    Probe::of(path).unwrap()
}

fn poke(path: &Path, at: u64, bytes: &[u8]) {
    OpenOptions::new().write(true).open(path).unwrap().write_all_at(bytes, at).unwrap();
}

fn check_found_and_wiped(path: &Path, name: &str) {
    let content = Content::of(path).unwrap();
    assert!(content.to_string().contains(name), "{content} instead of {name}");
    DiskFile::open(path).unwrap().wipe_signatures().unwrap();
    assert_eq!(Content::of(path).unwrap(), Content::Blank);
}

#[test]
fn links_are_one_disk_and_neighbours_share_a_drive() {
    let (folder, path) = blank_file(4096);
    let [hard, soft, neighbour] = ["hard", "soft", "other"].map(|name| folder.path().join(name));
    fs::hard_link(&path, &hard).unwrap();
    symlink(&path, &soft).unwrap();
    assert!(matches!(Probe::of(&neighbour), Err(OpenError::Absent { .. })));
    let _held = DiskFile::create(&neighbour, 4096).unwrap();

    let disk = probe(&path);
    assert_eq!([probe(hard).identity, probe(soft).identity], [disk.identity; 2]);
    assert_ne!(probe(&neighbour).identity, disk.identity);
    assert!(probe(&neighbour).shared_drive(&disk).is_some());
    assert_eq!(probe(folder.path()).drives, disk.drives);
}

#[test]
fn two_nodes_of_a_device_are_one_disk() {
    let Some(device) = LoopDevice::blank(DISK_BYTES, 512) else { return };
    let (node, number) = (device.backing_file.with_extension("node"), fs::metadata(&device.path));
    rustix::fs::mknodat(CWD, &node, FileType::BlockDevice, Mode::RUSR, number.unwrap().rdev())
        .unwrap();
    assert_eq!(probe(node), probe(&device.path));
}

#[test]
fn a_file_on_a_loop_device_lies_on_the_drive_of_the_backing_file() {
    let Some(ext4) = Mounted::ext4() else { return };
    let backing_file = &ext4.device.as_ref().unwrap().backing_file;
    assert_eq!(probe(ext4.path()).drives, probe(backing_file).drives);
}

#[test]
fn btrfs_is_seen_through_though_its_device_numbers_are_made_up() {
    let Some(device) = LoopDevice::blank(128 << 20, 512) else { return };
    let drives = probe(&device.path).drives;
    let Some(_) = tool("mkfs.btrfs -q", &device.path) else { return };
    let Some(btrfs) = Mounted::new("btrfs", Some(device)) else { return };
    let subvolume = btrfs.path().join("subvolume");
    let Some(_) = tool("btrfs subvolume create", &subvolume) else { return };
    assert_eq!(probe(subvolume).drives, drives);
}

#[test]
fn memory_is_recognised_also_through_a_loop_device() {
    let (Some(tmpfs), Some(ramfs)) = (Mounted::new("tmpfs", None), Mounted::new("ramfs", None))
    else {
        return;
    };
    let file = tmpfs.path().join("disk");
    DiskFile::create(&file, DISK_BYTES).unwrap();
    let Some(device) = LoopDevice::over(&file, 512) else { return };
    assert!([&file, ramfs.path(), &device.path].iter().all(|path| probe(path).is_in_memory()));
    assert_eq!(probe(&file).shared_drive(&probe(ramfs.path())), None);
}

/// Formats a file with a real tool, where that is installed.
fn check_tool(command: &str, name: &str) {
    let (_folder, path) = blank_file(320 << 20);
    if tool(command, &path).is_some() {
        check_found_and_wiped(&path, name);
    }
}

#[test]
fn what_real_tools_make_is_named_and_wiped() {
    check_tool("mkfs.ext4 -q", "ext4");
    check_tool("mkfs.xfs -q", "XFS");
    check_tool("mkfs.btrfs -q", "btrfs");
    check_tool("mkfs.fat -F 16", "a FAT");
    check_tool("mkfs.fat -F 32", "a FAT");
    check_tool("mkswap", "swap");
    check_tool("sgdisk --clear", "GPT");
}

#[test]
fn signatures_at_either_end_are_named_and_wiped() {
    let end = DISK_BYTES + 1536;
    let (_folder, path) = blank_file(end);
    let raid = &0xa92b_4efc_u32.to_le_bytes()[..];
    for (at, magic, name) in [
        (4096, raid, "RAID"),
        (DISK_BYTES - 8192, raid, "RAID"),
        (DISK_BYTES - 65_536, raid, "RAID"),
        (0, b"LUKS\xba\xbe", "LUKS"),
        (512, b"LABELONE", "LVM"),
        (135 << 10, &0x00ba_b10c_u64.to_le_bytes(), "ZFS"),
        (3, b"NTFS    ", "NTFS"),
        (510, b"\x55\xaa", "MBR"),
        (end - 512, b"EFI PART", "GPT"),
        (70_000, b"x", "unknown"),
        (end - 1, b"x", "unknown"),
    ] {
        poke(&path, at, magic);
        check_found_and_wiped(&path, name);
    }
    assert_eq!(fs::metadata(&path).unwrap().len(), end);
}

#[test]
fn tiny_files_are_probed_and_wiped_too() {
    for bytes in [1, 511, 4097] {
        let (_folder, path) = blank_file(bytes);
        poke(&path, bytes - 1, b"x");
        check_found_and_wiped(&path, "unknown");
    }
}

#[test]
fn a_label_outranks_a_signature_unless_that_has_replaced_its_first_copy() {
    let (_folder, path) = blank_file(DISK_BYTES);
    let (runtime, disk) = attach(Backend::Auto, &path);
    runtime.block_on(LABEL.write(&*disk, &pool())).unwrap();
    let content_after = |at, bytes: &[u8]| {
        poke(&path, at, bytes);
        Content::of(&path).unwrap()
    };
    assert_eq!(content_after(65_600, b"_BHRfS_M"), Content::Stripelog(Ok(LABEL)));
    assert_eq!(content_after(0, &[0; 4096]), Content::Foreign("a btrfs file system"));
    assert_eq!(content_after(65_600, &[0; 8]), Content::Stripelog(Ok(LABEL)));
    assert_eq!(content_after(33_000, b"x"), Content::Stripelog(Err(LabelError::Damaged)));
}
