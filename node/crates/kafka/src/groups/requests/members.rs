//! JoinGroup, SyncGroup, Heartbeat and LeaveGroup.

use bytes::Bytes;
use kafka_protocol::{
    ResponseError,
    messages::{
        HeartbeatRequest, HeartbeatResponse, JoinGroupRequest, JoinGroupResponse,
        LeaveGroupRequest, LeaveGroupResponse, SyncGroupRequest, SyncGroupResponse,
        join_group_response::JoinGroupResponseMember, leave_group_response::MemberResponse,
    },
    protocol::StrBytes,
};
use uuid::Uuid;

use super::fields::{claim, code, text};
use crate::groups::{
    clock::Now,
    coordinator::{Caller, Groups},
    membership::{Claim, Join, Joined, Outcome, Profile, Protocol},
    options::{MAX_MEMBERS, MAX_NAME_BYTES, MAX_PROFILE_BYTES, MAX_PROTOCOLS, SESSION_TIMEOUTS_MS},
};

const INVITES_SINCE: i16 = 4;
const SKIPS_ASSIGNMENT_SINCE: i16 = 9;
const LEAVES_IN_BATCHES_SINCE: i16 = 3;
/// Of a client's name, as part of a member's id.
const NAME_CHARS_IN_ID: usize = 64;

fn admit(groups: &Groups, id: &str, member: &str, caller: Caller) -> Outcome<()> {
    if id.is_empty() || id.len() > MAX_NAME_BYTES {
        return Err(ResponseError::InvalidGroupId);
    }
    groups.authorize_member(id, member, caller)
}

pub async fn join(
    groups: &Groups,
    request: JoinGroupRequest,
    caller: Caller<'_>,
) -> JoinGroupResponse {
    let (id, is_new) = (request.group_id.to_string(), request.member_id.is_empty());
    let member = match is_new {
        true => {
            let name = request.group_instance_id.as_deref().unwrap_or(caller.client_id);
            format!("{name:.NAME_CHARS_IN_ID$}-{}", Uuid::new_v4())
        }
        false => request.member_id.to_string(),
    };
    let protocol_type = text(&request.protocol_type);
    let joined = async {
        admit(groups, &id, &member, caller)?;
        let (join, now) = (checked(request, &member, caller)?, Now::read());
        let awaited = {
            let mut table = groups.table();
            if is_new {
                table.ensure(&id, now)?;
            }
            table.change(&id, now, |group, room| group.join(join, room, now.instant))?
        };
        groups.answer(&id, awaited).await
    };
    let response = match joined.await {
        Ok(joined) => joined_response(joined).with_protocol_type(Some(protocol_type)),
        Err(error) => {
            let response = JoinGroupResponse::default().with_error_code(error.code());
            // An id that was made for nothing must not be used.
            if is_new && error != ResponseError::MemberIdRequired {
                return response;
            }
            response
        }
    };
    response.with_member_id(member.into())
}

/// It copies what it keeps, as a slice would hold on to the whole frame.
fn checked(request: JoinGroupRequest, member: &str, caller: Caller) -> Outcome<Join> {
    if !SESSION_TIMEOUTS_MS.contains(&request.session_timeout_ms) {
        return Err(ResponseError::InvalidSessionTimeout);
    }
    let names = request.protocols.iter().map(|it| &it.name).chain([&request.protocol_type]);
    if names.chain(&request.group_instance_id).any(|name| name.len() > MAX_NAME_BYTES)
        || request.protocols.len() > MAX_PROTOCOLS
        || request.protocols.iter().map(|it| it.metadata.len()).sum::<usize>() > MAX_PROFILE_BYTES
    {
        return Err(ResponseError::InvalidRequest);
    }
    let protocols = request.protocols.iter().map(|it| Protocol {
        name: it.name.to_string(),
        metadata: Bytes::copy_from_slice(&it.metadata),
    });
    let session_timeout_ms = request.session_timeout_ms.unsigned_abs();
    let profile = Profile {
        id: member.to_owned(),
        instance: request.group_instance_id.as_deref().map(str::to_owned),
        client_id: caller.client_id.to_owned(),
        host: format!("/{}", caller.host),
        user: caller.user().to_owned(),
        session_timeout_ms,
        // The first version has no such field.
        rebalance_timeout_ms: request.rebalance_timeout_ms.try_into().unwrap_or(session_timeout_ms),
        protocols: protocols.collect(),
        assignment: Bytes::new(),
    };
    Ok(Join {
        profile,
        protocol_type: request.protocol_type.to_string(),
        is_new: request.member_id.is_empty(),
        can_be_invited: caller.version >= INVITES_SINCE,
        can_skip_assignment: caller.version >= SKIPS_ASSIGNMENT_SINCE,
    })
}

fn joined_response(joined: Joined) -> JoinGroupResponse {
    let members = joined.members.into_iter().map(|profile| {
        JoinGroupResponseMember::default()
            .with_metadata(profile.metadata(&joined.protocol).cloned().unwrap_or_default())
            .with_member_id(profile.id.into())
            .with_group_instance_id(profile.instance.map(StrBytes::from))
    });
    JoinGroupResponse::default()
        .with_members(members.collect())
        .with_generation_id(joined.generation)
        .with_protocol_name(Some(joined.protocol.into()))
        .with_leader(joined.leader.into())
        .with_skip_assignment(joined.skip_assignment)
}

pub async fn sync(
    groups: &Groups,
    request: SyncGroupRequest,
    caller: Caller<'_>,
) -> SyncGroupResponse {
    let id = request.group_id.to_string();
    let awaited = admit(groups, &id, &request.member_id, caller).and_then(|()| {
        let from = claim(&request.member_id, &request.group_instance_id);
        let assignments = request.assignments.iter().map(|it| (&*it.member_id, &*it.assignment));
        let (assignments, now) = (assignments.collect(), Now::read());
        groups.table().change(&id, now, |group, room| {
            group.heartbeat(from, request.generation_id, now.instant)?;
            if request.protocol_type.as_deref().is_some_and(|it| it != group.protocol_type())
                || request.protocol_name.as_deref().is_some_and(|it| it != group.protocol())
            {
                return Err(ResponseError::InconsistentGroupProtocol);
            }
            group.sync((from, request.generation_id), &assignments, room, now.instant)
        })
    });
    drop(request);
    match async { groups.answer(&id, awaited?).await }.await {
        Ok(assigned) => SyncGroupResponse::default()
            .with_protocol_type(Some(assigned.protocol_type.into()))
            .with_protocol_name(Some(assigned.protocol.into()))
            .with_assignment(assigned.assignment),
        Err(error) => SyncGroupResponse::default().with_error_code(error.code()),
    }
}

pub fn heartbeat(groups: &Groups, request: HeartbeatRequest, caller: Caller) -> HeartbeatResponse {
    let outcome = admit(groups, &request.group_id, &request.member_id, caller).and_then(|()| {
        let mut table = groups.table();
        let group = table.get_mut(&request.group_id).ok_or(ResponseError::UnknownMemberId)?;
        let from = claim(&request.member_id, &request.group_instance_id);
        group.heartbeat(from, request.generation_id, Now::read().instant)
    });
    HeartbeatResponse::default().with_error_code(code(&outcome))
}

pub async fn leave(
    groups: &Groups,
    request: LeaveGroupRequest,
    caller: Caller<'_>,
) -> LeaveGroupResponse {
    let (id, now) = (&request.group_id, Now::read());
    let leave = |from: Claim| {
        admit(groups, id, from.member, caller)?;
        groups.table().change(id, now, |group, _| group.leave(from, now.instant))
    };
    let mut response = LeaveGroupResponse::default();
    if caller.version < LEAVES_IN_BATCHES_SINCE {
        response.error_code = code(&leave(claim(&request.member_id, &None)));
    } else if request.members.len() > MAX_MEMBERS {
        response.error_code = ResponseError::InvalidRequest.code();
    } else {
        let members = request.members.into_iter().map(|it| {
            MemberResponse::default()
                .with_error_code(code(&leave(claim(&it.member_id, &it.group_instance_id))))
                .with_member_id(it.member_id)
                .with_group_instance_id(it.group_instance_id)
        });
        response.members = members.collect();
    }
    groups.stored(id).await;
    response
}
