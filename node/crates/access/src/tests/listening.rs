use std::net::SocketAddr;

use tokio::{io::AsyncReadExt, net::TcpStream};

use super::Fixture;
use crate::{AccessError, AccessOptions};

fn address(text: &str) -> SocketAddr {
    text.parse().unwrap()
}

#[tokio::test]
async fn other_machines_are_served_only_with_users_who_cannot_all_be_removed_to_open_it() {
    let Fixture { gate, .. } = &Fixture::new(AccessOptions::default()).await;
    let (loopback, everywhere) = (address("127.0.0.1:0"), address("0.0.0.0:0"));
    assert!(matches!(gate.listen(everywhere), Err(AccessError::NoUsers(_))));
    assert!(gate.listen(loopback).is_ok() && gate.listen_without_logins(loopback).is_ok());

    let earlier = gate.anonymous().unwrap();
    gate.users().add("ann", "secret", &[]).await.unwrap();
    assert!(gate.anonymous().is_none() && !earlier.may_see("a"));
    gate.users().remove("ann").await.unwrap();
    assert!(gate.anonymous().is_some(), "only loopback is served so far");

    gate.users().add("ann", "secret", &[]).await.unwrap();
    assert!(matches!(gate.listen_without_logins(everywhere), Err(AccessError::NoLogins(_))));
    assert!(gate.listen(everywhere).is_ok());
    gate.users().remove("ann").await.unwrap();
    assert!(gate.anonymous().is_none() && !earlier.may_see("a"));
}

#[tokio::test]
async fn the_choice_to_go_without_ends_with_the_first_user() {
    let options = AccessOptions { allow_anonymous: true, ..AccessOptions::default() };
    let Fixture { gate, .. } = &Fixture::new(options).await;
    assert!(gate.listen(address("0.0.0.0:0")).is_ok() && gate.anonymous().is_some());
    gate.users().add("ann", "secret", &[]).await.unwrap();
    gate.users().remove("ann").await.unwrap();
    assert!(gate.anonymous().is_none());
}

#[tokio::test]
async fn opening_syslog_opens_nothing_else() {
    let options = AccessOptions { allow_anonymous_syslog: true, ..AccessOptions::default() };
    let (fixture, everywhere) = (Fixture::new(options).await, address("0.0.0.0:0"));
    assert!(fixture.gate.listen_without_logins(everywhere).is_ok());
    assert!(matches!(fixture.gate.listen(everywhere), Err(AccessError::NoUsers(_))));
}

#[tokio::test]
async fn a_connection_past_the_limit_is_closed_until_there_is_room() {
    let options = AccessOptions { max_connections: 1, ..AccessOptions::default() };
    let fixture = Fixture::new(options).await;
    let mut listener = fixture.gate.listen(address("127.0.0.1:0")).unwrap();
    let port = listener.local_addr();
    let (_first, seated) = (TcpStream::connect(port).await.unwrap(), listener.accept().await);
    let mut second = TcpStream::connect(port).await.unwrap();
    tokio::select! {
        _ = listener.accept() => panic!("the limit was passed"),
        read = second.read_u8() => assert!(read.is_err()),
    }
    drop(seated);
    let third = TcpStream::connect(port).await.unwrap();
    assert_eq!(listener.accept().await.peer().address, third.local_addr().unwrap());
}
