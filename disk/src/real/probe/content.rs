//! What a disk already holds, judged by its first and last MiB.

use std::{
    fmt,
    fs::File,
    io::{self, Seek, SeekFrom},
    ops::Range,
    os::unix::fs::FileExt,
    path::Path,
};

use stripelog_ec::block::BLOCK_BYTES;

use crate::{
    Label, LabelError,
    label::LABEL_COPIES,
    real::{error::OpenError, file},
};

/// What would be destroyed by making a path a disk. It displays as the end of "it holds ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// Its start and its end are all zeros.
    Blank,
    /// A Stripelog label, or one that is damaged or too new.
    Stripelog(Result<Label, LabelError>),
    /// Another system's data, with a name such as "an XFS file system".
    Foreign(&'static str),
    /// Bytes that are not zero and bear no known signature.
    Unknown,
}

impl Content {
    /// Looks at a file or a block device.
    pub fn of(path: impl AsRef<Path>) -> Result<Content, OpenError> {
        let path = path.as_ref();
        file::is_regular_file(path)?;
        let edges = Edges::read(path).map_err(|cause| OpenError::opening(path, cause))?;
        Ok(edges.content())
    }
}

impl fmt::Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blank => f.write_str("nothing"),
            Self::Stripelog(Ok(Label { store, disk, .. })) => {
                write!(f, "disk {disk} of the Stripelog store {store}")
            }
            Self::Stripelog(Err(LabelError::NewerFormat { found })) => {
                write!(f, "a Stripelog disk of the newer format {found}")
            }
            Self::Stripelog(Err(_)) => f.write_str("a damaged Stripelog label"),
            Self::Foreign(name) => f.write_str(name),
            Self::Unknown => f.write_str("data of an unknown kind"),
        }
    }
}

/// A name, a magic number, and the offsets where it may lie.
type Signature = (&'static str, &'static [u8], Vec<u64>);

/// Containers come before what they may contain, and weak magic numbers last.
fn signatures(bytes: u64) -> Vec<Signature> {
    let from_end = |back: u64, alignment: u64| bytes.saturating_sub(back) / alignment * alignment;
    let raid = vec![0, 4096, from_end(8192, 4096), from_end(65_536, 65_536)];
    let uberblocks = (128 << 10..256 << 10).step_by(1024).collect();
    let page_ends = [4096, 8192, 16_384, 65_536].map(|page| page - 10).to_vec();
    let gpt = vec![512, 4096, from_end(512, 512), from_end(4096, 4096)];
    vec![
        ("a member of an md RAID array", b"\xfc\x4e\x2b\xa9", raid),
        ("a LUKS encrypted volume", b"LUKS\xba\xbe", vec![0]),
        ("an LVM physical volume", b"LABELONE", vec![0, 512, 1024, 1536]),
        ("a bcache device", b"\xc6\x85\x73\xf6\x4e\x1a", vec![4120]),
        ("a Ceph BlueStore device", b"bluestore block device", vec![0]),
        ("a member of a ZFS pool", b"\x0c\xb1\xba\0\0\0\0\0", uberblocks),
        ("an XFS file system", b"XFSB", vec![0]),
        ("a btrfs file system", b"_BHRfS_M", vec![65_600]),
        ("an F2FS file system", b"\x10\x20\xf5\xf2", vec![1024]),
        ("swap space", b"SWAPSPACE2", page_ends),
        ("an NTFS file system", b"NTFS    ", vec![3]),
        ("an exFAT file system", b"EXFAT   ", vec![3]),
        ("a FAT file system", b"FAT32   ", vec![82]),
        ("a FAT file system", b"FAT1", vec![54]),
        ("an ISO 9660 image", b"CD001", vec![32_769]),
        ("a GPT partition table", b"EFI PART", gpt),
        ("an ext2, ext3 or ext4 file system", b"\x53\xef", vec![1080]),
        ("an MBR partition table", b"\x55\xaa", vec![510]),
    ]
}

struct Edges {
    disk_bytes: u64,
    /// Each with its offset.
    parts: [(u64, Vec<u8>); 2],
}

impl Edges {
    fn read(path: &Path) -> io::Result<Self> {
        let mut disk = File::open(path)?;
        let disk_bytes = disk.seek(SeekFrom::End(0))?;
        let [start, end] = file::edges(disk_bytes).map(|Range { start, end }| {
            let mut bytes = vec![0; (end - start) as usize];
            disk.read_exact_at(&mut bytes, start).map(|()| (start, bytes))
        });
        Ok(Self { disk_bytes, parts: [start?, end?] })
    }

    fn get(&self, at: u64, len: usize) -> Option<&[u8]> {
        self.parts.iter().find_map(|(start, bytes)| {
            bytes.get(usize::try_from(at.checked_sub(*start)?).ok()?..)?.get(..len)
        })
    }

    fn content(&self) -> Content {
        let [first, second] = LABEL_COPIES.map(|block| {
            let block = self.get(block * BLOCK_BYTES as u64, BLOCK_BYTES);
            block.map_or(Err(LabelError::Absent), Label::decode)
        });
        let foreign = signatures(self.disk_bytes).into_iter().find(|(_, magic, places)| {
            places.iter().any(|at| self.get(*at, magic.len()) == Some(magic))
        });
        // A store's data may look like any signature, so the first copy outranks them. The second
        // does not, because it can survive another system's formatting.
        match (first, foreign, second) {
            (Ok(_) | Err(LabelError::NewerFormat { .. }), ..) => Content::Stripelog(first),
            (_, Some((name, ..)), _) => Content::Foreign(name),
            (Err(LabelError::Damaged), _, Err(LabelError::Absent)) => Content::Stripelog(first),
            (.., Err(LabelError::Absent)) if self.is_zero() => Content::Blank,
            (.., Err(LabelError::Absent)) => Content::Unknown,
            _ => Content::Stripelog(second),
        }
    }

    fn is_zero(&self) -> bool {
        self.parts.iter().all(|(_, bytes)| bytes.iter().all(|byte| *byte == 0))
    }
}
