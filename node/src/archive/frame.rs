//! Records on a stream of bytes. Each checksum covers all the bytes before it but other checksums,
//! so frames that are dropped, repeated or taken from another archive are found too.

use std::io::{self, ErrorKind, Read};

use anyhow::{Context, Result, bail, ensure};
use crc32fast::Hasher;
use prost::Message;
use stripelog_engine::{Bytes, limits::MAX_ENTRY_BYTES};

use super::record::{MALFORMED, PART_BYTES, Record};

const MAGIC: &[u8; 8] = b"STRIPARC";
const VERSION: u32 = 1;
const MAX_FRAME_BYTES: usize = MAX_ENTRY_BYTES + 2 * PART_BYTES;

#[derive(Clone, PartialEq, Message)]
struct Frame {
    #[prost(oneof = "Record", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10")]
    record: Option<Record>,
}

pub struct Writer<F> {
    output: F,
    unsent: Vec<u8>,
    sum: Hasher,
}

impl<F: FnMut(&[u8]) -> Result<()>> Writer<F> {
    pub fn new(output: F) -> Self {
        let mut writer = Self { output, unsent: Vec::new(), sum: Hasher::new() };
        writer.checked(|bytes| bytes.extend([&MAGIC[..], &VERSION.to_le_bytes()].concat()));
        writer
    }

    fn checked(&mut self, add: impl FnOnce(&mut Vec<u8>)) {
        let start = self.unsent.len();
        add(&mut self.unsent);
        self.sum.update(&self.unsent[start..]);
        self.unsent.extend(self.sum.clone().finalize().to_le_bytes());
    }

    pub fn put(&mut self, record: Record) -> Result<()> {
        let is_last = matches!(record, Record::End(()));
        let length = record.encoded_len();
        self.unsent.reserve(length + 12);
        // A checksum of its own tells a damaged length from an archive that was cut short.
        self.checked(|bytes| bytes.extend((length as u32).to_le_bytes()));
        self.checked(|bytes| record.encode(bytes));
        if is_last || self.unsent.len() >= PART_BYTES {
            (self.output)(&self.unsent)?;
            self.unsent.clear();
        }
        Ok(())
    }
}

pub struct Reader<R> {
    input: R,
    sum: Hasher,
    position: u64,
}

impl<R: Read> Reader<R> {
    pub fn new(input: R) -> Result<Self> {
        let mut reader = Self { input, sum: Hasher::new(), position: 0 };
        let magic = reader.up_to(MAGIC.len())?;
        ensure!(!magic.is_empty(), "the input is empty; give it the output of `stripelog export`");
        ensure!(
            MAGIC.starts_with(&magic),
            "the input is not a Stripelog archive; give it the output of `stripelog export`, \
             uncompressed, or store lines with `stripelog append`"
        );
        reader.sum.update(&magic);
        let version = reader.checked_number()?;
        ensure!(
            version <= VERSION,
            "the archive has format version {version}, newer than this release reads; upgrade \
             Stripelog"
        );
        Ok(reader)
    }

    pub fn next(&mut self) -> Result<Record> {
        let length = self.checked_number()? as usize;
        ensure!(length <= MAX_FRAME_BYTES, MALFORMED);
        let frame = Frame::decode(Bytes::from(self.checked(length)?));
        frame.ok().and_then(|frame| frame.record).context(MALFORMED)
    }

    /// Checks that nothing follows, as the second of two joined archives would be ignored.
    pub fn finish(&mut self) -> Result<()> {
        let end = self.position;
        ensure!(
            self.up_to(1)?.is_empty(),
            "the archive ends at byte {end}, but the input goes on; import one archive at a time"
        );
        Ok(())
    }

    fn checked_number(&mut self) -> Result<u32> {
        Ok(u32::from_le_bytes(self.checked(4)?[..].try_into()?))
    }

    fn checked(&mut self, length: usize) -> Result<Vec<u8>> {
        let start = self.position;
        let mut bytes = self.up_to(length + 4)?;
        if bytes.len() < length + 4 {
            bail!("the archive is cut short at byte {}; get all of it", self.position);
        }
        let stated = bytes.split_off(length);
        self.sum.update(&bytes);
        ensure!(
            stated == self.sum.clone().finalize().to_le_bytes(),
            "the archive is damaged between bytes {start} and {}; use another copy of it",
            self.position,
        );
        Ok(bytes)
    }

    /// Fewer only at the end of the input.
    fn up_to(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length);
        let read = self.input.by_ref().take(length as u64).read_to_end(&mut bytes);
        self.position += read.map_err(unreadable)? as u64;
        Ok(bytes)
    }
}

fn unreadable(cause: io::Error) -> anyhow::Error {
    let advice = match cause.kind() {
        ErrorKind::IsADirectory => "give it the archive's file",
        _ => "check where it comes from",
    };
    anyhow::anyhow!("cannot read the archive: {cause}; {advice}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn archive() -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut writer = Writer::new(|part: &[u8]| {
            bytes.extend_from_slice(part);
            Ok(())
        });
        for record in [Record::Seal(1), Record::Seal(2), Record::End(())] {
            writer.put(record).unwrap();
        }
        bytes
    }

    fn read(bytes: &[u8]) -> Result<(), String> {
        let all = || {
            let mut reader = Reader::new(bytes)?;
            while reader.next()? != Record::End(()) {}
            reader.finish()
        };
        all().map_err(|error| error.to_string())
    }

    #[test]
    fn every_flip_is_damage_and_every_cut_is_a_cut() {
        let whole = archive();
        assert_eq!(read(&whole), Ok(()));
        for at in 1..whole.len() {
            assert!(read(&whole[..at]).unwrap_err().contains("cut short"), "{at}");
            let mut flipped = whole.clone();
            flipped[at] ^= 4;
            let expected = if at < MAGIC.len() { "not a Stripelog archive" } else { "damaged" };
            assert!(read(&flipped).unwrap_err().contains(expected), "{at}");
        }
    }

    #[test]
    fn a_frame_cannot_be_dropped_or_follow_the_end() {
        let whole = archive();
        assert!(read(&[&whole[..16], &whole[30..]].concat()).unwrap_err().contains("damaged"));
        assert!(read(&whole.repeat(2)).unwrap_err().contains("one archive at a time"));
    }
}
