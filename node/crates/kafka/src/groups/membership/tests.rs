//! Groups on a clock that the tests move.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use bytes::{BufMut, Bytes};
use kafka_protocol::{
    ResponseError::*, messages::ConsumerProtocolSubscription, protocol::Encodable,
};
use prost::Message;

use super::{member::Assigned, *};

const DELAY_S: u64 = 3;
const SESSION_S: u64 = 10;
const REBALANCE_S: u64 = 60;
const ROOM: usize = 1 << 20;

/// An id such as `a/1` is that of a static member of the instance `a`.
fn claim(id: &str) -> Claim<'_> {
    Claim { member: id, instance: id.split_once('/').map(|(instance, _)| instance) }
}

fn request(id: &str, is_new: bool, protocols: &[&str], topic: &'static str) -> Join {
    let mut metadata = Vec::new();
    metadata.put_i16(3);
    let subscription = ConsumerProtocolSubscription::default().with_topics(vec![topic.into()]);
    subscription.encode(&mut metadata, 3).unwrap();
    let protocol =
        |name: &&str| Protocol { name: (*name).into(), metadata: metadata.clone().into() };
    let profile = Profile {
        id: id.to_owned(),
        instance: claim(id).instance.map(str::to_owned),
        session_timeout_ms: SESSION_S as u32 * 1000,
        rebalance_timeout_ms: REBALANCE_S as u32 * 1000,
        protocols: protocols.iter().map(protocol).collect(),
        ..Profile::default()
    };
    let protocol_type = "consumer".to_owned();
    Join { profile, protocol_type, is_new, can_be_invited: false, can_skip_assignment: false }
}

fn ready<T>(mut awaited: Awaited<T>) -> Outcome<T> {
    awaited.try_recv().expect("there is an answer")
}

struct Rig {
    group: Group,
    now: Instant,
}

impl Rig {
    fn of(snapshot: Snapshot) -> Self {
        let now = Instant::now();
        Self { group: Group::new(snapshot, Duration::from_secs(DELAY_S), now), now }
    }

    /// In generation 1. The first leads, and each is assigned its own id.
    fn stable(ids: &[&str]) -> Self {
        let mut rig = Self::of(Snapshot::default());
        let _waiting: Vec<_> = ids.iter().map(|id| rig.enter(id)).collect();
        rig.pass(DELAY_S, &[]);
        for id in ids {
            assert_eq!(ready(rig.sync(id, 1).unwrap()).unwrap().assignment, id);
        }
        rig
    }

    fn join(&mut self, join: Join) -> Outcome<Awaited<Joined>> {
        self.group.join(join, ROOM, self.now)
    }

    fn enter(&mut self, id: &str) -> Awaited<Joined> {
        self.join(request(id, true, &["range"], "t")).unwrap()
    }

    fn rejoin(&mut self, id: &str) -> Awaited<Joined> {
        self.join(request(id, false, &["range"], "t")).unwrap()
    }

    fn sync(&mut self, id: &str, generation: i32) -> Outcome<Awaited<Assigned>> {
        let ids = self.ids();
        let assignments = ids.iter().map(|id| (id.as_str(), id.as_bytes())).collect();
        self.group.sync((claim(id), generation), &assignments, ROOM, self.now)
    }

    fn beat(&mut self, id: &str, generation: i32) -> Outcome<()> {
        self.group.heartbeat(claim(id), generation, self.now)
    }

    fn commit(&mut self, id: &str, generation: i32) -> Outcome<()> {
        self.group.check_commit(claim(id), generation, self.now)
    }

    /// Meanwhile, `beating` send heartbeats with their generations.
    fn pass(&mut self, seconds: u64, beating: &[(&str, i32)]) {
        for _ in 0..seconds {
            self.now += Duration::from_secs(1);
            for &(id, generation) in beating {
                let _ = self.beat(id, generation);
            }
            self.group.tick(self.now);
        }
    }

    fn ids(&self) -> Vec<String> {
        self.group.members().map(|it| it.id.clone()).collect()
    }
}

#[test]
fn members_that_start_together_rebalance_once() {
    let mut rig = Rig::of(Snapshot::default());
    let mut first = rig.enter("b");
    rig.pass(DELAY_S - 1, &[]);
    let second = rig.enter("a");
    rig.pass(DELAY_S - 1, &[]);
    assert!(first.try_recv().is_err());
    rig.pass(1, &[]);
    let (first, second) = (ready(first).unwrap(), ready(second).unwrap());
    assert_eq!((first.generation, &*first.leader, first.members.len()), (1, "b", 2));
    assert_eq!((second.generation, &*second.leader, second.members.len()), (1, "b", 0));

    let mut follower = rig.sync("a", 1).unwrap();
    assert!(follower.try_recv().is_err());
    assert_eq!(ready(rig.sync("b", 1).unwrap()).unwrap().assignment, "b");
    assert_eq!(ready(follower).unwrap().assignment, "a");
}

#[test]
fn commits_are_taken_until_a_member_joins_again_and_after_the_assignment() {
    let mut rig = Rig::stable(&["a"]);
    assert_eq!(rig.commit("", -1), Err(UnknownMemberId));
    let _b = rig.enter("b");
    assert_eq!((rig.beat("a", 1), rig.commit("a", 1)), (Err(RebalanceInProgress), Ok(())));
    assert_eq!(ready(rig.rejoin("a")).unwrap().generation, 2);
    assert_eq!((rig.beat("a", 2), rig.commit("a", 2)), (Ok(()), Err(RebalanceInProgress)));
    rig.sync("a", 2).unwrap();
    assert_eq!((rig.commit("a", 1), rig.commit("a", 2)), (Err(IllegalGeneration), Ok(())));

    for id in ["a", "b"] {
        rig.group.leave(claim(id), rig.now).unwrap();
    }
    assert_eq!((rig.commit("a", 2), rig.commit("", -1)), (Err(UnknownMemberId), Ok(())));
}

#[test]
fn a_follower_starts_a_rebalance_only_with_new_metadata() {
    let mut rig = Rig::stable(&["a", "b"]);
    assert_eq!(ready(rig.rejoin("b")).unwrap().generation, 1);
    assert_eq!(ready(rig.sync("b", 1).unwrap()).unwrap().assignment, "b");
    // As a cooperative consumer does when it has given up partitions.
    let _b = rig.join(request("b", false, &["range"], "u")).unwrap();
    assert_eq!(rig.beat("a", 1), Err(RebalanceInProgress));

    let mut rig = Rig::stable(&["a", "b"]);
    let _a = rig.rejoin("a");
    assert_eq!(rig.beat("b", 1), Err(RebalanceInProgress));
}

#[test]
fn a_silent_member_is_dropped_when_its_session_ends() {
    let mut rig = Rig::stable(&["a", "b"]);
    rig.pass(SESSION_S - 1, &[("b", 1)]);
    assert_eq!(rig.group.state(), State::Stable);
    rig.pass(1, &[("b", 1)]);
    assert_eq!(rig.beat("a", 1), Err(UnknownMemberId));
    assert_eq!(ready(rig.rejoin("b")).unwrap().leader, "b");
}

#[test]
fn one_that_does_not_join_in_time_is_dropped_unless_it_is_static() {
    let mut rig = Rig::stable(&["a", "s/1"]);
    let mut newcomer = rig.enter("b");
    rig.pass(REBALANCE_S - 1, &[("a", 1), ("s/1", 1)]);
    assert!(newcomer.try_recv().is_err());
    rig.pass(1, &[]);
    assert_eq!(ready(newcomer).unwrap().leader, "b");
    assert_eq!(rig.ids(), ["b", "s/1"]);
}

#[test]
fn a_leader_that_never_assigns_is_dropped() {
    let mut rig = Rig::stable(&["a", "b"]);
    let _waiting = [rig.rejoin("a"), rig.rejoin("b")];
    let follower = rig.sync("b", 2).unwrap();
    rig.pass(REBALANCE_S, &[("a", 2)]);
    assert_eq!(ready(follower).unwrap_err(), RebalanceInProgress);
    assert_eq!(rig.ids(), ["b"]);
}

#[test]
fn a_client_that_hangs_up_while_it_waits_has_one_session_to_return() {
    let mut rig = Rig::stable(&["a"]);
    let waiting = rig.enter("b");
    rig.pass(2 * SESSION_S, &[("a", 1)]);
    drop(waiting);
    rig.pass(SESSION_S - 1, &[("a", 1)]);
    assert_eq!(rig.ids(), ["a", "b"]);
    rig.pass(1, &[]);
    assert_eq!(rig.ids(), ["a"]);
}

#[test]
fn an_id_that_is_never_used_holds_up_a_rebalance_for_one_session() {
    let mut rig = Rig::stable(&["a"]);
    for id in ["b", "lost"] {
        let join = Join { can_be_invited: true, ..request(id, true, &["range"], "t") };
        assert_eq!(rig.join(join).unwrap_err(), MemberIdRequired);
    }
    assert_eq!(rig.group.state(), State::Stable);
    let (mut a, _b) = (rig.rejoin("a"), rig.rejoin("b"));
    assert!(a.try_recv().is_err());
    rig.pass(SESSION_S, &[]);
    assert_eq!(ready(a).unwrap().members.len(), 2);
    assert_eq!(rig.join(request("lost", false, &["range"], "t")).unwrap_err(), UnknownMemberId);
}

#[test]
fn a_restarted_static_member_keeps_its_assignment_and_fences_its_former_self() {
    let mut rig = Rig::stable(&["s/1", "b"]);
    let joined = ready(rig.enter("s/2")).unwrap();
    assert_eq!((joined.generation, &*joined.leader, joined.members.len()), (1, "s/1", 0));
    assert_eq!(ready(rig.sync("s/2", 1).unwrap()).unwrap().assignment, "s/1");
    assert_eq!((rig.beat("s/1", 1), rig.beat("b", 1)), (Err(FencedInstanceId), Ok(())));

    let join = Join { can_skip_assignment: true, ..request("s/3", true, &["range"], "t") };
    let joined = ready(rig.join(join).unwrap()).unwrap();
    assert_eq!((&*joined.leader, joined.members.len(), joined.skip_assignment), ("s/3", 2, true));

    let other_topic = rig.join(request("s/4", true, &["range"], "u")).unwrap();
    assert_eq!(rig.beat("b", 1), Err(RebalanceInProgress));
    let _successor = rig.enter("s/5");
    assert_eq!(ready(other_topic).unwrap_err(), FencedInstanceId);
    rig.group.leave(Claim { member: "", instance: Some("s") }, rig.now).unwrap();
    assert_eq!(rig.ids(), ["b"]);
}

#[test]
fn the_protocol_is_the_shared_one_that_most_prefer() {
    let mut rig = Rig::of(Snapshot::default());
    let wishes = [("a", ["x", "y", "z"]), ("b", ["w", "y", "x"]), ("c", ["z", "y", "x"])];
    let [a, ..] = wishes.map(|(id, names)| rig.join(request(id, true, &names, "t")).unwrap());
    let other_type = Join { protocol_type: "connect".into(), ..request("d", true, &["x"], "t") };
    for join in [request("d", true, &["z"], "t"), request("d", true, &[], "t"), other_type] {
        assert_eq!(rig.join(join).unwrap_err(), InconsistentGroupProtocol);
    }
    rig.pass(DELAY_S, &[]);
    assert_eq!(ready(a).unwrap().protocol, "y");
}

#[test]
fn without_room_a_group_goes_on_but_does_not_grow() {
    let mut rig = Rig::stable(&["a"]);
    let mut join = |id, is_new| rig.group.join(request(id, is_new, &["range"], "t"), 0, rig.now);
    assert_eq!(join("b", true).unwrap_err(), GroupMaxSizeReached);
    assert_eq!(ready(join("a", false).unwrap()).unwrap().generation, 2);
    let larger = HashMap::from([("a", &b"aa"[..])]);
    let refused = rig.group.sync((claim("a"), 2), &larger, 0, rig.now);
    assert_eq!(refused.unwrap_err(), GroupMaxSizeReached);
}

#[test]
fn a_snapshot_brings_back_the_members_and_whether_they_were_settled() {
    let mut rig = Rig::of(Rig::stable(&["s/1", "a"]).group.take_snapshot(ROOM).unwrap());
    assert_eq!(ready(rig.sync("a", 1).unwrap()).unwrap().assignment, "a");
    assert_eq!(ready(rig.rejoin("a")).unwrap().leader, "s/1");
    assert!(rig.group.take_snapshot(ROOM).is_none());

    let _waiting = [rig.enter("b"), rig.enter("s/2")];
    let mut rig = Rig::of(rig.group.take_snapshot(ROOM).unwrap());
    assert_eq!(rig.beat("s/2", 1), Err(RebalanceInProgress));
}

#[test]
fn members_that_do_not_fit_in_a_snapshot_join_again() {
    let snapshot = |max_bytes| Rig::stable(&["a", "b"]).group.take_snapshot(max_bytes).unwrap();
    let whole = snapshot(ROOM);
    assert_eq!(snapshot(whole.encoded_len()), whole);
    let mut rig = Rig::of(snapshot(whole.encoded_len() - 1));
    assert_eq!(rig.beat("a", 1), Err(UnknownMemberId));
    let joining = rig.enter("c");
    rig.pass(DELAY_S, &[]);
    assert_eq!(ready(joining).unwrap().generation, 2);
}

/// A well-behaved consumer.
enum Client {
    Joining(Awaited<Joined>),
    Syncing(Awaited<Assigned>, i32),
    Working(Bytes, i32),
}

impl Client {
    /// `None` once it is not a member.
    fn step(mut self, id: &str, rig: &mut Rig) -> Option<Self> {
        let outcome = match &mut self {
            Self::Joining(awaited) => awaited.try_recv().ok().map(|joined| {
                let generation = joined?.generation;
                Ok(Self::Syncing(rig.sync(id, generation)?, generation))
            }),
            Self::Syncing(awaited, generation) => {
                awaited.try_recv().ok().map(|it| Ok(Self::Working(it?.assignment, *generation)))
            }
            Self::Working(_, generation) => rig.beat(id, *generation).err().map(Err),
        };
        match outcome {
            None => Some(self),
            Some(Ok(next)) => Some(next),
            Some(Err(_)) => rig.join(request(id, false, &["range"], "t")).ok().map(Self::Joining),
        }
    }
}

#[test]
fn after_any_churn_the_live_members_settle_in_one_generation() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut rig, mut clients) =
            (Rig::of(Snapshot::default()), BTreeMap::<String, Client>::new());
        let (churn, calm) = (150, 2 * REBALANCE_S);
        let mut must_stay = 0;
        for second in 0..churn + calm {
            let some = random.choice(clients.keys()).cloned().unwrap_or_default();
            let (is_calm, mut newcomer) = (second >= churn, None);
            match random.u8(..16) {
                _ if is_calm => {}
                0 | 1 => newcomer = Some(format!("dynamic{second}")),
                2 | 3 => newcomer = Some(format!("{}/{second}", random.u8(..3))),
                4 => drop(clients.remove(&some)),
                5 => drop((clients.remove(&some), rig.group.leave(claim(&some), rig.now))),
                _ => {}
            }
            clients.extend(newcomer.map(|id| (id.clone(), Client::Joining(rig.enter(&id)))));
            let step = |(id, client): (String, Client)| match is_calm || random.bool() {
                true => client.step(&id, &mut rig).map(|client| (id, client)),
                false => Some((id, client)),
            };
            clients = clients.into_iter().filter_map(step).collect();
            rig.pass(1, &[]);
            if second == churn + 1 {
                must_stay = clients.len();
            }
        }
        assert_eq!(rig.ids(), Vec::from_iter(clients.keys().cloned()), "seed {seed}");
        let bytes: usize = rig.group.members().map(Profile::memory_bytes).sum();
        assert_eq!(rig.group.memory_bytes(), bytes, "seed {seed}");
        assert_eq!(clients.len(), must_stay, "seed {seed}");
        for (id, client) in clients {
            let Client::Working(assignment, generation) = client else { panic!("seed {seed}") };
            assert_eq!(rig.commit(&id, generation), Ok(()), "seed {seed}");
            let owner = claim(&id).instance.unwrap_or(&id);
            assert!(assignment.starts_with(owner.as_bytes()), "seed {seed}");
        }
    }
}
