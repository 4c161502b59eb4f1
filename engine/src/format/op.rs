//! The operations in WAL frames. A commit is a run of them that no frame boundary cuts.

use bytes::Bytes;
use prost::Message;

use super::{
    BandRecord, KeyChange, LogId, MAX_COUNT, Malformed, NewEntry, Offset, Piece, RetentionRecord,
    Timestamp, entry::Header, put_relative, put_varint, take_bytes, take_relative, take_varint,
};

/// An entry, or a chunk of them, that bypassed the WAL.
#[derive(Clone, PartialEq, Eq, Message)]
pub(crate) struct Placed {
    #[prost(message, required, tag = "1")]
    pub piece: Piece,
    /// The bands that the commit wrote to, which the last checkpoint may not know. Only its first
    /// such entry lists them.
    #[prost(message, repeated, tag = "2")]
    pub bands: Vec<BandRecord>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    /// Sets the arrival time of the appends after it.
    Clock(Timestamp),
    Append(LogId, NewEntry),
    AppendPlaced(LogId, Box<Placed>),
    CreateLog(LogId, String),
    StageBlob(LogId),
    NameBlob(LogId, String),
    Seal(LogId),
    Trim(LogId, Offset),
    Delete(LogId),
    SetKey(KeyChange),
    Retain(LogId, RetentionRecord),
    /// Moves the end of a log up to here.
    Skip(LogId, Offset),
}

const CLOCK: u64 = 1;
const APPEND: u64 = 2;
const APPEND_PLACED: u64 = 3;
const CREATE_LOG: u64 = 4;
const STAGE_BLOB: u64 = 5;
const NAME_BLOB: u64 = 6;
const SEAL: u64 = 7;
const TRIM: u64 = 8;
const DELETE: u64 = 9;
const SET_KEY: u64 = 10;
const RETAIN: u64 = 11;
const SKIP: u64 = 12;

fn put_sized(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

fn take_sized(bytes: &mut Bytes) -> Result<Bytes, Malformed> {
    let len = take_varint(bytes)?;
    take_bytes(bytes, len)
}

fn take_name(bytes: &mut Bytes) -> Result<String, Malformed> {
    String::from_utf8(take_sized(bytes)?.to_vec()).map_err(|_| Malformed("name"))
}

fn take_message<M: Message + Default>(bytes: &mut Bytes) -> Result<M, Malformed> {
    // From a slice, so that the message is a copy and does not keep its whole frame alive.
    M::decode(&take_sized(bytes)?[..]).map_err(|_| Malformed("operation"))
}

impl Op {
    /// The length of the entry that it carries.
    pub fn user_bytes(&self) -> usize {
        match self {
            Self::Append(_, entry) => entry.data.len(),
            _ => 0,
        }
    }

    pub fn max_encoded_bytes(&self) -> usize {
        const MAX_NUMBERS_BYTES: usize = 48;
        MAX_NUMBERS_BYTES
            + match self {
                Self::AppendPlaced(_, placed) => placed.encoded_len(),
                Self::CreateLog(_, name) | Self::NameBlob(_, name) => name.len(),
                Self::SetKey(change) => change.encoded_len(),
                _ => self.user_bytes(),
            }
    }

    /// Appends the operation to a stream in which `clock` is the arrival time in force.
    pub fn encode(&self, out: &mut Vec<u8>, clock: Timestamp) {
        let mut begin = |kind, log: &LogId| {
            put_varint(out, kind);
            put_varint(out, log.0);
        };
        match self {
            Self::Clock(time) => {
                put_varint(out, CLOCK);
                put_relative(out, time.0, 0);
            }
            Self::Append(log, NewEntry { data, records, tag, times }) => {
                begin(APPEND, log);
                Header { len: data.len() as u64, records: *records, tag: *tag, times: *times }
                    .encode(out, clock);
                out.extend_from_slice(data);
            }
            Self::AppendPlaced(log, placed) => {
                begin(APPEND_PLACED, log);
                put_sized(out, &placed.encode_to_vec());
            }
            Self::CreateLog(log, name) => {
                begin(CREATE_LOG, log);
                put_sized(out, name.as_bytes());
            }
            Self::StageBlob(log) => begin(STAGE_BLOB, log),
            Self::NameBlob(log, name) => {
                begin(NAME_BLOB, log);
                put_sized(out, name.as_bytes());
            }
            Self::Seal(log) => begin(SEAL, log),
            Self::Trim(log, before) => {
                begin(TRIM, log);
                put_varint(out, before.0);
            }
            Self::Delete(log) => begin(DELETE, log),
            Self::Retain(log, retention) => {
                begin(RETAIN, log);
                put_sized(out, &retention.encode_to_vec());
            }
            Self::Skip(log, to) => {
                begin(SKIP, log);
                put_varint(out, to.0);
            }
            Self::SetKey(change) => {
                put_varint(out, SET_KEY);
                put_sized(out, &change.encode_to_vec());
            }
        }
    }

    fn decode(bytes: &mut Bytes, clock: Timestamp) -> Result<Self, Malformed> {
        let kind = take_varint(bytes)?;
        match kind {
            CLOCK => return Ok(Self::Clock(Timestamp(take_relative(bytes, 0)?))),
            SET_KEY => return Ok(Self::SetKey(take_message(bytes)?)),
            _ => {}
        }
        let log = LogId(take_varint(bytes)?);
        Ok(match kind {
            APPEND => {
                let header = Header::decode(bytes, clock)?;
                let data = take_bytes(bytes, header.len)?;
                Self::Append(log, header.with_data(data))
            }
            APPEND_PLACED => Self::AppendPlaced(log, Box::new(take_message(bytes)?)),
            CREATE_LOG => Self::CreateLog(log, take_name(bytes)?),
            STAGE_BLOB => Self::StageBlob(log),
            NAME_BLOB => Self::NameBlob(log, take_name(bytes)?),
            SEAL => Self::Seal(log),
            TRIM => Self::Trim(log, Offset(take_varint(bytes)?)),
            DELETE => Self::Delete(log),
            RETAIN => Self::Retain(log, take_message(bytes)?),
            SKIP => Self::Skip(log, Offset(take_varint(bytes)?)),
            _ => return Err(Malformed("operation")),
        })
    }
}

/// The entries that bypassed the WAL in a frame from a disk. It checks what applying the frame
/// takes for granted.
pub(crate) fn placed_in(frame: Bytes) -> Result<Vec<Placed>, Malformed> {
    let (mut all, mut listed_bands) = (Vec::new(), Vec::new());
    for op in decode_ops(frame, Timestamp(0)) {
        match op? {
            Op::AppendPlaced(_, placed) => {
                listed_bands.extend(placed.bands.iter().map(|band| band.id));
                let mut extents = placed.piece.extents.iter();
                let is_listed = extents.all(|extent| listed_bands.contains(&extent.band));
                if !(is_listed && placed.piece.is_sound() && placed.piece.height == 0) {
                    return Err(Malformed("bypass record"));
                }
                all.push(*placed);
            }
            Op::Skip(_, to) if to.0 >= MAX_COUNT => return Err(Malformed("offset")),
            Op::CreateLog(log, _) | Op::StageBlob(log) if log.0 >= MAX_COUNT => {
                return Err(Malformed("log number"));
            }
            _ => {}
        }
    }
    Ok(all)
}

/// The operations of a frame that starts with `clock` in force. Ends after an error.
pub(crate) fn decode_ops(
    mut frame: Bytes,
    mut clock: Timestamp,
) -> impl Iterator<Item = Result<Op, Malformed>> {
    std::iter::from_fn(move || {
        let op = (!frame.is_empty()).then(|| Op::decode(&mut frame, clock))?;
        match op {
            Ok(Op::Clock(time)) => clock = time,
            Err(_) => frame.clear(),
            Ok(_) => {}
        }
        Some(op)
    })
}
