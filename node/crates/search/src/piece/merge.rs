//! Makes one piece of several that follow each other.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
    io,
    ops::Range,
};

use tantivy::{
    DocSet, InvertedIndexReader, TERMINATED,
    postings::{FieldSerializer, Postings, TermInfo},
    schema::{Field, IndexRecordOption},
    termdict::TermStreamer,
};

use super::{
    reader::Reader,
    terms::{NAMES, NUMBERS, Slot, WORDS},
    writer::{Writer, Written},
};

struct Source<'a> {
    reader: &'a Reader,
    first_doc: u32,
    /// The new number of each of its fields. They keep their order, and so its terms do.
    fields: Vec<u32>,
}

impl Source<'_> {
    /// Spells the next term as the merged piece will. False at the end.
    fn next_term(
        &self,
        dictionary: Field,
        stream: &mut TermStreamer<'_>,
        term: &mut Vec<u8>,
    ) -> io::Result<bool> {
        if !stream.advance() {
            return Ok(false);
        }
        term.clear();
        if dictionary == NAMES {
            term.extend_from_slice(stream.key());
            return Ok(true);
        }
        let (before, slot, after) = Slot::find(stream.key()).ok_or(io::ErrorKind::InvalidData)?;
        let field = *self.fields.get(slot.field as usize).ok_or(io::ErrorKind::InvalidData)?;
        term.extend_from_slice(before);
        Slot { field, ..slot }.write(term);
        term.extend_from_slice(after);
        Ok(true)
    }

    fn copy_postings(
        &self,
        index: &InvertedIndexReader,
        info: &TermInfo,
        positions: &mut Vec<u32>,
        out: &mut FieldSerializer<'_>,
    ) -> io::Result<()> {
        let mut postings =
            index.read_postings_from_terminfo(info, IndexRecordOption::WithFreqsAndPositions)?;
        while postings.doc() != TERMINATED {
            postings.positions(positions);
            (1..positions.len()).rev().for_each(|at| positions[at] -= positions[at - 1]);
            out.write_doc(self.first_doc + postings.doc(), positions.len() as u32, positions);
            postings.advance();
        }
        Ok(())
    }
}

fn merge_dictionary(
    dictionary: Field,
    sources: &mut [Source<'_>],
    out: &mut FieldSerializer<'_>,
) -> io::Result<()> {
    let indexes = sources.iter().map(|source| source.reader.dictionary(dictionary));
    let indexes = indexes.collect::<io::Result<Vec<_>>>()?;
    let mut streams =
        indexes.iter().map(|it| it.terms().stream()).collect::<io::Result<Vec<_>>>()?;
    let mut heads = BinaryHeap::new();
    for (number, stream) in streams.iter_mut().enumerate() {
        let mut term = Vec::new();
        if sources[number].next_term(dictionary, stream, &mut term)? {
            heads.push(Reverse((term, number)));
        }
    }
    let (mut open_term, mut terms, mut positions) = (Vec::new(), 0, Vec::new());
    while let Some(mut head) = heads.peek_mut() {
        let Reverse((term, number)) = &mut *head;
        if terms == 0 || *term != open_term {
            out.close_term()?;
            out.new_term(term, 0, dictionary == WORDS)?;
            std::mem::swap(term, &mut open_term);
            terms += 1;
        }
        let (source, stream) = (&mut sources[*number], &mut streams[*number]);
        if dictionary == NAMES {
            source.fields.push(terms - 1);
        }
        source.copy_postings(&indexes[*number], stream.value(), &mut positions, out)?;
        if !source.next_term(dictionary, stream, term)? {
            PeekMut::pop(head);
        }
    }
    Ok(())
}

/// Together, the pieces cover `covered` and hold `words`.
pub fn merge(readers: &[Reader], covered: Range<u64>, words: u64) -> io::Result<Written> {
    let (mut sources, mut times, mut offsets) = (Vec::new(), Vec::new(), Vec::new());
    for reader in readers {
        let first_doc = times.len();
        sources.push(Source { reader, first_doc: first_doc as u32, fields: Vec::new() });
        reader.times.append_to(&mut times)?;
        reader.shifts.append_to(&mut offsets)?;
        offsets[first_doc..].iter_mut().zip(0..).for_each(|(shift, doc)| *shift += doc);
    }
    let mut writer = Writer::new()?;
    for dictionary in [NAMES, WORDS, NUMBERS] {
        writer.dictionary(dictionary, |out| merge_dictionary(dictionary, &mut sources, out))?;
    }
    writer.finish(covered, words, &mut times, &mut offsets)
}
