//! Requests and answers as bytes.

mod answer;
mod fields;
mod frame;

mod call;

pub(crate) use answer::Answer;
pub(crate) use call::Call;
pub(crate) use frame::Frame;
