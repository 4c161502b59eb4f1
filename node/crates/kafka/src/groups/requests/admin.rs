//! ListGroups, DescribeGroups and DeleteGroups.

use std::collections::BTreeMap;

use kafka_protocol::{
    ResponseError,
    messages::{
        DeleteGroupsRequest, DeleteGroupsResponse, DescribeGroupsRequest, DescribeGroupsResponse,
        GroupId, ListGroupsRequest, ListGroupsResponse,
        delete_groups_response::DeletableGroupResult,
        describe_groups_response::{DescribedGroup, DescribedGroupMember},
        list_groups_response::ListedGroup,
    },
    protocol::StrBytes,
};
use strum::VariantArray;

use super::fields::{code, once_each, text};
use crate::groups::{
    clock::Now,
    coordinator::{Caller, Groups},
    membership::{Group, Outcome, State},
};

const GROUP_TYPE: &str = "classic";
/// Earlier versions describe a group that is not there as dead.
const NOT_FOUND_SINCE: i16 = 6;
/// Kafka's bits for Read, Delete and Describe. Whoever may use a group may do all three.
const OPERATIONS: i32 = 1 << 3 | 1 << 6 | 1 << 8;

pub fn list(groups: &Groups, request: ListGroupsRequest, caller: Caller) -> ListGroupsResponse {
    let without_members = |id: &str| (id.to_owned(), (State::Empty, StrBytes::default()));
    let mut all: BTreeMap<_, _> =
        groups.offsets().look(|ledger| ledger.groups().map(without_members).collect());
    for (id, group) in groups.table().iter() {
        all.insert(id.to_owned(), (group.state(), text(group.protocol_type())));
    }

    let passes = |filter: &[StrBytes], value: &str| {
        filter.is_empty() || filter.iter().any(|it| it.trim().eq_ignore_ascii_case(value))
    };
    let states = State::VARIANTS.iter().filter(|&it| passes(&request.states_filter, it.into()));
    let states: Vec<_> = states.filter(|_| passes(&request.types_filter, GROUP_TYPE)).collect();
    all.retain(|id, (state, _)| states.contains(&&*state) && groups.authorize(id, caller).is_ok());

    let listed = all.into_iter().map(|(id, (state, protocol_type))| {
        ListedGroup::default()
            .with_group_id(GroupId(id.into()))
            .with_protocol_type(protocol_type)
            .with_group_state(text(state.into()))
            .with_group_type(text(GROUP_TYPE))
    });
    ListGroupsResponse::default().with_groups(listed.collect())
}

pub fn describe(
    groups: &Groups,
    request: DescribeGroupsRequest,
    caller: Caller,
) -> DescribeGroupsResponse {
    let describe = |id: &GroupId| {
        let mut group = DescribedGroup::default();
        if let Err(error) = groups.authorize(id, caller) {
            return group.with_error_code(error.code());
        }
        if request.include_authorized_operations {
            group.authorized_operations = OPERATIONS;
        }
        match (groups.exists(id), groups.table().current(id, Now::read())) {
            (_, Some(found)) => with_members(group, found),
            (true, None) => group.with_group_state(text(State::Empty.into())),
            (false, None) => {
                if caller.version >= NOT_FOUND_SINCE {
                    group.error_code = ResponseError::GroupIdNotFound.code();
                }
                group.with_group_state(text("Dead"))
            }
        }
    };
    let mut is_first = once_each();
    let ids = request.groups.iter().filter(|&id| is_first(id));
    let described = ids.map(|id| describe(id).with_group_id(id.clone()));
    DescribeGroupsResponse::default().with_groups(described.collect())
}

/// The protocol, and what depends on it, is shown only while it is settled.
fn with_members(described: DescribedGroup, group: &Group) -> DescribedGroup {
    let protocol = Some(group.protocol()).filter(|_| group.state() == State::Stable);
    let members = group.members().map(|profile| {
        let member = DescribedGroupMember::default()
            .with_member_id(text(&profile.id))
            .with_group_instance_id(profile.instance.as_deref().map(text))
            .with_client_id(text(&profile.client_id))
            .with_client_host(text(&profile.host));
        match protocol.and_then(|protocol| profile.metadata(protocol)) {
            Some(metadata) => member
                .with_member_metadata(metadata.clone())
                .with_member_assignment(profile.assignment.clone()),
            None => member,
        }
    });
    described
        .with_group_state(text(group.state().into()))
        .with_protocol_type(text(group.protocol_type()))
        .with_protocol_data(text(protocol.unwrap_or_default()))
        .with_members(members.collect())
}

pub async fn delete(
    groups: &Groups,
    request: DeleteGroupsRequest,
    caller: Caller<'_>,
) -> DeleteGroupsResponse {
    let (mut response, mut is_first) = (DeleteGroupsResponse::default(), once_each());
    for id in request.groups_names {
        if is_first(id.clone()) {
            let code = code(&delete_one(groups, &id, caller).await);
            let result = DeletableGroupResult::default().with_group_id(id).with_error_code(code);
            response.results.push(result);
        }
    }
    response
}

async fn delete_one(groups: &Groups, id: &str, caller: Caller<'_>) -> Outcome<()> {
    groups.authorize(id, caller)?;
    if !groups.exists(id) {
        return Err(ResponseError::GroupIdNotFound);
    }
    let mut removal = None;
    let deleted = groups.offsets().delete(id, |ledger| {
        let mut table = groups.table();
        if table.current(id, Now::read()).is_some_and(|group| group.state() != State::Empty) {
            return Err(ResponseError::NonEmptyGroup);
        }
        removal = table.remove(id);
        Ok(ledger.places(id))
    });
    deleted.await?;
    match removal {
        Some(removal) => removal.await.map_err(|_| ResponseError::CoordinatorNotAvailable),
        None => Ok(()),
    }
}
