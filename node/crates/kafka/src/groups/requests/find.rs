//! FindCoordinator. The one node coordinates every group, and nothing else.

use kafka_protocol::{
    ResponseError,
    messages::{
        BrokerId, FindCoordinatorRequest, FindCoordinatorResponse,
        find_coordinator_response::Coordinator,
    },
    protocol::StrBytes,
};

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;
const BATCHED_SINCE: i16 = 4;

pub fn find_coordinator(
    request: FindCoordinatorRequest,
    version: i16,
    (node, host, port): (BrokerId, StrBytes, i32),
) -> FindCoordinatorResponse {
    let refusal = |error: ResponseError, message| {
        Coordinator::default()
            .with_error_code(error.code())
            .with_error_message(Some(StrBytes::from_static_str(message)))
            .with_node_id(BrokerId(-1))
            .with_port(-1)
    };
    let found = match request.key_type {
        GROUP => Coordinator::default()
            .with_error_message(None)
            .with_node_id(node)
            .with_host(host)
            .with_port(port),
        // Clients take this error as final, and try again for ever after most others.
        TRANSACTION => refusal(
            ResponseError::TransactionalIdAuthorizationFailed,
            "Stripelog does not support transactions; leave transactional.id unset",
        ),
        _ => refusal(ResponseError::InvalidRequest, "Stripelog coordinates only consumer groups"),
    };
    let response = FindCoordinatorResponse::default();
    if version >= BATCHED_SINCE {
        let keys = request.coordinator_keys.into_iter();
        return response.with_coordinators(keys.map(|key| found.clone().with_key(key)).collect());
    }
    response
        .with_error_code(found.error_code)
        .with_error_message(found.error_message)
        .with_node_id(found.node_id)
        .with_host(found.host)
        .with_port(found.port)
}
