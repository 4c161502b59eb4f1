//! Which data shares a band: that of one kind, and of about one lifetime.

use stripelog_ec::Code;

use crate::format::Kind;

/// Lifetimes within a factor of two of each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Class(pub u32);

impl Class {
    /// Of data whose lifetime is unknown, and of all data while space is short.
    pub const ANY: Self = Self(0);
    /// Of data of unknown lifetime that has outlived its neighbours once.
    pub const SURVIVOR: Self = Self(100);

    pub fn of_lifetime(millis: u64) -> Self {
        Self((millis / 1000).max(1).ilog2() + 1)
    }

    /// At least the lifetime of its data, or zero if that is unknown.
    pub fn lifetime_millis(self) -> u64 {
        if self == Self::ANY {
            0
        } else {
            1u64.checked_shl(self.0).unwrap_or(0).saturating_mul(1000)
        }
    }
}

/// Each fills one band at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Purpose {
    pub kind: Kind,
    pub class: Class,
    /// Under load, several bands on different disks take the same sort of data side by side.
    pub track: usize,
}

impl Purpose {
    pub fn new(kind: Kind, class: Class) -> Self {
        Self { kind, class, track: 0 }
    }
}

impl From<Kind> for Purpose {
    fn from(kind: Kind) -> Self {
        Self::new(kind, Class::ANY)
    }
}

impl Kind {
    pub fn is_metadata(self) -> bool {
        matches!(self, Self::Index | Self::Chain)
    }

    /// The widest code for this kind on `disks` disks. Metadata has more parity where it can, so that
    /// past m losses the store can still say what is gone. Index pages are whole copies, so that
    /// reading one takes one disk.
    pub(super) fn code(self, data_code: Code, disks: usize) -> Option<Code> {
        let (data, least) = (data_code.data(), data_code.parity());
        let disks = disks.min(stripelog_ec::MAX_SHARDS);
        if disks <= least {
            return None;
        }
        let (data, parity) = match self {
            Self::Flush | Self::Bypass => (data, least),
            Self::Index => (1, (least + 1).min(disks - 1)),
            Self::Chain => (data, (2 * least).min(disks - 1)),
        };
        Code::new(data.min(disks - parity), parity).ok()
    }
}
