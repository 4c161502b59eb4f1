//! Whatever comes in a frame, it ends that connection at worst.

use bytes::{Buf, BufMut};
use kafka_protocol::{
    messages::*,
    protocol::{Decodable, Request},
};
use tokio::io::AsyncWriteExt;

use super::{batches::*, client::*, rig::Rig};
use crate::versions::SUPPORTED;

/// One of each request, in each version.
fn samples() -> Vec<Vec<u8>> {
    fn all<R: Request>(request: R) -> Vec<Vec<u8>> {
        let (_, versions) = SUPPORTED.iter().find(|it| it.0 as i16 == R::KEY).unwrap();
        let known = versions.clone().filter(|&version| version >= R::VERSIONS.min);
        known.map(|version| frame(&request, version, 0)).collect()
    }
    macro_rules! defaults {
        ($($request:ty),*) => { [$(all(<$request>::default())),*] };
    }
    let rest = defaults!(
        ListOffsetsRequest,
        OffsetCommitRequest,
        OffsetFetchRequest,
        FindCoordinatorRequest,
        JoinGroupRequest,
        HeartbeatRequest,
        LeaveGroupRequest,
        SyncGroupRequest,
        DescribeGroupsRequest,
        ListGroupsRequest,
        SaslHandshakeRequest,
        ApiVersionsRequest,
        CreateTopicsRequest,
        DeleteTopicsRequest,
        DeleteRecordsRequest,
        InitProducerIdRequest,
        OffsetForLeaderEpochRequest,
        DescribeConfigsRequest,
        AlterConfigsRequest,
        DescribeLogDirsRequest,
        SaslAuthenticateRequest,
        CreatePartitionsRequest,
        DeleteGroupsRequest,
        IncrementalAlterConfigsRequest,
        OffsetDeleteRequest,
        DescribeClusterRequest
    );
    let filled = [
        all(produce_request("other", 0, batch(["a", "b"]))),
        all(fetch_request("t", &[0], 100)),
        all(metadata_request("other")),
    ];
    assert_eq!(rest.len() + filled.len(), SUPPORTED.len());
    [rest.concat(), filled.concat()].concat()
}

#[tokio::test]
async fn every_advertised_version_is_answered() {
    let rig = Rig::new().await;
    for sample in samples() {
        let mut client = rig.connect().await;
        client.send_frame(&sample).await;
        assert!(client.read_frame().await.is_some(), "key and version {:?}", &sample[..4]);
    }
}

#[tokio::test]
async fn a_client_from_the_future_learns_the_versions() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    let mut request = frame(&ApiVersionsRequest::default(), 3, 7);
    request[3] = 99;
    client.send_frame(&request).await;
    let mut answer = client.read_frame().await.unwrap();
    assert_eq!(answer.get_i32(), 7);
    let answer = ApiVersionsResponse::decode(&mut answer, 0).unwrap();
    assert_eq!((answer.error_code, answer.api_keys.len()), (35, SUPPORTED.len()));
    assert_eq!(client.call(&ApiVersionsRequest::default(), 3).await.error_code, 0);
}

#[tokio::test]
async fn a_truncated_frame_ends_its_connection_and_stores_nothing() {
    let rig = Rig::new().await;
    let mut bystander = rig.connect().await;
    let whole = frame(&produce_request("t", 0, batch(["a"])), 9, 0);
    let framed = [&(whole.len() as u32).to_be_bytes(), &whole[..]].concat();
    for len in 0..whole.len() {
        let (mut short, mut cut) = (rig.connect().await, rig.connect().await);
        short.send_frame(&whole[..len]).await;
        cut.stream.write_all(&framed[..len + 1]).await.unwrap();
        cut.stream.shutdown().await.unwrap();
        assert_eq!((short.read_frame().await, cut.read_frame().await), (None, None), "{len}");
    }
    assert_eq!(bystander.produce("t", batch(["a"])).await, Ok(0));
}

#[tokio::test]
async fn an_oversized_frame_ends_its_connection_after_the_answers_before_it() {
    let rig = Rig::with(|it| it.kafka.max_frame_bytes = 1000).await;
    for (claim, offset) in [1001, i32::MAX, -1].into_iter().zip(0..) {
        let mut client = rig.connect().await;
        client.send_batch("t", 0, batch(["a"])).await;
        client.stream.write_i32(claim).await.unwrap();
        assert_eq!(client.receive_offset().await, Ok(offset));
        assert_eq!(client.read_frame().await, None);
    }
}

#[tokio::test]
async fn a_frame_cannot_stand_for_millions_of_items() {
    let rig = Rig::new().await;
    // Metadata for so many topics, with empty names.
    let metadata = |claimed: u32, present: usize| {
        let mut request = frame(&MetadataRequest::default().with_topics(None), 1, 0);
        request.truncate(request.len() - 4);
        request.put_u32(claimed);
        request.put_bytes(0, 2 * present);
        request
    };
    for (claimed, present, is_answered) in
        [(1000, 1000, true), (1 << 30, 1000, false), (1 << 20, 1 << 20, false)]
    {
        let mut client = rig.connect().await;
        client.send_frame(&metadata(claimed, present)).await;
        assert_eq!(client.read_frame().await.is_some(), is_answered, "{claimed}");
    }
}

#[tokio::test]
async fn random_and_damaged_frames_harm_nobody_else() {
    static HAS_PANICKED: std::sync::Mutex<Vec<std::thread::ThreadId>> =
        std::sync::Mutex::new(Vec::new());
    // The runtime would swallow a panic along with its connection. This test's tasks run on its thread.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        HAS_PANICKED.lock().unwrap().push(std::thread::current().id());
        report(panic);
    }));
    let (rig, samples, mut rng) = (Rig::new().await, samples(), fastrand::Rng::with_seed(1));
    let mut bystander = rig.connect().await;
    bystander.produce("t", batch(["kept"])).await.unwrap();
    let mut answered = 0;
    for _ in 0..3000 {
        let mut frame = rng.choice(&samples).unwrap().clone();
        if rng.u8(..4) == 0 {
            frame.truncate(rng.usize(..=10));
            frame.extend((0..rng.usize(1..200)).map(|_| rng.u8(..) >> rng.u8(..8)));
        }
        for _ in 0..rng.u8(1..4) {
            let at = rng.usize(..frame.len());
            frame[at] = [0, 1, 2, 0x7f, 0xff, rng.u8(..)][rng.usize(..6)];
        }
        let mut client = rig.connect().await;
        client.send_frame(&frame).await;
        let _ = client.stream.shutdown().await;
        answered += usize::from(client.read_frame().await.is_some());
    }
    assert!((500..2500).contains(&answered), "{answered}");
    assert!(!HAS_PANICKED.lock().unwrap().contains(&std::thread::current().id()));
    assert_eq!(texts(bystander.fetch("t", 0).await.unwrap()), ["0:kept"]);
}

#[tokio::test]
async fn requests_larger_than_the_memory_budget_only_wait() {
    let rig = Rig::with(|it| it.access.memory_bytes = 1 << 20).await;
    let large = batch([vec![7; 1200 << 10]]);
    let clients = (0..4).map(async |_| {
        let mut client = rig.connect().await;
        client.send_batch("t", 0, large.clone()).await;
        client.send_batch("t", 0, large.clone()).await;
        let offset = client.receive_offset().await.unwrap();
        client.receive_offset().await.unwrap();
        loop {
            // While memory is short, a fetch may come back empty.
            let fetched = client.fetch("t", offset).await.unwrap().unwrap();
            if !fetched.is_empty() {
                break assert!(fetched[16..] == large[16..]);
            }
        }
    });
    futures_util::future::join_all(clients).await;
    assert_eq!(rig.end(), 8);
}
