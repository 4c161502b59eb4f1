//! The mount that a file lies in, from `/proc/self/mountinfo`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use rustix::fs::{AtFlags, CWD, StatxFlags};

#[derive(Debug, PartialEq, Eq)]
pub struct Mount {
    /// The file system's device number, as `major:minor`.
    pub device: String,
    pub file_system: String,
    pub source: String,
    /// Where an overlay keeps the files that are written to it.
    pub upper_folder: Option<PathBuf>,
}

impl Mount {
    /// The mount of `path`, which says that it is on `device`.
    pub fn of(path: &Path, device: &str) -> Option<Mount> {
        // The mount's number is the surer key, as each btrfs subvolume makes up a device number.
        // Kernels before 5.8 do not tell it.
        let status = rustix::fs::statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID).ok();
        let status = status.filter(|status| status.stx_mask & StatxFlags::MNT_ID.bits() != 0);
        let table = fs::read("/proc/self/mountinfo").ok()?;
        String::from_utf8_lossy(&table).lines().filter_map(parse).find_map(|(number, mount)| {
            status
                .map_or(mount.device == device, |status| status.stx_mnt_id == number)
                .then_some(mount)
        })
    }
}

fn parse(line: &str) -> Option<(u64, Mount)> {
    let (general, particular) = line.split_once(" - ")?;
    let (mut general, mut particular) = (general.split(' '), particular.split(' '));
    let (number, device) = (general.next()?.parse().ok()?, general.nth(1)?.to_owned());
    let (file_system, source) = (particular.next()?.to_owned(), unescape(particular.next()?));
    let upper = particular.next()?.split(',').find_map(|option| option.strip_prefix("upperdir="));
    let upper_folder = upper.map(|folder| unescape(folder).into());
    Some((number, Mount { device, file_system, source, upper_folder }))
}

fn unescape(field: &str) -> String {
    let escapes =
        [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\054", ","), ("\\134", "\\")];
    escapes.iter().fold(field.to_owned(), |text, (escape, plain)| text.replace(escape, plain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_parsed_with_its_optional_fields_and_escapes() {
        let line =
            r"36 35 0:52 / /a\040b rw shared:1 - overlay my\040disk rw,upperdir=/up\040per,x";
        let mount = Mount {
            device: "0:52".into(),
            file_system: "overlay".into(),
            source: "my disk".into(),
            upper_folder: Some("/up per".into()),
        };
        assert_eq!(parse(line), Some((36, mount)));
        assert_eq!(parse("36 35 - ext4"), None);
    }
}
