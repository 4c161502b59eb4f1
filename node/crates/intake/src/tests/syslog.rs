use std::time::Duration;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, UdpSocket},
};
use tokio_util::sync::CancellationToken;

use super::rig::Rig;

#[tokio::test]
async fn all_that_is_read_is_stored_before_the_end() {
    let (rig, stop) = (Rig::new().await, CancellationToken::new());
    let syslog = rig.intake.bind_syslog(([127, 0, 0, 1], 0).into()).await.unwrap();
    let address = syslog.local_addr();
    let long = "x".repeat(300_000);
    let sending = async {
        let udp = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        udp.send_to(b"<13>by UDP\n\0", address).await.unwrap();
        while !rig.metrics().contains("intake_records_total{source=\"syslog\"} 1\n") {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let stream = format!("<13>a\r\n\n7 <13>b\nc{long}\nnot syslog\n<13>unended");
        for stream in ["POST / HTTP/1.1\r\n\r\n<13>from a page\n", &stream] {
            let mut tcp = TcpStream::connect(address).await.unwrap();
            tcp.write_all(stream.as_bytes()).await.unwrap();
            tcp.shutdown().await.unwrap();
            assert_eq!(tcp.read(&mut [0]).await.unwrap(), 0);
        }
        stop.cancel();
    };
    tokio::join!(rig.intake.serve_syslog(syslog, stop.clone()), sending);

    let parsed = |text| {
        format!(
            r#"{{"facility":"user","severity":"notice","message":"{text}","sender":"127.0.0.1"}}"#
        )
    };
    let [udp, line, counted, unended] = ["by UDP", "a", "b\\nc", "unended"].map(parsed);
    let (first, second) = long.split_at(256 << 10);
    let expected = [&udp, &line, &counted, first, second, "not syslog", &unended];
    let stored = rig.read("syslog", 0).await;
    assert!(stored.iter().map(|it| &it.value[..]).eq(expected.map(str::as_bytes)));
    assert!(rig.metrics().contains("intake_unparsed_total{source=\"syslog\"} 3\n"));
}

#[tokio::test]
async fn other_machines_are_not_served_by_default() {
    let refused = Rig::new().await.intake.bind_syslog(([0, 0, 0, 0], 0).into()).await;
    assert!(refused.is_err_and(|error| error.to_string().contains("allow_anonymous")));
}
