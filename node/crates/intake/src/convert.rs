//! Turns a body into batches within the memory that was set aside for it.

use stripelog_records::{InflateError, gunzip, unzstd};

use crate::{
    Encoding, Format, IntakeError, lines, otlp,
    records::{Converted, Records},
};

/// `None` if the body stands for more than `room` bytes of text.
pub fn convert(
    body: &[u8],
    encoding: Encoding,
    format: Format,
    room: usize,
    mut records: Records,
) -> Result<Option<Converted>, IntakeError> {
    let mut inflated = Vec::new();
    let body = match encoding {
        Encoding::Identity => Ok(body),
        _ if body.is_empty() => Ok(body),
        Encoding::Gzip => gunzip(body, room, &mut inflated).map(|()| &inflated[..]),
        Encoding::Zstd => unzstd(body, room, &mut inflated).map(|()| &inflated[..]),
    };
    let body = match body {
        Ok(body) => body,
        Err(InflateError::TooLarge) => return Ok(None),
        Err(InflateError::Damaged(cause)) => {
            let problem = format!("the body is not what its Content-Encoding says: {cause}");
            return Err(IntakeError::Malformed(problem));
        }
    };
    let fits = match format {
        Format::OtlpProtobuf => otlp::convert(body, room, &mut records)?,
        Format::OtlpJson => otlp::convert(&otlp::to_protobuf(body)?, room, &mut records)?,
        _ => lines::convert(body, format, &mut records).map(|()| true)?,
    };
    Ok(fits.then(|| records.finish(body.len())))
}
