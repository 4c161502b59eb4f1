//! The tag by which each block of a fragment describes itself.

use stripelog_ec::block::Tag;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FragmentTag {
    /// The low bits of the frame's number. A ring holds far fewer than 2^32 frames.
    pub frame: u32,
    pub payload_bytes: u32,
    pub row: u16,
    pub shard: u8,
    /// How many frames just before this one were not yet durable when it was written.
    pub in_flight: u8,
}

impl FragmentTag {
    pub fn encode(self) -> Tag {
        let mut tag = Tag::default();
        tag[..4].copy_from_slice(&self.frame.to_le_bytes());
        tag[4..8].copy_from_slice(&self.payload_bytes.to_le_bytes());
        tag[8..10].copy_from_slice(&self.row.to_le_bytes());
        tag[10] = self.shard;
        tag[11] = self.in_flight;
        tag
    }

    pub fn decode(tag: Tag) -> Self {
        let [f0, f1, f2, f3, p0, p1, p2, p3, r0, r1, shard, in_flight] = tag;
        Self {
            frame: u32::from_le_bytes([f0, f1, f2, f3]),
            payload_bytes: u32::from_le_bytes([p0, p1, p2, p3]),
            row: u16::from_le_bytes([r0, r1]),
            shard,
            in_flight,
        }
    }
}
