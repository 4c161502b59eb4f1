//! Finds the records in which words follow each other.

use std::io;

use tantivy::{
    DocSet, TERMINATED,
    postings::{Postings, SegmentPostings},
};

use super::{docs::Docs, patience::Patience};

/// Adds to `found` those of `within` that have the words of `postings` in the order of `sequence`, which
/// names each by its index.
pub fn find(
    mut postings: Vec<SegmentPostings>,
    sequence: &[usize],
    within: &Docs,
    found: &mut Docs,
    patience: &Patience,
) -> io::Result<()> {
    let mut rarest_first = Vec::from_iter(0..postings.len());
    rarest_first.sort_by_key(|&word| postings[word].doc_freq());
    let (mut doc, mut starts, mut positions) = (0, Vec::new(), Vec::new());
    'docs: loop {
        for &word in &rarest_first {
            let postings = &mut postings[word];
            let next = if postings.doc() < doc { postings.seek(doc) } else { postings.doc() };
            if next == TERMINATED {
                return Ok(());
            }
            if next > doc || !within.contains(doc) {
                doc = next.max(doc + 1);
                continue 'docs;
            }
        }
        postings[sequence[0]].positions(&mut starts);
        for (&word, distance) in sequence[1..].iter().zip(1..) {
            patience.check()?;
            postings[word].positions(&mut positions);
            starts.retain(|start| positions.binary_search(&(start + distance)).is_ok());
            if starts.is_empty() {
                break;
            }
        }
        if !starts.is_empty() {
            found.insert(doc);
        }
        doc += 1;
    }
}
