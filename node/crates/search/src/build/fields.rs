//! The fields that a builder has met.

use std::{collections::HashMap, io, ops::Range, sync::Arc};

use tantivy::postings::FieldSerializer;

/// What a field takes beside its name, by estimate.
const FIELD_BYTES: usize = 160;

pub struct Field {
    name: Arc<[u8]>,
    /// Which came after it last time. Most records have the fields of the one before, in that order.
    next: usize,
    /// The records that have it.
    docs: Vec<Range<u32>>,
    /// Where its next value starts, in the last of those.
    pub position: u32,
}

#[derive(Default)]
pub struct Fields {
    fields: Vec<Field>,
    by_name: HashMap<Arc<[u8]>, usize>,
    last: usize,
    bytes: usize,
}

impl Fields {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Notes that `doc`, the latest record, has the field, and gives that with its number so far.
    #[inline]
    pub fn meet(&mut self, name: &[u8], doc: u32) -> (u32, &mut Field) {
        let expected = self.fields.get(self.last).map(|last| last.next);
        self.last = match expected.filter(|&it| *self.fields[it].name == *name) {
            Some(number) => number,
            None => self.look_up(name),
        };
        let field = &mut self.fields[self.last];
        match field.docs.last_mut() {
            Some(run) if run.end > doc => {}
            Some(run) if run.end == doc => (run.end, field.position) = (doc + 1, 0),
            _ => {
                field.docs.push(doc..doc + 1);
                field.position = 0;
                self.bytes += size_of::<Range<u32>>();
            }
        }
        (self.last as u32, field)
    }

    fn look_up(&mut self, name: &[u8]) -> usize {
        let number = self.by_name.get(name).copied().unwrap_or_else(|| {
            let (name, number) = (Arc::<[u8]>::from(name), self.fields.len());
            self.bytes += FIELD_BYTES + name.len();
            self.by_name.insert(name.clone(), number);
            self.fields.push(Field { name, next: 0, docs: Vec::new(), position: 0 });
            number
        });
        self.fields[self.last].next = number;
        number
    }

    /// Writes the dictionary of names, and gives each field's number in the piece.
    pub fn write(&self, out: &mut FieldSerializer<'_>) -> io::Result<Vec<u32>> {
        let mut order = Vec::from_iter(0..self.fields.len());
        order.sort_unstable_by_key(|&number| &self.fields[number].name);
        let mut ranks = vec![0; order.len()];
        for (number, rank) in order.into_iter().zip(0..) {
            ranks[number] = rank;
            let field = &self.fields[number];
            out.new_term_without_freq(&field.name)?;
            field.docs.iter().cloned().flatten().for_each(|doc| out.write_doc(doc, 0, &[]));
            out.close_term()?;
        }
        Ok(ranks)
    }
}
