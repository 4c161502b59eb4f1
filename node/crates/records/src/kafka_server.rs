//! Turns entries of every format into Kafka's batches, for a consumer.

use stripelog_engine::{Bytes, Entry};

use crate::{
    Record, Unreadable, for_each,
    kafka::{
        body::{Body, header_of, millis},
        header::{self, HEADER_BYTES, Header, PREFIX_BYTES},
    },
    tag::KAFKA,
    varint::put_signed,
};

/// A batch that the node makes ends with the record that brings it to this length.
const BATCH_BYTES: usize = 64 << 10;
/// Compact records can grow without bound as JSON, so even one entry is cut off here.
const MAX_BYTES: usize = 32 << 20;

/// A batch in two parts, so that a stored one is sent without being copied.
#[derive(Clone, Debug)]
pub struct Served {
    /// Its base offset, length and leader epoch.
    pub prefix: [u8; PREFIX_BYTES],
    /// What follows those.
    pub rest: Bytes,
    /// The offset after its last record.
    pub end: u64,
}

impl Served {
    fn new(base_offset: u64, end: u64, batch: Bytes) -> Self {
        let prefix = header::prefix(base_offset, batch.len());
        Self { prefix, rest: batch.slice(PREFIX_BYTES..), end }
    }

    /// A batch without records, which moves a consumer on to `end` when no record lies before that.
    pub fn gap(end: u64) -> Self {
        let mut batch = vec![0; HEADER_BYTES];
        Header { last_offset_delta: 0, ..Header::empty(-1) }.seal(&mut batch);
        Self::new(end - 1, end, batch.into())
    }

    /// The length of both parts.
    pub fn bytes(&self) -> usize {
        PREFIX_BYTES + self.rest.len()
    }
}

/// Makes the batches for consecutive entries of one log.
pub struct Server {
    next: u64,
    log_start: u64,
    batches: Vec<Served>,
    bytes: usize,
    /// The batch that gathers records of other formats. It ends at `next`.
    open: Option<(Header, Vec<u8>)>,
}

impl Server {
    /// For a consumer at `offset` of a log that has been trimmed up to `log_start`.
    pub fn new(offset: u64, log_start: u64) -> Self {
        Self { next: offset, log_start, batches: Vec::new(), bytes: 0, open: None }
    }

    /// Whether serving `entry` takes work for each of its bytes.
    pub fn must_convert(&self, entry: &Entry) -> bool {
        entry.tag != KAFKA || entry.offset.0 < self.log_start
    }

    /// Adds the records of `entries`, until the batches take `bytes`. After an error, the records
    /// before it can still be served.
    pub fn extend(&mut self, entries: &[Entry], bytes: usize) -> Result<(), Unreadable> {
        for entry in entries {
            if entry.tag == KAFKA {
                self.close();
                self.add_stored(entry).ok_or_else(|| Unreadable::of(entry))?;
            } else {
                for_each(entry, self.next..entry.end().0, |record| self.add_record(record))?;
            }
            if self.bytes >= bytes.min(MAX_BYTES) {
                break;
            }
        }
        Ok(())
    }

    /// The batches, in order.
    pub fn finish(mut self) -> Vec<Served> {
        self.close();
        self.batches
    }

    /// Consumers skip the records before their offset, but trimmed ones must not reach them at all.
    fn add_stored(&mut self, entry: &Entry) -> Option<()> {
        let trimmed = self.log_start.min(self.next).saturating_sub(entry.offset.0) as u32;
        let batch = match trimmed {
            0 => header_of(entry).ok().map(|_| entry.data.clone())?,
            _ => {
                let body = Body::of_entry(entry).ok()?;
                let mut batch = [&[0; HEADER_BYTES], body.walk(trimmed, |_, _| ()).ok()?].concat();
                let records = entry.records - trimmed;
                Header { records, ..body.header.uncompressed() }.seal(&mut batch);
                batch.into()
            }
        };
        (self.next, self.bytes) = (entry.end().0, self.bytes + batch.len());
        self.batches.push(Served::new(entry.offset.0, self.next, batch));
        Some(())
    }

    fn add_record(&mut self, Record { offset, time, key, value }: Record<'_>) {
        if self.bytes >= MAX_BYTES {
            return;
        }
        let time = millis(time);
        let (header, batch) =
            self.open.get_or_insert_with(|| (Header::empty(time), vec![0; HEADER_BYTES]));
        header.records += 1;
        header.last_offset_delta += 1;
        header.max_millis = header.max_millis.max(time);

        let before = batch.len();
        let deltas = [time - header.base_millis, header.last_offset_delta.into()];
        let fields =
            [key, value].map(|it| (it.map_or(-1, |it| it.len() as i64), it.unwrap_or(&[])));
        let len = deltas.map(varint_len).iter().sum::<usize>()
            + fields.map(|(len, bytes)| varint_len(len) + bytes.len()).iter().sum::<usize>();
        // The attributes come first and the count of headers last, a zero each.
        put_signed(len as i64 + 2, batch);
        batch.push(0);
        deltas.into_iter().for_each(|delta| put_signed(delta, batch));
        for (len, bytes) in fields {
            put_signed(len, batch);
            batch.extend_from_slice(bytes);
        }
        batch.push(0);

        (self.next, self.bytes) = (offset + 1, self.bytes + batch.len() - before);
        if batch.len() >= BATCH_BYTES {
            self.close();
        }
    }

    fn close(&mut self) {
        if let Some((header, mut batch)) = self.open.take() {
            header.seal(&mut batch);
            batch.shrink_to_fit();
            let base_offset = self.next - u64::from(header.records);
            self.batches.push(Served::new(base_offset, self.next, batch.into()));
        }
    }
}

fn varint_len(number: i64) -> usize {
    ((number << 1 ^ number >> 63) as u64 | 1).ilog2() as usize / 7 + 1
}
