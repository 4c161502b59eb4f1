//! The life of a group: members join, the leader assigns, and any change begins that again.

use std::{
    collections::HashMap,
    mem,
    time::{Duration, Instant},
};

use kafka_protocol::ResponseError;
use tokio::sync::oneshot;

use super::{
    join::Join,
    member::{Assigned, Awaited, Joined, Member, Outcome, answer},
    profile::Profile,
    roster::{Claim, Roster},
    snapshot::Snapshot,
};

/// Named as Kafka's tools show them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
pub enum State {
    Empty,
    /// Waits for the members to join.
    PreparingRebalance,
    /// Waits for the leader's assignment.
    CompletingRebalance,
    Stable,
}

pub struct Group {
    state: State,
    generation: i32,
    protocol_type: String,
    protocol: String,
    roster: Roster,
    initial_delay: Duration,
    /// Until when the first rebalance waits for more members.
    gathering: Option<Instant>,
    /// By when members must have joined or, in the later states, synced.
    deadline: Instant,
    is_unsaved: bool,
}

impl Group {
    /// Every member of `snapshot` gets a whole session to show that it is still there.
    pub fn new(snapshot: Snapshot, initial_delay: Duration, now: Instant) -> Self {
        let mut roster = Roster::default();
        snapshot.members.into_iter().for_each(|profile| roster.add(Member::new(profile, now)));
        Self {
            state: match (roster.is_empty(), snapshot.is_stable) {
                (true, _) => State::Empty,
                (false, true) => State::Stable,
                (false, false) => State::PreparingRebalance,
            },
            generation: snapshot.generation,
            protocol_type: snapshot.protocol_type,
            protocol: snapshot.protocol,
            deadline: now + roster.rebalance_timeout(),
            roster,
            initial_delay,
            gathering: None,
            is_unsaved: false,
        }
    }

    /// What to store, if that has changed since the last call. Members that would take it past
    /// `max_bytes` are all left out: after a restart they find that they are unknown, and join again.
    pub fn take_snapshot(&mut self, max_bytes: usize) -> Option<Snapshot> {
        if !mem::take(&mut self.is_unsaved) {
            return None;
        }
        let mut snapshot = Snapshot {
            generation: self.generation,
            protocol_type: self.protocol_type.clone(),
            protocol: self.protocol.clone(),
            is_stable: self.state == State::Stable,
            ..Snapshot::default()
        };
        if snapshot.has_room_for(self.members(), max_bytes) {
            snapshot.members = self.members().cloned().collect();
            snapshot.members.sort_by_key(|it| it.id != self.roster.leader());
        }
        Some(snapshot)
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub fn protocol_type(&self) -> &str {
        &self.protocol_type
    }

    pub fn protocol(&self) -> &str {
        &self.protocol
    }

    pub fn members(&self) -> impl Iterator<Item = &Profile> {
        self.roster.profiles()
    }

    pub fn size(&self) -> usize {
        self.roster.iter().len()
    }

    pub fn member(&self, id: &str) -> Option<&Profile> {
        self.roster.get(id).map(|member| &member.profile)
    }

    /// It has no members, and expects none.
    pub fn is_vacant(&self) -> bool {
        self.roster.places() == 0
    }

    pub fn memory_bytes(&self) -> usize {
        self.roster.memory_bytes()
    }

    /// The group may grow by `room` bytes.
    pub fn join(&mut self, join: Join, room: usize, now: Instant) -> Outcome<Awaited<Joined>> {
        let former = join.admit(&mut self.roster, &self.protocol_type, room)?;
        let Join { profile, protocol_type, is_new, can_be_invited, can_skip_assignment } = join;
        let id = profile.id.clone();
        if is_new && can_be_invited && profile.instance.is_none() {
            self.roster.invite(id, now + Duration::from_millis(profile.session_timeout_ms.into()));
            return Err(ResponseError::MemberIdRequired);
        }
        self.protocol_type = protocol_type;

        let (reply, awaited) = oneshot::channel();
        let mut member = Member::new(profile.clone(), now);
        member.joining = Some(reply);
        let led = former.as_deref() == Some(self.roster.leader());
        let former = match former {
            Some(former) => self.roster.replace(&former, member),
            None => {
                self.roster.add(member);
                self.gathering = self.gathering.map(|_| now + self.initial_delay);
                None
            }
        };
        // Or a restart would bring back the old id, which would fence the new one.
        self.is_unsaved |= is_new && former.is_some();

        let joined = former.and_then(|former| match (self.state, is_new) {
            // It missed the answer to its last join. A leader, though, joins again to reassign.
            (State::CompletingRebalance | State::Stable, false) => {
                let reassigns = led && self.state == State::Stable;
                (former.protocols == profile.protocols && !reassigns).then(|| self.joined(&id))
            }
            // A static member was restarted. Its assignment stands, if it wants the same.
            (State::Stable, true) => {
                let stands = former.topics() == profile.topics()
                    && (former.protocol_names().eq(profile.protocol_names())
                        || self.roster.vote() == Some(&self.protocol));
                stands.then(|| match led && !can_skip_assignment {
                    // It would assign if it knew that it leads.
                    true => Joined { leader: former.id, members: Vec::new(), ..self.joined(&id) },
                    false => Joined { skip_assignment: led, ..self.joined(&id) },
                })
            }
            _ => None,
        });
        match joined {
            Some(joined) => self.roster.welcome(&id, joined, now),
            None => self.rebalance(now),
        }
        Ok(awaited)
    }

    fn joined(&self, id: &str) -> Joined {
        let leader = self.roster.leader();
        Joined {
            generation: self.generation,
            protocol: self.protocol.clone(),
            leader: leader.to_owned(),
            members: if id == leader { self.members().cloned().collect() } else { Vec::new() },
            skip_assignment: false,
        }
    }

    /// Only the leader's `assignments` count. The group may grow by `room` bytes.
    pub fn sync(
        &mut self,
        (claim, generation): (Claim, i32),
        assignments: &HashMap<&str, &[u8]>,
        room: usize,
        now: Instant,
    ) -> Outcome<Awaited<Assigned>> {
        self.heartbeat(claim, generation, now)?;
        let (reply, awaited) = oneshot::channel();
        let member = self.roster.find(claim)?;
        (member.syncing, member.owes_sync) = (Some(reply), false);

        let (protocol_type, protocol) = (self.protocol_type.clone(), self.protocol.clone());
        let hand_out = |member: &mut Member| {
            let (protocol_type, protocol) = (protocol_type.clone(), protocol.clone());
            let assignment = member.profile.assignment.clone();
            answer(&mut member.syncing, Ok(Assigned { protocol_type, protocol, assignment }));
            member.hear(now);
        };
        if self.state == State::Stable {
            hand_out(member);
        } else if claim.member == self.roster.leader() {
            self.roster.assign(assignments, room).inspect_err(|_| self.rebalance(now))?;
            (self.state, self.is_unsaved) = (State::Stable, true);
            self.roster.iter_mut().filter(|it| it.syncing.is_some()).for_each(hand_out);
        }
        Ok(awaited)
    }

    pub fn heartbeat(&mut self, claim: Claim, generation: i32, now: Instant) -> Outcome<()> {
        self.hear(claim, generation, State::PreparingRebalance, now)
    }

    /// Members commit what they have done before they join again, but not until they have synced.
    /// A client that is no member can commit only while there are none.
    pub fn check_commit(&mut self, claim: Claim, generation: i32, now: Instant) -> Outcome<()> {
        match generation < 0 && self.state == State::Empty {
            true => Ok(()),
            false => self.hear(claim, generation, State::CompletingRebalance, now),
        }
    }

    fn hear(&mut self, claim: Claim, generation: i32, unless: State, now: Instant) -> Outcome<()> {
        let member = self.roster.find(claim)?;
        if generation != self.generation {
            return Err(ResponseError::IllegalGeneration);
        }
        member.hear(now);
        if self.state == unless { Err(ResponseError::RebalanceInProgress) } else { Ok(()) }
    }

    /// An operator can name a static member by its instance alone.
    pub fn leave(&mut self, claim: Claim, now: Instant) -> Outcome<()> {
        if self.roster.uninvite(claim.member) {
            self.finish_joining(now);
            return Ok(());
        }
        let leaver = match claim.instance.filter(|_| claim.member.is_empty()) {
            Some(instance) => {
                self.roster.of_instance(instance).ok_or(ResponseError::UnknownMemberId)?
            }
            None => &self.roster.find(claim)?.profile,
        };
        let id = leaver.id.clone();
        self.roster.remove(&id);
        self.rebalance(now);
        Ok(())
    }

    /// Acts on every timeout that has passed, and says whether anything changed.
    pub fn tick(&mut self, now: Instant) -> bool {
        let before = (self.roster.places(), self.state);
        self.roster.expire_invitations(now);
        let is_sync_due = self.state != State::PreparingRebalance && now >= self.deadline;
        match self.roster.remove_if(|it| !it.is_alive(now) || (is_sync_due && it.owes_sync)) {
            true => self.rebalance(now),
            false => self.finish_joining(now),
        }
        (self.roster.places(), self.state) != before
    }

    fn rebalance(&mut self, now: Instant) {
        if self.state != State::PreparingRebalance {
            for member in self.roster.iter_mut() {
                answer(&mut member.syncing, Err(ResponseError::RebalanceInProgress));
            }
            self.gathering = (self.state == State::Empty).then(|| now + self.initial_delay);
            self.deadline = now + self.roster.rebalance_timeout();
            self.state = State::PreparingRebalance;
        }
        self.finish_joining(now);
    }

    /// Begins the next generation, if the wait for members is over.
    fn finish_joining(&mut self, now: Instant) {
        if self.state != State::PreparingRebalance {
            return;
        }
        let is_ready = match self.gathering {
            Some(until) => now >= until || self.roster.is_empty(),
            None => self.roster.have_all_joined(),
        };
        if !is_ready && now < self.deadline {
            return;
        }
        // A static member keeps its place until its session ends.
        self.roster.remove_if(|it| it.joining.is_none() && it.profile.instance.is_none());
        (self.gathering, self.deadline) = (None, now + self.roster.rebalance_timeout());
        if !self.roster.is_empty() && !self.roster.elect() {
            return;
        }

        self.generation = self.generation.checked_add(1).unwrap_or(1);
        self.protocol = self.roster.vote().unwrap_or_default().to_owned();
        self.state = if self.roster.is_empty() { State::Empty } else { State::CompletingRebalance };
        self.is_unsaved = true;
        self.roster.iter_mut().for_each(|member| member.owes_sync = true);
        for id in Vec::from_iter(self.members().map(|it| it.id.clone())) {
            self.roster.welcome(&id, self.joined(&id), now);
        }
    }
}
