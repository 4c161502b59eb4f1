//! OpenTelemetry's logs, as OTLP/HTTP carries them.
//!
//! A request is read where it lies. Decoded into generated types, one of empty records would take a
//! hundred times its length.

// Each module uses only those above it.
mod wire;

mod from_json;
mod values;

mod logs;

pub(crate) use from_json::to_protobuf;
pub(crate) use logs::convert;

use crate::Format;

/// The content type and body of the answer to a request in `format`: an empty
/// `ExportLogsServiceResponse`, or for a failure a `google.rpc.Status` with its message.
pub fn answer(format: Format, failure: Option<&str>) -> (&'static str, Vec<u8>) {
    if format == Format::OtlpJson {
        let status = failure.map(|message| serde_json::json!({ "message": message }).to_string());
        return ("application/json", status.map_or(b"{}".to_vec(), String::into_bytes));
    }
    let mut status = Vec::new();
    if let Some(message) = failure {
        wire::put_bytes(2, message.as_bytes(), &mut status);
    }
    ("application/x-protobuf", status)
}
