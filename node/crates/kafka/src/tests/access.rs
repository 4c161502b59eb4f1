//! Logins, rights and quotas.

use kafka_protocol::{ResponseError::*, messages::*};

use super::{batches::*, client::*, rig::Rig};

const PASSWORD: &str = "correct horse";

async fn with_users(users: &[(&str, &str)]) -> Rig {
    let rig = Rig::new().await;
    for (name, grant) in users {
        rig.gate.users().add(name, PASSWORD, &[grant.parse().unwrap()]).await.unwrap();
    }
    rig
}

async fn shake_hands(rig: &Rig, mechanism: &'static str, version: i16) -> Outcome<Client> {
    let mut client = rig.connect().await;
    let request = SaslHandshakeRequest::default().with_mechanism(mechanism.into());
    outcome(client.call(&request, version).await.error_code, client)
}

fn message(text: String) -> SaslAuthenticateRequest {
    SaslAuthenticateRequest::default().with_auth_bytes(text.into())
}

async fn log_in(rig: &Rig, name: &str) -> Client {
    let mut client = shake_hands(rig, "PLAIN", 1).await.unwrap();
    assert_eq!(client.call(&message(format!("\0{name}\0{PASSWORD}")), 2).await.error_code, 0);
    client
}

#[tokio::test]
async fn nothing_is_served_before_a_login_or_after_it_is_revoked() {
    let rig = with_users(&[("app", "admin"), ("other", "read")]).await;
    assert_eq!(shake_hands(&rig, "GSSAPI", 1).await.err(), Some(UnsupportedSaslMechanism));

    let mut wrong = shake_hands(&rig, "PLAIN", 1).await.unwrap();
    let code = wrong.call(&message("\0app\0guess".to_owned()), 2).await.error_code;
    assert_eq!(outcome(code, ()), Err(SaslAuthenticationFailed));
    let mut halfway = shake_hands(&rig, "SCRAM-SHA-512", 1).await.unwrap();
    let challenge = halfway.call(&message("n,,n=app,r=abc".to_owned()), 2).await.auth_bytes;
    assert!(challenge.starts_with(b"r=abc"));
    let mut revoked = shake_hands(&rig, "PLAIN", 0).await.unwrap();
    revoked.send_frame(format!("\0app\0{PASSWORD}").as_bytes()).await;
    assert_eq!(revoked.read_frame().await, Some("".into()));
    assert!(revoked.metadata("t").await.is_ok());
    rig.gate.users().remove("app").await.unwrap();

    for mut client in [rig.connect().await, wrong, halfway, revoked] {
        client.send_batch("t", 0, batch(["a"])).await;
        assert_eq!(client.read_frame().await, None);
    }
    assert_eq!(rig.end(), 0);
}

#[tokio::test]
async fn each_request_takes_its_right() {
    let users =
        [("none", "admin:other"), ("read", "read:t"), ("write", "write:t"), ("admin", "admin:t")];
    let rig = with_users(&users).await;
    for (user, _) in users {
        let mut client = log_in(&rig, user).await;
        let outcomes = [
            ("read write", client.metadata("t").await.map(drop)),
            ("read write", client.chosen("t").await.map(drop)),
            ("read write", client.list_offset("t", -1).await.map(drop)),
            ("read", client.list_offset("t", 0).await.map(drop)),
            ("read", client.fetch("t", 0).await.map(drop)),
            ("write", client.produce("t", batch(["a"])).await.map(drop)),
            ("", client.create("t2", 1, &[]).await),
            ("", client.grow("t", 2).await),
            ("", client.set("t", "retention.ms", Some("1")).await),
            ("", client.trim("t", 0).await.map(drop)),
            ("", client.delete("t2").await),
        ];
        for (step, (allowed, outcome)) in outcomes.into_iter().enumerate() {
            let is_allowed = user == "admin" || allowed.contains(user);
            assert_eq!(
                outcome.err(),
                (!is_allowed).then_some(TopicAuthorizationFailed),
                "{user} {step}"
            );
        }
        let listed = client.call(&MetadataRequest::default().with_topics(None), 12).await.topics;
        let sizes = client.call(&DescribeLogDirsRequest::default().with_topics(None), 4).await;
        assert_eq!([listed.len(), sizes.results[0].topics.len()], [usize::from(user != "none"); 2]);
    }
    assert_eq!(log_in(&rig, "read").await.metadata("t3").await, Err(UnknownTopicOrPartition));
    assert!(log_in(&rig, "write").await.metadata("t3").await.is_ok());
}

#[tokio::test]
async fn a_client_past_its_quota_is_served_and_told_to_pause() {
    let rig =
        Rig::with(|it| it.access.quotas.each_topic.bytes_per_second = 100.try_into().ok()).await;
    let request = produce_request("t", 0, batch([[0; 10_000]]));
    assert!(rig.connect().await.call(&request, 9).await.throttle_time_ms > 0);
    let mut answer = rig.connect().await.call(&fetch_request("t", &[0], 1000), 12).await;
    assert!(answer.throttle_time_ms > 0);
    assert_eq!(texts(answer.responses[0].partitions[0].records.take()).len(), 1);
}
