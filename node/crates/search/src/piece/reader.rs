//! An open piece. Reading it may block.

use std::{io, sync::Arc};

use tantivy::{HasLen, InvertedIndexReader, SegmentReader, directory::FileSlice, schema::Field};

use super::{
    column::{BLOCK_DOCS, Column},
    description::Description,
    files::{COMPONENTS, Files},
};

pub struct Reader {
    segment: SegmentReader,
    pub docs: u32,
    pub times: Column,
    /// Each record's offset, less its number.
    pub shifts: Column,
}

impl Reader {
    pub fn open(description: &Description, mut rest: FileSlice) -> io::Result<Self> {
        if description.file_bytes.len() != COMPONENTS.len() + 2 || description.bytes() != rest.len()
        {
            return Err(io::Error::other("a piece is not as described"));
        }
        let mut lengths = description.file_bytes.iter();
        let mut next_file = || {
            let file;
            (file, rest) = rest.clone().split(lengths.next().map_or(0, |&len| len as usize));
            file
        };
        let (files, docs) = (Files::default(), description.docs);
        let segment = files.new_segment()?.with_max_doc(docs);
        for component in COMPONENTS {
            files.insert(segment.relative_path(component), next_file());
        }
        Ok(Self {
            segment: SegmentReader::open(&segment).map_err(io::Error::other)?,
            docs,
            times: Column::open(next_file(), docs)?,
            shifts: Column::open(next_file(), docs)?,
        })
    }

    /// One of the [dictionaries](super::terms), with its postings.
    pub fn dictionary(&self, dictionary: Field) -> io::Result<Arc<InvertedIndexReader>> {
        self.segment.inverted_index(dictionary).map_err(io::Error::other)
    }

    /// How many records come before `offset`.
    pub fn docs_before(&self, offset: u64) -> io::Result<u32> {
        let (mut low, mut high) = (0, self.docs);
        while low < high {
            let doc = low.midpoint(high);
            let shift = self.shifts.values(doc as usize / BLOCK_DOCS)?.of(doc);
            match shift as u64 + u64::from(doc) < offset {
                true => low = doc + 1,
                false => high = doc,
            }
        }
        Ok(low)
    }
}
