//! A tier's traffic, as `status` and `bench` report it.

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use stripelog_engine::Traffic;

use crate::table::{row, table};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TierTraffic {
    written: u64,
    payload: u64,
    parity: u64,
    padding: u64,
    metadata: u64,
    upkeep: u64,
    read: u64,
    /// Bytes written for each of the user's, if there were any.
    amplification: Option<f64>,
}

impl TierTraffic {
    pub fn new(traffic: Traffic, user_bytes: u64) -> Self {
        let (written, Traffic { payload, parity, padding, metadata, upkeep, read }) =
            (traffic.written(), traffic);
        let amplification = (user_bytes > 0).then(|| written as f64 / user_bytes as f64);
        Self { written, payload, parity, padding, metadata, upkeep, read, amplification }
    }

    pub fn table(ssd: Self, hdd: Self) -> String {
        let line = |(tier, it): (&str, Self)| {
            let bytes =
                [it.written, it.payload, it.parity, it.padding, it.metadata, it.upkeep, it.read];
            let amplification = it.amplification.map_or("-".to_owned(), |it| format!("{it:.3}"));
            [row![tier], bytes.map(|it| ByteSize(it).to_string()).into(), row![amplification]]
                .concat()
        };
        let head =
            "TIER WRITTEN PAYLOAD PARITY PADDING METADATA UPKEEP READ AMPLIFICATION".split(' ');
        table(
            "<>>>>>>>>",
            [head.map(String::from).collect(), line(("ssd", ssd)), line(("hdd", hdd))],
        )
    }
}
