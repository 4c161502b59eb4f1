//! From a path down to the drives that hold it, by way of sysfs.

use std::{
    fmt,
    fs::{self, Metadata},
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::{Path, PathBuf},
};

use super::mounts::Mount;

/// Paths in sysfs may come from another mount namespace, where they can lead in a circle.
const MOST_LAYERS: u32 = 16;

/// Something that fails as a whole: a drive, or a file system whose drives cannot be seen.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Drive {
    /// The kernel's name, such as `sda` or `nvme0n1`, or a description of the file system.
    pub name: String,
    /// The model, if the drive tells it.
    pub model: Option<String>,
    /// The serial number, if the drive tells it.
    pub serial: Option<String>,
    /// Whether the kernel takes it for a spinning disk. Virtual disks often claim to be.
    pub is_rotational: Option<bool>,
    /// Whether it is tmpfs, ramfs, zram or a RAM disk.
    pub is_memory: bool,
}

impl fmt::Display for Drive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.model, &self.serial) {
            (Some(model), Some(serial)) => write!(f, "{} ({model}, serial {serial})", self.name),
            (Some(model), None) => write!(f, "{} ({model})", self.name),
            (None, Some(serial)) => write!(f, "{} (serial {serial})", self.name),
            (None, None) => f.write_str(&self.name),
        }
    }
}

pub fn under(path: &Path, metadata: &Metadata) -> Vec<Drive> {
    under_node(path, metadata, 0)
}

fn under_path(path: &Path, layer: u32) -> Option<Vec<Drive>> {
    let metadata = fs::metadata(path).ok().filter(|_| layer < MOST_LAYERS)?;
    Some(under_node(path, &metadata, layer + 1))
}

fn under_node(path: &Path, metadata: &Metadata, layer: u32) -> Vec<Drive> {
    let is_device = metadata.file_type().is_block_device();
    let number = if is_device { metadata.rdev() } else { metadata.dev() };
    let number = format!("{}:{}", rustix::fs::major(number), rustix::fs::minor(number));
    if let Ok(device) = Path::new("/sys/dev/block").join(&number).canonicalize() {
        under_device(&device, layer)
    } else if !is_device && let Some(mount) = Mount::of(path, &number) {
        under_mount(&mount, layer)
    } else {
        vec![Drive { name: format!("device {number}"), ..Drive::default() }]
    }
}

/// For file systems whose device number is not that of a block device.
fn under_mount(mount: &Mount, layer: u32) -> Vec<Drive> {
    let Mount { device, file_system, source, upper_folder } = mount;
    let is_memory = ["tmpfs", "ramfs", "devtmpfs", "rootfs", "hugetlbfs"].contains(&&**file_system);
    let source_is_device =
        fs::metadata(source).is_ok_and(|node| node.file_type().is_block_device());
    let below = match upper_folder {
        Some(folder) => under_path(folder, layer),
        None if is_memory || !source_is_device => None,
        None => btrfs_devices(Path::new(source))
            .map(|devices| under_devices(&devices, layer))
            .or_else(|| under_path(Path::new(source), layer)),
    };
    below.unwrap_or_else(|| {
        let name = match &**file_system {
            "zfs" => format!("ZFS pool {}", source.split('/').next().unwrap_or(source)),
            _ => format!("{file_system} file system {device}"),
        };
        vec![Drive { name, is_memory, ..Drive::default() }]
    })
}

/// All devices of the mounted btrfs that `member` is one of. The mount table names only one.
fn btrfs_devices(member: &Path) -> Option<Vec<PathBuf>> {
    let member = member.canonicalize().ok()?;
    let file_systems = entries(Path::new("/sys/fs/btrfs"));
    let mut groups = file_systems.iter().map(|file_system| entries(&file_system.join("devices")));
    groups.find(|devices| devices.iter().any(|device| device.file_name() == member.file_name()))
}

fn under_devices(devices: &[PathBuf], layer: u32) -> Vec<Drive> {
    devices.iter().flat_map(|device| under_device(device, layer)).collect()
}

/// `device` is a block device's real folder in sysfs.
fn under_device(device: &Path, layer: u32) -> Vec<Drive> {
    let disk = device.parent().filter(|_| device.join("partition").exists()).unwrap_or(device);
    let slaves = entries(&disk.join("slaves"));
    if !slaves.is_empty() {
        return under_devices(&slaves, layer);
    }
    let backing_file = text(&disk.join("loop/backing_file"), 0);
    backing_file
        .and_then(|file| under_path(Path::new(&file), layer))
        .unwrap_or_else(|| vec![describe(disk)])
}

fn describe(disk: &Path) -> Drive {
    let name = disk.file_name().unwrap_or_default().to_string_lossy().into_owned();
    // Of NVMe, of virtio, and of SCSI and SATA, whose page has a header of four bytes.
    let serials = [("device/serial", 0), ("serial", 0), ("device/vpd_pg80", 4)];
    Drive {
        model: text(&disk.join("device/model"), 0),
        serial: serials.iter().find_map(|(file, header)| text(&disk.join(file), *header)),
        is_rotational: text(&disk.join("queue/rotational"), 0).map(|flag| flag == "1"),
        is_memory: name.starts_with("zram") || name.starts_with("ram"),
        name,
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.path().canonicalize().ok()).collect()
}

fn text(file: &Path, header_bytes: usize) -> Option<String> {
    let bytes = fs::read(file).ok()?;
    let text = String::from_utf8_lossy(bytes.get(header_bytes..)?).replace(char::is_control, "");
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_volume_on_raid_on_partitions_leads_to_whole_drives() {
        let sysfs = tempfile::tempdir().unwrap();
        let make = |file: &str| {
            let path = sysfs.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            path
        };
        for (file, content) in [
            ("sda/sda2/partition", "2\n"),
            ("sda/device/model", "Big Disk        \n"),
            ("sda/device/vpd_pg80", "\0\x7f\0\x30   ZA1\0\0"),
            ("sda/queue/rotational", "1\n"),
            ("nvme0n1/device/serial", "S42  \n"),
            ("zram0/queue/rotational", "0\n"),
        ] {
            fs::write(make(file), content).unwrap();
        }
        symlink("../../md0", make("dm-0/slaves/md0")).unwrap();
        symlink("../../zram0", make("dm-0/slaves/zram0")).unwrap();
        symlink("../../sda/sda2", make("md0/slaves/sda2")).unwrap();
        symlink("../../nvme0n1", make("md0/slaves/nvme0n1")).unwrap();

        let mut drives = under_device(&sysfs.path().join("dm-0"), 0);
        drives.sort();
        let facts = |drive: &Drive| (drive.to_string(), drive.is_rotational, drive.is_memory);
        let expected = [
            ("nvme0n1 (serial S42)".to_owned(), None, false),
            ("sda (Big Disk, serial ZA1)".to_owned(), Some(true), false),
            ("zram0".to_owned(), Some(false), true),
        ];
        assert_eq!(drives.iter().map(facts).collect::<Vec<_>>(), expected);
    }
}
