//! A group as it is stored, so that its members carry on after a restart without a rebalance.

use prost::Message;

use super::profile::Profile;

#[derive(Clone, PartialEq, Message)]
pub struct Snapshot {
    #[prost(int32, tag = "1")]
    pub generation: i32,
    #[prost(string, tag = "2")]
    pub protocol_type: String,
    #[prost(string, tag = "3")]
    pub protocol: String,
    /// The leader is first.
    #[prost(message, repeated, tag = "4")]
    pub members: Vec<Profile>,
    /// The members' assignments are those of this generation.
    #[prost(bool, tag = "5")]
    pub is_stable: bool,
    /// When the last member left, in seconds since the Unix epoch.
    #[prost(uint64, optional, tag = "6")]
    pub emptied_s: Option<u64>,
}

impl Snapshot {
    pub fn has_room_for<'a>(
        &self,
        mut members: impl Iterator<Item = &'a Profile>,
        max_bytes: usize,
    ) -> bool {
        let mut bytes = self.encoded_len();
        members.all(|member| {
            let len = member.encoded_len();
            // A member is a tag, its length and itself.
            bytes += 1 + prost::length_delimiter_len(len) + len;
            bytes <= max_bytes
        })
    }
}
