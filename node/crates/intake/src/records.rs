//! The records of one request, on their way into batches.

use bytes::Bytes;
use stripelog_engine::Timestamp;
use stripelog_records::{
    Batch, Content,
    compact::{Builder, MAX_RECORD_BYTES},
    json::scan_object,
};

use crate::{IntakeError, Taken, time::Clock};

pub struct Records {
    pub clock: Clock,
    key: Option<Bytes>,
    builder: Builder,
    counts: Taken,
}

/// Batches that are to be stored together.
pub struct Converted {
    pub batches: Vec<Batch>,
    /// Without their place, which they do not have yet.
    pub counts: Taken,
}

impl Records {
    pub fn new(clock: Clock, key: Option<Bytes>, compresses: bool) -> Self {
        Self { clock, key, builder: Builder::new(compresses), counts: Taken::default() }
    }

    /// Adds what was sent as `len` bytes. Without a time of its own, it gets the present.
    pub fn push(
        &mut self,
        time: Option<Timestamp>,
        content: Content<'_>,
        len: usize,
    ) -> Result<(), IntakeError> {
        self.counts.records += 1;
        if len + self.key.as_ref().map_or(0, Bytes::len) > MAX_RECORD_BYTES {
            let what = format!("record {} of the body", self.counts.records);
            return Err(IntakeError::too_large(what, MAX_RECORD_BYTES));
        }
        self.builder.push(time.unwrap_or_else(|| self.clock.now()), self.key.as_deref(), content);
        Ok(())
    }

    /// Adds and counts text that should have had fields.
    pub fn push_unparsed(
        &mut self,
        time: Option<Timestamp>,
        text: &[u8],
    ) -> Result<(), IntakeError> {
        self.counts.unparsed += 1;
        self.push(time, Content::Text(text), text.len())
    }

    /// Adds an object that the node wrote itself. It can still have too many fields to keep them apart.
    pub fn push_written(
        &mut self,
        time: Option<Timestamp>,
        json: &[u8],
    ) -> Result<(), IntakeError> {
        let mut tokens = Vec::with_capacity(32);
        match scan_object(json, &mut tokens) {
            Ok(()) => self.push(time, Content::Fields(&tokens), json.len()),
            Err(_) => self.push_unparsed(time, json),
        }
    }

    /// Ends a request that was `bytes` long.
    pub fn finish(self, bytes: usize) -> Converted {
        let counts = Taken { bytes: bytes as u64, ..self.counts };
        Converted { batches: self.builder.finish(), counts }
    }
}
