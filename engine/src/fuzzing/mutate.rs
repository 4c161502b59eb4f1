//! Mutations that know Protocol Buffers. Changing bytes blindly seldom makes a number large, since
//! the length of every message around it must change too.

use fastrand::Rng;
use prost::encoding::{decode_varint, encode_varint};

const MAX_DEPTH: u32 = 8;

#[derive(Clone)]
enum Value {
    Number(u64),
    Bytes(Vec<u8>),
}

/// `input` with a few changes, which `seed` chooses.
pub fn mutate(input: &[u8], seed: u64) -> Vec<u8> {
    let rng = &mut Rng::with_seed(seed);
    (0..rng.u8(1..=3)).fold(input.to_vec(), |bytes, _| change(bytes, MAX_DEPTH, rng))
}

fn change(bytes: Vec<u8>, depth: u32, rng: &mut Rng) -> Vec<u8> {
    let fields = parse(&bytes).filter(|fields| !fields.is_empty() && depth > 0 && rng.u8(..32) > 0);
    let Some(mut fields) = fields else { return change_bytes(bytes, rng) };
    let at = rng.usize(..fields.len());
    match (rng.u8(..16), &mut fields[at].1) {
        (0, _) => drop(fields.remove(at)),
        (1, _) => fields.push(fields[at].clone()),
        // A field that was zero is not there to be changed.
        (2 | 3, _) => fields.push((rng.u64(1..=9), Value::Number(awkward_number(0, rng)))),
        (_, Value::Number(number)) => *number = awkward_number(*number, rng),
        (_, Value::Bytes(inner)) => *inner = change(std::mem::take(inner), depth - 1, rng),
    }
    encode(&fields)
}

fn change_bytes(mut bytes: Vec<u8>, rng: &mut Rng) -> Vec<u8> {
    let at = rng.usize(..=bytes.len());
    let mut new = Vec::new();
    match rng.u8(..8) {
        0 => bytes.truncate(at),
        1 => {}
        2..5 => new.push(rng.u8(..) >> rng.u8(..8)),
        _ => encode_varint(awkward_number(0, rng), &mut new),
    }
    bytes.splice(at..bytes.len().min(at + 1), new);
    bytes
}

fn awkward_number(old: u64, rng: &mut Rng) -> u64 {
    let base = match rng.u8(..6) {
        0 | 1 => old,
        2 => 0,
        3 => rng.u64(..16),
        4 => 1 << [16, 32, 62, 63][rng.usize(..4)],
        _ => 1 << rng.u8(..64),
    };
    base.wrapping_add_signed(rng.i64(-2..=1))
}

fn parse(mut bytes: &[u8]) -> Option<Vec<(u64, Value)>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let (key, number) = (decode_varint(&mut bytes).ok()?, decode_varint(&mut bytes).ok()?);
        let value = match key & 7 {
            0 => Value::Number(number),
            2 => Value::Bytes(bytes.split_off(..number as usize)?.to_vec()),
            _ => return None,
        };
        fields.push((key >> 3, value));
    }
    Some(fields)
}

fn encode(fields: &[(u64, Value)]) -> Vec<u8> {
    let mut out = Vec::new();
    for (tag, value) in fields {
        let (wire_type, number, bytes) = match value {
            Value::Number(number) => (0, *number, &[][..]),
            Value::Bytes(bytes) => (2, bytes.len() as u64, &bytes[..]),
        };
        encode_varint(tag << 3 | wire_type, &mut out);
        encode_varint(number, &mut out);
        out.extend_from_slice(bytes);
    }
    out
}
