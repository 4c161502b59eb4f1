//! OTLP's `AnyValue` and `KeyValue` as plain JSON.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::wire::{self, Result};
use crate::{IntakeError, object::Writer};

/// How deep arrays and maps may lie within each other.
const MAX_DEPTH: u32 = 100;

/// Writes the `KeyValue`s in field `number` of `message` as an object.
pub fn write_map(message: &[u8], number: usize, depth: u32, out: &mut Writer) -> Result<()> {
    out.raw(b"{");
    for pair in wire::repeated(message, number) {
        let pair = wire::Message::parse(pair?)?;
        write_value(pair.bytes(2)?, depth + 1, out.name(&pair.text(1)?))?;
    }
    out.close(b'}');
    Ok(())
}

/// Writes an `AnyValue`.
pub fn write_value(value: &[u8], depth: u32, out: &mut Writer) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(IntakeError::Malformed(format!("a value is nested deeper than {MAX_DEPTH}")));
    }
    let chosen = wire::fields(value).try_fold(None, |chosen, field| {
        field.map(|field| if field.0 <= 7 { Some(field) } else { chosen })
    })?;
    match chosen {
        Some((1, string)) => out.value(string.text()?),
        Some((2, truth)) => out.value(truth.number()? != 0),
        Some((3, integer)) => out.value(integer.number()? as i64),
        // JSON has no number for the first three, so they get protobuf's names.
        Some((4, double)) => match f64::from_bits(double.number()?) {
            f64::INFINITY => out.value("Infinity"),
            f64::NEG_INFINITY => out.value("-Infinity"),
            double if double.is_nan() => out.value("NaN"),
            double => out.value(double),
        },
        Some((5, array)) => {
            out.raw(b"[");
            wire::repeated(array.bytes()?, 1)
                .try_for_each(|it| write_value(it?, depth + 1, out))?;
            out.close(b']');
        }
        Some((6, map)) => write_map(map.bytes()?, 1, depth, out)?,
        Some((_, bytes)) => out.value(BASE64_STANDARD.encode(bytes.bytes()?)),
        None => out.raw(b"null"),
    }
    Ok(())
}
