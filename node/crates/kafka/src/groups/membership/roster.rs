//! The members of a group, their leader, and the protocols that they share.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use bytes::Bytes;
use kafka_protocol::ResponseError;

use super::{
    member::{Joined, Member, Outcome, answer},
    profile::{MEMBER_BYTES, Profile},
    tally::Tally,
};

/// Who a request says that it is from.
#[derive(Clone, Copy, Debug)]
pub struct Claim<'a> {
    pub member: &'a str,
    pub instance: Option<&'a str>,
}

#[derive(Default)]
pub struct Roster {
    members: BTreeMap<String, Member>,
    /// Ids that were given out, and until when a client can join with each.
    invited: BTreeMap<String, Instant>,
    leader: String,
    tally: Tally,
}

impl Roster {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Member> {
        self.members.values()
    }

    /// Joins and profiles are tallied, and must be changed through the other methods.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Member> {
        self.members.values_mut()
    }

    pub fn profiles(&self) -> impl Iterator<Item = &Profile> {
        self.iter().map(|member| &member.profile)
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// How many are members or invited.
    pub fn places(&self) -> usize {
        self.members.len() + self.invited.len()
    }

    pub fn leader(&self) -> &str {
        &self.leader
    }

    pub fn get(&self, id: &str) -> Option<&Member> {
        self.members.get(id)
    }

    pub fn of_instance(&self, instance: &str) -> Option<&Profile> {
        Some(&self.get(self.tally.instances.get(instance)?)?.profile)
    }

    /// The member that `claim` names, unless another has taken over its instance.
    pub fn find(&mut self, claim: Claim) -> Outcome<&mut Member> {
        let holder = self.get(claim.member).and_then(|it| it.profile.instance.as_deref());
        match claim.instance.filter(|&instance| Some(instance) != holder) {
            Some(other) if self.of_instance(other).is_some() => {
                Err(ResponseError::FencedInstanceId)
            }
            Some(_) => Err(ResponseError::UnknownMemberId),
            None => self.members.get_mut(claim.member).ok_or(ResponseError::UnknownMemberId),
        }
    }

    pub fn invite(&mut self, id: String, until: Instant) {
        self.invited.insert(id, until);
    }

    pub fn is_invited(&self, id: &str) -> bool {
        self.invited.contains_key(id)
    }

    /// Whether it was invited.
    pub fn uninvite(&mut self, id: &str) -> bool {
        self.invited.remove(id).is_some()
    }

    pub fn expire_invitations(&mut self, now: Instant) {
        self.invited.retain(|_, until| now < *until);
    }

    /// Adds a member. The first is the leader.
    pub fn add(&mut self, member: Member) {
        let id = member.profile.id.clone();
        self.uninvite(&id);
        if self.members.is_empty() {
            self.leader.clone_from(&id);
        }
        self.tally.add(&member);
        self.members.insert(id, member);
    }

    fn take(&mut self, id: &str) -> Option<Member> {
        self.members.remove(id).inspect(|member| self.tally.subtract(member))
    }

    /// Gives the place, the lead and the assignment of `old` to `new`, and returns what `old` was.
    pub fn replace(&mut self, old: &str, mut new: Member) -> Option<Profile> {
        let mut old = self.take(old)?;
        new.profile.assignment = old.profile.assignment.clone();
        new.owes_sync = old.owes_sync;
        if old.profile.id != new.profile.id {
            old.refuse(ResponseError::FencedInstanceId);
        }
        if self.leader == old.profile.id {
            self.leader.clone_from(&new.profile.id);
        }
        self.add(new);
        Some(old.profile)
    }

    /// Whether it was a member.
    pub fn remove(&mut self, id: &str) -> bool {
        self.take(id).map(|mut it| it.refuse(ResponseError::UnknownMemberId)).is_some()
    }

    /// Answers a member's join, if it has one waiting.
    pub fn welcome(&mut self, id: &str, joined: Joined, now: Instant) {
        if let Some(member) = self.members.get_mut(id).filter(|it| it.joining.is_some()) {
            answer(&mut member.joining, Ok(joined));
            member.hear(now);
            self.tally.joining -= 1;
        }
    }

    /// Gives each member its share, unless that takes over `room` more bytes.
    pub fn assign(&mut self, shares: &HashMap<&str, &[u8]>, room: usize) -> Outcome<()> {
        let share = |it: &Profile| shares.get(it.id.as_str()).copied().unwrap_or_default();
        let held: usize = self.profiles().map(|it| it.assignment.len()).sum();
        if self.profiles().map(|it| share(it).len()).sum::<usize>() > room + held {
            return Err(ResponseError::GroupMaxSizeReached);
        }
        for Member { profile, .. } in self.members.values_mut() {
            self.tally.bytes -= profile.memory_bytes();
            profile.assignment = Bytes::copy_from_slice(share(profile));
            self.tally.bytes += profile.memory_bytes();
        }
        Ok(())
    }

    /// Removes those that are `lost`, and says whether there were any.
    pub fn remove_if(&mut self, mut lost: impl FnMut(&mut Member) -> bool) -> bool {
        let gone: Vec<String> =
            self.iter_mut().filter_map(|it| lost(it).then(|| it.profile.id.clone())).collect();
        gone.iter().filter(|id| self.remove(id)).count() > 0
    }

    pub fn have_all_joined(&self) -> bool {
        self.invited.is_empty() && self.tally.joining == self.members.len()
    }

    /// Sees to it that the leader is one who has joined, if any has.
    pub fn elect(&mut self) -> bool {
        let elected = (self.get(&self.leader).into_iter().chain(self.iter()))
            .find(|it| it.joining.is_some())
            .map(|it| it.profile.id.clone());
        elected.map(|id| self.leader = id).is_some()
    }

    pub fn all_support(&self, protocol: &str) -> bool {
        self.tally.supporters.get(protocol).copied().unwrap_or(0) == self.members.len()
    }

    /// Of the protocols that all support, the one that most prefer. The leader breaks a tie.
    pub fn vote(&self) -> Option<&str> {
        let names = self.get(&self.leader)?.profile.protocol_names();
        let shared: Vec<&str> = names.filter(|name| self.all_support(name)).collect();
        let choices = self
            .profiles()
            .filter_map(|profile| profile.protocol_names().find(|name| shared.contains(name)));
        let choices: Vec<&str> = choices.collect();
        let votes = |name: &&str| choices.iter().filter(|choice| *choice == name).count();
        shared.iter().copied().min_by_key(|name| Reverse(votes(name)))
    }

    /// How long the slowest member may take to join or to sync.
    pub fn rebalance_timeout(&self) -> Duration {
        let longest = self.profiles().map(|it| it.rebalance_timeout_ms).max();
        Duration::from_millis(longest.unwrap_or(0).into())
    }

    pub fn memory_bytes(&self) -> usize {
        self.tally.bytes + self.invited.len() * MEMBER_BYTES
    }
}
