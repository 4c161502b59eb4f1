//! What is gone past the code, as `scrub` and `salvage` report it.

use serde::Serialize;
use stripelog_engine::Loss;

use crate::table::{row, table};

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct LossRow {
    name: String,
    kind: &'static str,
    start: u64,
    end: u64,
}

impl From<&Loss> for LossRow {
    fn from(loss: &Loss) -> Self {
        let kind = if loss.is_blob { "blob" } else { "log" };
        Self { name: loss.name.clone(), kind, start: loss.offsets.start.0, end: loss.offsets.end.0 }
    }
}

pub fn describe(losses: &[LossRow]) -> String {
    let rows = losses.iter().map(|it| row![it.kind, it.name, it.start, it.end - 1]);
    table("<<>>", [row!["LOST", "NAME", "FIRST", "LAST"]].into_iter().chain(rows))
}
