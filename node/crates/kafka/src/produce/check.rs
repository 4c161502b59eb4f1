//! Checks the batches of one request, with as little memory as they need.

use bytes::Bytes;
use stripelog_access::Permit;
use stripelog_records::kafka::{Accepted, BadBatch, Header, MAX_INFLATED_BYTES, accept};

use crate::{aside::aside, refusal::Result};

/// Up to these, checking takes less time than handing it to another thread is worth.
const QUICK_PLAIN_BYTES: usize = 2 << 20;
const QUICK_COMPRESSED_BYTES: usize = 32 << 10;
const QUICK_INFLATED_BYTES: usize = 256 << 10;
/// Enough for nearly all requests. The others are checked again, with the whole limit.
const USUAL_INFLATED_BYTES: usize = 4 << 20;

type Checked = Vec<Result<Accepted, BadBatch>>;

pub(super) async fn check(batches: Vec<Bytes>, memory: &mut Permit) -> Result<Checked> {
    let is_final =
        |checked: &Checked| !checked.iter().any(|it| matches!(it, Err(BadBatch::TooLarge)));
    let bytes: usize = batches.iter().map(Bytes::len).sum();
    let has_compressed = batches.iter().any(is_compressed);
    if bytes <= if has_compressed { QUICK_COMPRESSED_BYTES } else { QUICK_PLAIN_BYTES } {
        let checked = check_within(&batches, QUICK_INFLATED_BYTES);
        if is_final(&checked) {
            return Ok(checked);
        }
    }
    let (held, mut checked) = (memory.bytes(), Vec::new());
    for limit in [USUAL_INFLATED_BYTES, MAX_INFLATED_BYTES] {
        memory.grow(if has_compressed { limit } else { 0 }).await;
        let batches = batches.clone();
        checked = aside(move || check_within(&batches, limit)).await?;
        memory.shrink_to(held);
        if is_final(&checked) {
            break;
        }
    }
    Ok(checked)
}

fn is_compressed(batch: &Bytes) -> bool {
    Header::of(batch).is_ok_and(|header| header.is_compressed())
}

/// The batches share `limit`, which thus bounds the time too. How much a bad one had inflated is not
/// known, so it costs half of what is left.
fn check_within(batches: &[Bytes], mut limit: usize) -> Checked {
    let check = |batch: &Bytes| {
        let checked = accept(batch.clone(), limit);
        if is_compressed(batch) {
            limit -= checked.as_ref().map_or(limit.div_ceil(2), |it| it.inflated_bytes);
        }
        checked
    };
    batches.iter().map(check).collect()
}
