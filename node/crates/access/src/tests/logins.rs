use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use ring::{digest, hmac, pbkdf2};

use super::{Fixture, grants, peer};
use crate::{
    AccessOptions, Gate, LoginError, Mechanism, Principal, Right, ScramStep, UserError,
    verifier::Verifier,
};

async fn log_in(gate: &Gate, name: &str, password: &str) -> Result<Principal, LoginError> {
    gate.check_password(&peer("127.0.0.1:1", false), name, password.as_bytes()).await
}

/// The client's side of SCRAM-SHA-512. `extra` goes in front of the nonce that it sends back.
fn scram(
    gate: &Gate,
    name: &str,
    password: &str,
    extra: &str,
) -> (String, Result<Principal, LoginError>) {
    let (mut exchange, bare) = (gate.scram(Mechanism::Sha512), format!("n={name},r=abc"));
    let Ok(ScramStep::Challenge(challenge)) = exchange.step(format!("n,,{bare}").as_bytes()) else {
        panic!("there is a challenge for every name")
    };
    let challenge = String::from_utf8(challenge).unwrap();
    let parts: Vec<&str> = challenge.split(',').map(|it| &it[2..]).collect();
    let (salt, iterations, mut salted) =
        (BASE64.decode(parts[1]).unwrap(), parts[2].parse().unwrap(), [0; 64]);
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA512, iterations, &salt, password.as_bytes(), &mut salted);
    let sign = |key: &[u8], text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA512, key), text.as_bytes())
    };
    let (client_key, last) = (sign(&salted, "Client Key"), format!("c=biws,r={extra}{}", parts[0]));
    let signed = format!("{bare},{challenge},{last}");
    let signature = sign(digest::digest(&digest::SHA512, client_key.as_ref()).as_ref(), &signed);
    let proof: Vec<u8> =
        client_key.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b).collect();
    let last = format!("{last},p={}", BASE64.encode(proof));
    let outcome = exchange.step(last.as_bytes()).map(|step| {
        let ScramStep::Done(answer, principal) = step else { panic!("there is one challenge") };
        let expected = sign(sign(&salted, "Server Key").as_ref(), &signed);
        assert_eq!(answer, format!("v={}", BASE64.encode(expected)).as_bytes());
        principal
    });
    assert!(exchange.step(last.as_bytes()).is_err(), "an exchange has one try");
    (parts[1..].join(","), outcome)
}

#[test]
fn the_example_of_rfc_7677_is_countersigned() {
    let decode = |text| BASE64.decode(text).unwrap();
    let (salt, nonce) =
        ("W22ZaJ0SNY7soEsUEjb6gQ==", "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0");
    let exchange = format!("n=user,r={},r={nonce},s={salt},i=4096,c=biws,r={nonce}", &nonce[..20]);
    let verifier = Verifier::with(Mechanism::Sha256, b"pencil", &decode(salt), 4096);
    let proof = decode("dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=");
    let signature = verifier.countersign(Mechanism::Sha256, &exchange, &proof);
    assert_eq!(signature, Some(decode("6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=")));
    for wrong in [&[][..], &proof[..31], &[&proof[..], &[0]].concat()] {
        assert_eq!(verifier.countersign(Mechanism::Sha256, &exchange, wrong), None);
    }
}

#[tokio::test]
async fn scram_lets_in_a_user_and_treats_a_stranger_as_one_with_the_wrong_password() {
    let Fixture { gate, store, .. } = &Fixture::with_user().await;
    let (real, principal) = scram(gate, "ann", "secret", "");
    assert_eq!(principal.unwrap().name(), Some("ann"));
    assert!(scram(gate, "ann", "secret", "abc").1.is_ok(), "as an old librdkafka sends it");
    assert_eq!(scram(gate, "ann", "guess", "").1.unwrap_err(), LoginError::Wrong);

    let (decoy, refusal) = scram(gate, "bob", "secret", "");
    assert_eq!((decoy.len(), refusal.unwrap_err()), (real.len(), LoginError::Wrong));
    let restarted = Gate::open(store.clone(), AccessOptions::default()).await.unwrap();
    assert_eq!(scram(&restarted, "bob", "", "").0, decoy);
    assert_ne!(scram(&restarted, "eve", "", "").0, decoy);
}

#[tokio::test]
async fn no_broken_message_logs_anyone_in() {
    let Fixture { gate, .. } = &Fixture::with_user().await;
    for first in
        ["", "n,,", "p=tls-unique,,n=ann,r=a", "n,a=bob,n=ann,r=a", "n,,m=x,n=ann,r=a", "n,,n=ann"]
    {
        assert!(gate.scram(Mechanism::Sha256).step(first.as_bytes()).is_err(), "{first:?}");
    }
    let mut random = fastrand::Rng::with_seed(1);
    let pieces = ["n", "y", ",", ",", "n=ann", "r=a", "c=biws", ",p=", "AAAA", "é", "\0", "a=ann"];
    for _ in 0..2000 {
        let message: String =
            (0..random.usize(..8)).map(|_| random.choice(pieces).unwrap()).collect();
        let mut exchange = gate.scram(Mechanism::Sha256);
        if random.bool() {
            exchange.step(b"n,a=ann,n=ann,r=a").unwrap();
        }
        assert!(!matches!(exchange.step(message.as_bytes()), Ok(ScramStep::Done(..))));
    }
}

#[tokio::test]
async fn a_password_is_taken_only_where_it_stays_private() {
    let Fixture { gate, .. } = &Fixture::with_user().await;
    let send = async |from, tls, message: &str| {
        gate.check_plain(&peer(from, tls), message.as_bytes()).await.err()
    };
    assert_eq!(send("192.0.2.1:1", true, "\0ann\0secret").await, None);
    assert_eq!(send("[::ffff:127.0.0.1]:1", false, "ann\0ann\0secret").await, None);
    assert_eq!(send("192.0.2.1:1", false, "\0ann\0secret").await, Some(LoginError::NeedsTls));
    for wrong in ["\0ann\0secre", "\0ann\0", "\0bob\0secret"] {
        assert_eq!(send("[::1]:1", false, wrong).await, Some(LoginError::Wrong), "{wrong:?}");
    }
    for broken in ["bob\0ann\0secret", "\0ann\0secret\0", "ann"] {
        assert!(matches!(send("[::1]:1", false, broken).await, Some(LoginError::Malformed(_))));
    }
}

#[tokio::test]
async fn changes_reach_those_who_have_logged_in() {
    let Fixture { gate, .. } = &Fixture::with_user().await;
    let (users, ann) = (gate.users(), log_in(gate, "ann", "secret").await.unwrap());
    assert!(ann.may(Right::Read, "app-1") && !ann.may(Right::Write, "app-1") && !ann.may_see("db"));

    let write = grants("write");
    let (changed, ()) =
        tokio::join!(users.set_grants("ann", &write), ann.loses(Right::Read, "app-1"));
    assert!(changed.is_ok() && ann.may(Right::Write, "db") && !ann.may_somewhere(Right::Read));

    let (changed, ()) = tokio::join!(users.set_password("ann", "other"), ann.revoked());
    assert!(changed.is_ok() && !ann.may(Right::Write, "db"));
    assert_eq!(log_in(gate, "ann", "secret").await.unwrap_err(), LoginError::Wrong);

    let again = log_in(gate, "ann", "other").await.unwrap();
    users.remove("ann").await.unwrap();
    assert_eq!(log_in(gate, "ann", "other").await.unwrap_err(), LoginError::Wrong);
    users.add("ann", "other", &grants("admin")).await.unwrap();
    assert!(!again.is_current(), "that is another user of the same name");
}

#[tokio::test]
async fn a_key_holds_no_password_and_a_damaged_one_opens_nothing() {
    let Fixture { gate, store, .. } = &Fixture::with_user().await;
    let users = gate.users();
    assert!(matches!(users.add("ann", "other", &[]).await, Err(UserError::Exists(_))));
    assert!(matches!(users.add("a:b", "other", &[]).await, Err(UserError::BadName)));
    assert!(matches!(users.add("bob", "", &[]).await, Err(UserError::BadPassword)));
    assert!(matches!(users.remove("bob").await, Err(UserError::Unknown(_))));
    let value = store.key("stripelog/user/ann").await.unwrap().unwrap();
    assert!(!value.windows(6).any(|it| it == b"secret"));

    store.put_key("stripelog/user/ann", [0xff]).await.unwrap();
    users.refresh().await.unwrap();
    assert!(gate.anonymous().is_none() && log_in(gate, "ann", "secret").await.is_err());
}
