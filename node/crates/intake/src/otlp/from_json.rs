//! Respells a request in OTLP's JSON as protobuf, so that one reader serves both.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use stripelog_records::json::{self, Scanner, Value, unescape};

use super::wire::{self, Result};
use crate::{IntakeError, lines::without_bom};

enum Type {
    Message(&'static [Field]),
    Text,
    Hex,
    Base64,
    Bool,
    Signed,
    Unsigned,
    Double,
    Severity,
}

use Type::*;

/// Its name, its number and its type.
type Field = (&'static str, u64, Type);

static REQUEST: [Field; 1] = [("resourceLogs", 1, Message(&RESOURCE_LOGS))];
static RESOURCE_LOGS: [Field; 3] = [
    ("resource", 1, Message(&RESOURCE)),
    ("scopeLogs", 2, Message(&SCOPE_LOGS)),
    ("schemaUrl", 3, Text),
];
static RESOURCE: [Field; 3] = [
    ("attributes", 1, Message(&KEY_VALUE)),
    ("droppedAttributesCount", 2, Unsigned),
    ("entityRefs", 3, Message(&ENTITY_REF)),
];
static ENTITY_REF: [Field; 4] =
    [("schemaUrl", 1, Text), ("type", 2, Text), ("idKeys", 3, Text), ("descriptionKeys", 4, Text)];
static SCOPE_LOGS: [Field; 3] = [
    ("scope", 1, Message(&SCOPE)),
    ("logRecords", 2, Message(&LOG_RECORD)),
    ("schemaUrl", 3, Text),
];
static SCOPE: [Field; 4] = [
    ("name", 1, Text),
    ("version", 2, Text),
    ("attributes", 3, Message(&KEY_VALUE)),
    ("droppedAttributesCount", 4, Unsigned),
];
static LOG_RECORD: [Field; 11] = [
    ("timeUnixNano", 1, Unsigned),
    ("severityNumber", 2, Severity),
    ("severityText", 3, Text),
    ("body", 5, Message(&ANY_VALUE)),
    ("attributes", 6, Message(&KEY_VALUE)),
    ("droppedAttributesCount", 7, Unsigned),
    ("flags", 8, Unsigned),
    ("traceId", 9, Hex),
    ("spanId", 10, Hex),
    ("observedTimeUnixNano", 11, Unsigned),
    ("eventName", 12, Text),
];
static KEY_VALUE: [Field; 2] = [("key", 1, Text), ("value", 2, Message(&ANY_VALUE))];
static ANY_VALUE: [Field; 7] = [
    ("stringValue", 1, Text),
    ("boolValue", 2, Bool),
    ("intValue", 3, Signed),
    ("doubleValue", 4, Double),
    ("arrayValue", 5, Message(&ARRAY)),
    ("kvlistValue", 6, Message(&MAP)),
    ("bytesValue", 7, Base64),
];
static ARRAY: [Field; 1] = [("values", 1, Message(&ANY_VALUE))];
static MAP: [Field; 1] = [("values", 1, Message(&KEY_VALUE))];
/// The fields above that hold a list.
const LISTS: [&str; 8] = [
    "resourceLogs",
    "scopeLogs",
    "logRecords",
    "attributes",
    "values",
    "entityRefs",
    "idKeys",
    "descriptionKeys",
];

fn malformed(problem: impl std::fmt::Display) -> IntakeError {
    IntakeError::Malformed(format!("the body is not an OTLP logs request in JSON: {problem}"))
}

impl From<json::Error> for IntakeError {
    fn from(error: json::Error) -> Self {
        malformed(error)
    }
}

/// Several requests may follow each other, as they do in the files that a collector writes.
pub fn to_protobuf(body: &[u8]) -> Result<Vec<u8>> {
    let (mut scanner, mut out) = (Scanner::new(without_bom(body)), Vec::new());
    loop {
        if scanner.token()?.value != Value::Object {
            return Err(malformed("it must be an object"));
        }
        // Unknown names are to be passed over, but a body of nothing else was meant for elsewhere.
        let is_empty = scanner.peek() == Some(b'}');
        if !put_members(&mut scanner, &REQUEST, &mut out)? && !is_empty {
            return Err(malformed("it has no resourceLogs"));
        }
        if scanner.peek().is_none() {
            return Ok(out);
        }
    }
}

/// Writes the rest of an object, and tells whether any of its names was known.
fn put_members(scanner: &mut Scanner<'_>, fields: &[Field], out: &mut Vec<u8>) -> Result<bool> {
    let mut knows_any = false;
    while let json::Token { name: Some(name), value } = scanner.token()? {
        // Protobuf's own JSON also has the names in snake case.
        let in_snake_case = |known: &str| {
            let letters = name.iter().copied().filter(|it| *it != b'_');
            letters.eq(known.bytes().map(|it| it.to_ascii_lowercase()))
        };
        let field = fields.iter().find(|it| it.0.as_bytes() == name);
        let field = field.or_else(|| fields.iter().find(|it| in_snake_case(it.0)));
        knows_any |= field.is_some();
        match (field, value) {
            (None, _) | (_, Value::Null) => scanner.skip(value)?,
            (Some(field), Value::Array) if LISTS.contains(&field.0) => loop {
                match scanner.token()?.value {
                    Value::ArrayEnd => break,
                    element => put_field(scanner, field, element, out)?,
                }
            },
            (Some(field), _) => put_field(scanner, field, value, out)?,
        }
    }
    Ok(knows_any)
}

fn put_field(
    scanner: &mut Scanner<'_>,
    (name, number, kind): &Field,
    value: Value<'_>,
    out: &mut Vec<u8>,
) -> Result<()> {
    let mut put_bytes = |bytes: &[u8]| wire::put_bytes(*number, bytes, out);
    let written = match (kind, value) {
        (Message(fields), Value::Object) => {
            return wire::put_message(*number, out, |out| {
                put_members(scanner, fields, out).map(drop)
            });
        }
        (Text, Value::String(text)) => {
            put_bytes(unescape(text).as_bytes());
            return Ok(());
        }
        (Hex, Value::String(text)) => hex::decode(text).ok().map(|it| put_bytes(&it)),
        (Base64, Value::String(text)) => {
            let standard = unescape(text).replace('-', "+").replace('_', "/");
            BASE64_STANDARD_NO_PAD
                .decode(standard.trim_end_matches('='))
                .ok()
                .map(|it| put_bytes(&it))
        }
        _ => bits_of(kind, value).map(|bits| wire::put_number(*number, bits, out)),
    };
    written.ok_or_else(|| {
        malformed(format_args!("{name} has a wrong value before byte {}", scanner.position()))
    })
}

/// A number can come as one, or as a string.
fn bits_of(kind: &Type, value: Value<'_>) -> Option<u64> {
    let text = match (kind, value) {
        (Bool, Value::Bool(truth)) => return Some(truth.into()),
        (Signed, Value::Integer(it)) | (Unsigned | Severity, Value::Integer(it @ 0..)) => {
            return Some(it as u64);
        }
        (Double, Value::Integer(it)) => return Some((it as f64).to_bits()),
        (_, Value::Number(text) | Value::String(text)) => str::from_utf8(text).ok()?,
        _ => return None,
    };
    // Such as 1.7e18, from a language whose numbers are all floating.
    let whole = || text.parse::<f64>().ok().filter(|it| it.fract() == 0.0).map(|it| it as i128);
    let integer = || text.parse::<i128>().ok().or_else(whole);
    match kind {
        Signed => i64::try_from(integer()?).ok().map(|it| it as u64),
        Unsigned => integer()?.try_into().ok(),
        Double => text.parse().ok().map(f64::to_bits),
        Severity => integer().map_or_else(|| severity_named(text), |it| it.try_into().ok()),
        _ => None,
    }
}

/// From `SEVERITY_NUMBER_TRACE`, which is 1, to `SEVERITY_NUMBER_FATAL4`.
fn severity_named(name: &str) -> Option<u64> {
    let name = name.strip_prefix("SEVERITY_NUMBER_")?;
    let levels = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"].into_iter();
    let mut all = levels.flat_map(|level| ["", "2", "3", "4"].map(|step| (level, step)));
    let found = all.position(|(level, step)| name.strip_prefix(level) == Some(step));
    found.map(|it| it as u64 + 1).or((name == "UNSPECIFIED").then_some(0))
}
