//! The one write-ahead stream that all logs share.
//!
//! A [`Writer`] gathers opaque records into frames, and erasure-codes each frame into fragments on
//! the rings of a [`Stream`]. After a crash, a [`Survey`] finds where the stream ends and reads its
//! frames back. A stream belongs to one epoch and one set of disks; when either changes, the owner
//! checkpoints and starts another.

mod fragment;
mod scan;
mod stream;
mod survey;
mod writer;

pub use stream::{Position, Ring, Stream};
pub use survey::{Ending, Survey, Unreadable};
pub use writer::{Frame, Writer};

/// Rare branches, which the simulator must reach.
#[derive(Clone, Copy, Debug, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case", prefix = "wal.")]
pub enum Mark {
    /// A fragment wrapped around the end of its ring.
    FragmentWrapped,
    /// A frame waited for ring space.
    RingFull,
    /// Unacknowledged records moved to a new stream.
    RecordsResent,
    /// Recovery dropped the remains of an unfinished frame.
    TornTail,
    /// Recovery dropped a whole frame, because an earlier one was torn.
    WholeFrameAfterTear,
    /// Recovery stopped where an interrupted recovery had decided to.
    EndedAtSeal,
    /// Recovery found an acknowledged frame that it cannot read.
    FrameLost,
    /// Recovery lacked more rings than the code has parity.
    RingsLost,
    /// Recovery rebuilt a frame from parity.
    FrameRebuilt,
}
