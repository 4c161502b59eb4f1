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
    /// Forgets an answer that has grown old.
    pub fn age(&mut self, now: Duration) {
        self.asked_at.take_if(|asked| now >= *asked + FRESH_FOR);
    }

    pub fn fits(&mut self, members: &Members, need: Need) -> bool {
        let (context, code) = (&members.context, members.geometry.data_code);
        let written = context.traffic(Tier::Hdd).written();
        let with_parity = need.data_bytes.saturating_mul(code.shards() as u64);
        let fits = |it: &Self| {
            it.spare_bytes.is_none_or(|spare| {
                let others = MARGIN_BYTES + 3 * need.metadata_bytes + (written - it.written_before);
                spare.saturating_sub(others).saturating_mul(code.data() as u64) > with_parity
            })
        };
        if self.asked_at.is_some() && fits(self) {
            return true;
        }
        let spare_bytes =
            members.active(Tier::Hdd).iter().filter_map(|hdd| hdd.spare_bytes()).min();
        *self = Self { asked_at: Some(context.host.now()), spare_bytes, written_before: written };
        fits(self)
    }
}

/// Whether one HDD can grow by `bytes`, and leave what every other write counts on.
pub(super) fn has_room(hdd: &Member, bytes: u64) -> bool {
    hdd.spare_bytes().is_none_or(|spare| spare >= MARGIN_BYTES + bytes)
}
