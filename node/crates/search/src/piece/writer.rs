//! Makes a piece from terms that come in order.

use std::{io, ops::Range};

use tantivy::{
    Directory, Segment,
    columnar::ColumnarWriter,
    directory::{CompositeWrite, OwnedBytes, TerminatingWrite},
    index::SegmentComponent,
    postings::{FieldSerializer, InvertedIndexSerializer},
    schema::Field,
};

use super::{
    column,
    description::Description,
    files::{COMPONENTS, Files},
};

/// A piece, all in memory.
pub struct Written {
    pub description: Description,
    pub bytes: OwnedBytes,
}

pub struct Writer {
    files: Files,
    segment: Segment,
    serializer: InvertedIndexSerializer,
}

impl Writer {
    pub fn new() -> io::Result<Self> {
        let files = Files::default();
        let segment = files.new_segment()?;
        let serializer = InvertedIndexSerializer::open(&segment).map_err(io::Error::other)?;
        Ok(Self { files, segment, serializer })
    }

    /// Writes one of the [dictionaries](super::terms), with its postings.
    pub fn dictionary(
        &mut self,
        dictionary: Field,
        write: impl FnOnce(&mut FieldSerializer<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut terms = self.serializer.new_field(dictionary, 0, None)?;
        write(&mut terms)?;
        terms.close()
    }

    /// Takes each record's time and offset, and spoils both lists.
    pub fn finish(
        self,
        Range { start, end }: Range<u64>,
        words: u64,
        times: &mut [i64],
        offsets: &mut [i64],
    ) -> io::Result<Written> {
        self.serializer.close()?;
        let create = |component| self.segment.open_write(component).map_err(io::Error::other);
        let mut fast_fields = create(SegmentComponent::FastFields)?;
        ColumnarWriter::default().serialize(0, None, &mut fast_fields)?;
        fast_fields.terminate()?;
        CompositeWrite::wrap(create(SegmentComponent::FieldNorms)?).close()?;
        create(SegmentComponent::Store)?.terminate()?;

        let mut files = Vec::new();
        for path in COMPONENTS.map(|component| self.segment.relative_path(component)) {
            files.push(self.files.open_read(&path).map_err(io::Error::other)?.read_bytes()?);
        }
        // Offsets without gaps then take no bits at all.
        offsets.iter_mut().zip(0..).for_each(|(offset, doc)| *offset -= doc);
        for values in [&*times, &*offsets] {
            let mut file = Vec::new();
            column::write(values, &mut file)?;
            files.push(OwnedBytes::new(file));
        }
        let (docs, file_bytes) =
            (times.len() as u32, files.iter().map(|it| it.len() as u64).collect());
        let mut description =
            Description { start, end, docs, file_bytes, words, ..Default::default() };
        description.set_times(times);
        let bytes = Vec::from_iter(files.iter().map(OwnedBytes::as_slice)).concat();
        Ok(Written { description, bytes: OwnedBytes::new(bytes) })
    }
}
