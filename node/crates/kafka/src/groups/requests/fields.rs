//! What the requests about groups have in common.

use std::{collections::HashSet, hash::Hash};

use kafka_protocol::protocol::StrBytes;

use crate::groups::membership::{Claim, Outcome};

pub fn code<T>(outcome: &Outcome<T>) -> i16 {
    outcome.as_ref().err().map_or(0, |error| error.code())
}

pub fn text(text: &str) -> StrBytes {
    text.to_owned().into()
}

pub fn claim<'a>(member: &'a str, instance: &'a Option<StrBytes>) -> Claim<'a> {
    Claim { member, instance: instance.as_deref() }
}

/// A filter that passes each value once, so that a short request cannot repeat a long answer.
pub fn once_each<T: Hash + Eq>() -> impl FnMut(T) -> bool {
    let mut seen = HashSet::new();
    move |value| seen.insert(value)
}
