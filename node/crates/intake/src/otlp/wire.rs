//! Protobuf's wire format, read one message at a time and with no copies.

use std::borrow::Cow;

use stripelog_records::varint;

use crate::IntakeError;

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const BYTES: u64 = 2;
const FIXED_32: u64 = 5;
/// Above the highest field number in OTLP's logs.
const KNOWN_FIELDS: usize = 13;

pub type Result<T> = std::result::Result<T, IntakeError>;

fn malformed() -> IntakeError {
    IntakeError::Malformed("the body is not an OTLP logs request in protobuf".to_owned())
}

#[derive(Clone, Copy)]
pub enum Field<'a> {
    /// A varint, or the bits of a fixed number.
    Number(u64),
    Bytes(&'a [u8]),
}

fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<(usize, Field<'a>)> {
    let key = varint::take(bytes).filter(|key| (8..=u32::MAX.into()).contains(key))?;
    let mut fixed = |len| {
        let number = bytes.split_off(..len)?.iter().rfold(0, |it, byte| it << 8 | u64::from(*byte));
        Some(Field::Number(number))
    };
    let field = match key & 7 {
        FIXED_64 => fixed(8)?,
        FIXED_32 => fixed(4)?,
        VARINT => Field::Number(varint::take(bytes)?),
        BYTES => Field::Bytes(varint::take_bytes(bytes)?),
        _ => return None,
    };
    Some((key as usize >> 3, field))
}

/// The fields of a message with their numbers, in order.
pub fn fields(mut message: &[u8]) -> impl Iterator<Item = Result<(usize, Field<'_>)>> {
    std::iter::from_fn(move || {
        (!message.is_empty()).then(|| take_field(&mut message).ok_or_else(malformed))
    })
}

/// The values of a repeated field of strings or messages.
pub fn repeated(message: &[u8], number: usize) -> impl Iterator<Item = Result<&[u8]>> {
    fields(message).filter_map(move |field| match field {
        Ok((other, _)) if other != number => None,
        field => Some(field.and_then(|(_, field)| field.bytes())),
    })
}

impl<'a> Field<'a> {
    pub fn number(self) -> Result<u64> {
        if let Self::Number(number) = self { Ok(number) } else { Err(malformed()) }
    }

    pub fn bytes(self) -> Result<&'a [u8]> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(malformed()) }
    }

    /// Some senders put any bytes in a string. To refuse would make them drop the whole request.
    pub fn text(self) -> Result<Cow<'a, str>> {
        self.bytes().map(String::from_utf8_lossy)
    }
}

/// The last value of each field. One that is absent reads as zero or empty.
pub struct Message<'a> {
    pub bytes: &'a [u8],
    last: [Option<Field<'a>>; KNOWN_FIELDS],
}

impl<'a> Message<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut last = [None; KNOWN_FIELDS];
        for field in fields(bytes) {
            if let (number @ ..KNOWN_FIELDS, field) = field? {
                last[number] = Some(field);
            }
        }
        Ok(Self { bytes, last })
    }

    pub fn has(&self, number: usize) -> bool {
        self.last[number].is_some()
    }

    pub fn number(&self, number: usize) -> Result<u64> {
        self.last[number].map_or(Ok(0), Field::number)
    }

    pub fn bytes(&self, number: usize) -> Result<&'a [u8]> {
        self.last[number].map_or(Ok(&[]), Field::bytes)
    }

    pub fn text(&self, number: usize) -> Result<Cow<'a, str>> {
        self.last[number].map_or(Ok("".into()), Field::text)
    }
}

pub fn put_number(number: u64, value: u64, out: &mut Vec<u8>) {
    varint::put(number << 3 | VARINT, out);
    varint::put(value, out);
}

pub fn put_bytes(number: u64, bytes: &[u8], out: &mut Vec<u8>) {
    varint::put(number << 3 | BYTES, out);
    varint::put_bytes(bytes, out);
}

/// Appends a message that `fill` writes. Its length is padded to five bytes, so that it can follow.
pub fn put_message(
    number: u64,
    out: &mut Vec<u8>,
    fill: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    varint::put(number << 3 | BYTES, out);
    out.extend_from_slice(&[0x80, 0x80, 0x80, 0x80, 0]);
    let start = out.len();
    fill(out)?;
    let len = out.len() - start;
    for (place, byte) in out[start - 5..start].iter_mut().enumerate() {
        *byte |= (len >> (7 * place)) as u8 & 0x7f;
    }
    Ok(())
}
