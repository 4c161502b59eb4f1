//! A request to join, and whether a group has a place for it.

use kafka_protocol::ResponseError;

use super::{
    member::Outcome,
    profile::Profile,
    roster::{Claim, Roster},
};
use crate::groups::options::MAX_MEMBERS;

pub struct Join {
    pub profile: Profile,
    pub protocol_type: String,
    /// The client came without an id, and the profile has one made for it.
    pub is_new: bool,
    /// The client can be told its id first, so that one that keeps timing out leaves no members behind.
    pub can_be_invited: bool,
    pub can_skip_assignment: bool,
}

impl Join {
    /// Checks it against a group, and gives the id of the member whose place it takes.
    pub fn admit(
        &self,
        roster: &mut Roster,
        protocol_type: &str,
        room: usize,
    ) -> Outcome<Option<String>> {
        let profile = &self.profile;
        let is_same_type = roster.is_empty() || self.protocol_type == protocol_type;
        let shares_one = profile.protocol_names().any(|name| roster.all_support(name));
        if self.protocol_type.is_empty() || !is_same_type || !shares_one {
            return Err(ResponseError::InconsistentGroupProtocol);
        }
        let instance = profile.instance.as_deref();
        let is_invited = instance.is_none() && roster.is_invited(&profile.id);
        let former = match self.is_new || is_invited {
            true => instance.and_then(|instance| roster.of_instance(instance)),
            false => Some(&roster.find(Claim { member: &profile.id, instance })?.profile),
        };
        let freed = former.map_or(0, |it| it.memory_bytes() - it.assignment.len());
        let former = former.map(|it| it.id.clone());
        let is_full = former.is_none() && !is_invited && roster.places() >= MAX_MEMBERS;
        match is_full || profile.memory_bytes() > room + freed {
            true => Err(ResponseError::GroupMaxSizeReached),
            false => Ok(former),
        }
    }
}
