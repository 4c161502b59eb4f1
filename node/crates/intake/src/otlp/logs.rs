//! Makes each log record of a request one JSON object, with its resource and scope. The numbers are
//! those of the fields in OTLP's messages, which [`from_json`](super::from_json) lists by name.

use stripelog_engine::Timestamp;
use stripelog_records::compact::MAX_RECORD_BYTES;

use super::{
    values::{write_map, write_value},
    wire::{Field, Message, Result, repeated},
};
use crate::{IntakeError, object::Writer, records::Records};

/// Adds the records of `request`. `false` if their JSON is longer than `room`.
pub fn convert(request: &[u8], mut room: usize, records: &mut Records) -> Result<bool> {
    let [mut resource, mut scope, mut record]: [Writer; 3] = Default::default();
    for resource_logs in repeated(request, 1) {
        let resource_logs = Message::parse(resource_logs?)?;
        write_resource(&resource_logs, resource.clear())?;
        for scope_logs in repeated(resource_logs.bytes, 2) {
            let scope_logs = Message::parse(scope_logs?)?;
            write_scope(&scope_logs, scope.clear())?;
            for log in repeated(scope_logs.bytes, 2) {
                record.clear().raw(b"{");
                let time = write_log(&part(log?)?, &mut record)?;
                record.raw(resource.bytes());
                record.raw(scope.bytes());
                record.close(b'}');
                let Some(left) = room.checked_sub(record.bytes().len()) else { return Ok(false) };
                room = left;
                records.push_written(time, record.bytes())?;
            }
        }
    }
    Ok(true)
}

/// A part of a record, unless it is too long to be stored.
fn part(bytes: &[u8]) -> Result<Message<'_>> {
    if bytes.len() > MAX_RECORD_BYTES {
        return Err(IntakeError::too_large("a log record, resource or scope", MAX_RECORD_BYTES));
    }
    Message::parse(bytes)
}

/// Gives its time, or else when it was observed.
fn write_log(log: &Message<'_>, out: &mut Writer) -> Result<Option<Timestamp>> {
    let mut own_time = None;
    for (name, number) in [("time", 1), ("observed_time", 11)] {
        let nanoseconds = log.number(number)?;
        if let (1.., Ok(time)) = (nanoseconds, jiff::Timestamp::from_nanosecond(nanoseconds.into()))
        {
            out.name(name).value(format_args!("{time}"));
            own_time.get_or_insert(Timestamp(time.as_microsecond()));
        }
    }
    out.text("severity", &log.text(3)?);
    out.count("severity_number", log.number(2)?);
    out.text("event_name", &log.text(12)?);
    if log.has(5) {
        write_value(log.bytes(5)?, 0, out.name("body"))?;
    }
    write_attributes("attributes", log, 6, out)?;
    out.count("dropped_attributes_count", log.number(7)?);
    out.text("trace_id", &hex::encode(log.bytes(9)?));
    out.text("span_id", &hex::encode(log.bytes(10)?));
    out.count("flags", log.number(8)?);
    Ok(own_time)
}

fn write_attributes(name: &str, of: &Message<'_>, number: usize, out: &mut Writer) -> Result<()> {
    if of.has(number) { write_map(of.bytes, number, 0, out.name(name)) } else { Ok(()) }
}

fn write_resource(resource_logs: &Message<'_>, out: &mut Writer) -> Result<()> {
    let resource = part(resource_logs.bytes(1)?)?;
    write_attributes("resource", &resource, 1, out)?;
    out.count("resource_dropped_attributes_count", resource.number(2)?);
    out.text("resource_schema_url", &resource_logs.text(3)?);
    if resource.has(3) {
        out.name("resource_entity_refs").raw(b"[");
        repeated(resource.bytes, 3).try_for_each(|it| write_entity(&Message::parse(it?)?, out))?;
        out.close(b']');
    }
    Ok(())
}

fn write_entity(entity: &Message<'_>, out: &mut Writer) -> Result<()> {
    out.raw(b"{");
    out.text("schema_url", &entity.text(1)?);
    out.text("type", &entity.text(2)?);
    for (name, number) in [("id_keys", 3), ("description_keys", 4)] {
        if entity.has(number) {
            out.name(name).raw(b"[");
            for key in repeated(entity.bytes, number) {
                out.value(Field::Bytes(key?).text()?);
            }
            out.close(b']');
        }
    }
    out.close(b'}');
    Ok(())
}

fn write_scope(scope_logs: &Message<'_>, out: &mut Writer) -> Result<()> {
    let scope = part(scope_logs.bytes(1)?)?;
    if !scope.bytes.is_empty() || scope_logs.has(3) {
        out.name("scope").raw(b"{");
        out.text("name", &scope.text(1)?);
        out.text("version", &scope.text(2)?);
        write_attributes("attributes", &scope, 3, out)?;
        out.count("dropped_attributes_count", scope.number(4)?);
        out.text("schema_url", &scope_logs.text(3)?);
        out.close(b'}');
    }
    Ok(())
}
