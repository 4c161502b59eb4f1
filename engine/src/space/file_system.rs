//! The room in the file systems under HDDs that are sparse files.

use std::time::Duration;

use stripelog_disk::{Member, Tier};

use super::Need;
use crate::members::Members;

/// For checkpoints and cleaning on a full store, and for what others write meanwhile.
const MARGIN_BYTES: u64 = 24 << 20;
const FRESH_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct FileSystem {
    asked_at: Option<Duration>,
    /// The least on any HDD. They may share one file system, so all writes count against it.
    spare_bytes: Option<u64>,
    written_before: u64,
}

impl FileSystem {
    pub fn fits(&mut self, members: &Members, need: Need) -> bool {
        let (context, code) = (&members.context, members.geometry.data_code);
        let (now, written) = (context.host.now(), context.traffic(Tier::Hdd).written());
        let with_parity = need.data_bytes / code.data() as u64 * code.shards() as u64;
        let needed = MARGIN_BYTES + with_parity + 3 * need.metadata_bytes;
        let fits = |it: &Self| {
            it.spare_bytes.is_none_or(|spare| spare >= needed + (written - it.written_before))
        };
        if self.asked_at.is_some_and(|asked| now < asked + FRESH_FOR) && fits(self) {
            return true;
        }
        let spare_bytes =
            members.active(Tier::Hdd).iter().filter_map(|hdd| hdd.spare_bytes()).min();
        *self = Self { asked_at: Some(now), spare_bytes, written_before: written };
        fits(self)
    }
}

/// Whether one HDD can grow by `bytes`, and leave what every other write counts on.
pub(super) fn has_room(hdd: &Member, bytes: u64) -> bool {
    hdd.spare_bytes().is_none_or(|spare| spare >= MARGIN_BYTES + bytes)
}
