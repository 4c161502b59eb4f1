//! Inflates bytes from outside, within a limit.

use std::io::{self, Read};

/// The most that zstd's own tools take without being told.
const MAX_WINDOW_LOG: u32 = 27;

/// Why bytes were not inflated.
#[derive(Debug, thiserror::Error)]
pub enum InflateError {
    /// They stand for more than the limit.
    #[error("it inflates past the limit")]
    TooLarge,
    /// They are cut short, or are not what the codec writes.
    #[error("it cannot be inflated: {0}")]
    Damaged(#[from] io::Error),
}

/// Appends what `reader` gives to `out`, unless that is more than `limit` bytes.
pub fn inflate(reader: impl Read, limit: usize, out: &mut Vec<u8>) -> Result<(), InflateError> {
    match reader.take((limit as u64).saturating_add(1)).read_to_end(out)? > limit {
        true => Err(InflateError::TooLarge),
        false => Ok(()),
    }
}

/// As [`inflate`], for one or more gzip members.
pub fn gunzip(bytes: &[u8], limit: usize, out: &mut Vec<u8>) -> Result<(), InflateError> {
    inflate(flate2::bufread::MultiGzDecoder::new(bytes), limit, out)
}

/// As [`inflate`], for one or more zstd frames.
pub fn unzstd(bytes: &[u8], limit: usize, out: &mut Vec<u8>) -> Result<(), InflateError> {
    let mut decoder = zstd::stream::read::Decoder::with_buffer(bytes)?;
    // Of a larger window, only as much is touched as is inflated.
    decoder.window_log_max(MAX_WINDOW_LOG)?;
    inflate(decoder, limit, out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_codecs_join_members_and_keep_the_limit() {
        let text = [b'a'; 1000];
        let mut gzip = Vec::new();
        flate2::read::GzEncoder::new(&text[..], Default::default()).read_to_end(&mut gzip).unwrap();
        let zstd = zstd::encode_all(&text[..], 1).unwrap();
        type Codec = fn(&[u8], usize, &mut Vec<u8>) -> Result<(), InflateError>;
        for (codec, one) in [(gunzip as Codec, gzip), (unzstd, zstd)] {
            let (two, mut out) = (one.repeat(2), Vec::new());
            codec(&two, 2000, &mut out).unwrap();
            assert_eq!(out, [b'a'; 2000]);
            assert!(matches!(codec(&two, 1999, &mut out), Err(InflateError::TooLarge)));
            let cut = &two[..two.len() - 1];
            assert!(matches!(codec(cut, 2000, &mut out), Err(InflateError::Damaged(_))));
        }
    }
}
