//! Numbers the names and fields of a batch that is being built.

use std::{collections::HashMap, ops::Range};

use foldhash::fast::RandomState;

use super::{
    column::is_same,
    kind::{Kind, ROOT},
};
use crate::varint;

struct Field {
    parent: u32,
    kind: Kind,
    /// From 1; 0 is none.
    name: u32,
    /// Where its name is in `spellings`.
    spelling: Range<usize>,
    /// The fields that came next last time: after it, and after its end.
    successors: [u32; 2],
}

/// Follows the fields of each record in turn.
pub struct Fields {
    /// The names as they are stored.
    spellings: Vec<u8>,
    names: HashMap<Box<[u8]>, (u32, Range<usize>), RandomState>,
    fields: Vec<Field>,
    numbers: HashMap<(u32, u32, Kind), u32, RandomState>,
    /// The innermost open object or array.
    parent: u32,
    /// The last field, and whether it was its end that came last.
    last: (u32, bool),
}

impl Fields {
    pub fn new() -> Self {
        let root = Field {
            parent: ROOT,
            kind: Kind::Text,
            name: 0,
            spelling: 0..0,
            successors: [ROOT; 2],
        };
        Self {
            spellings: Vec::new(),
            names: HashMap::default(),
            fields: vec![root],
            numbers: HashMap::default(),
            parent: ROOT,
            last: (ROOT, false),
        }
    }

    pub fn clear(&mut self) {
        self.spellings.clear();
        self.names.clear();
        self.fields.truncate(1);
        self.numbers.clear();
        self.fields[0].successors = [ROOT; 2];
        (self.parent, self.last) = (ROOT, (ROOT, false));
    }

    /// About how many bytes [`Fields::write`] gives.
    pub fn len(&self) -> usize {
        self.spellings.len() + 4 * self.fields.len()
    }

    /// The number of the record's next field. An object or array stays open until [`Fields::close`].
    #[inline(always)]
    pub fn next(&mut self, name: Option<&[u8]>, kind: Kind) -> u32 {
        // Records mostly repeat the order of the one before, which saves two lookups by hash.
        let (last, ended) = (self.last.0 as usize, usize::from(self.last.1));
        let mut number = self.fields[last].successors[ended];
        let guess = &self.fields[number as usize];
        if number == ROOT
            || (guess.parent, guess.kind) != (self.parent, kind)
            || name.is_some_and(|name| !is_same(&self.spellings[guess.spelling.clone()], name))
        {
            number = self.look_up(name, kind);
            self.fields[last].successors[ended] = number;
        }
        if matches!(kind, Kind::Object | Kind::Array) {
            self.parent = number;
        }
        self.last = (number, false);
        number
    }

    #[inline(always)]
    pub fn close(&mut self) {
        self.last = (self.parent, true);
        self.parent = self.fields[self.parent as usize].parent;
    }

    fn look_up(&mut self, name: Option<&[u8]>, kind: Kind) -> u32 {
        let (name, spelling) = name.map_or((0, 0..0), |name| self.name(name));
        let parent = self.parent;
        *self.numbers.entry((parent, name, kind)).or_insert_with(|| {
            self.fields.push(Field { parent, kind, name, spelling, successors: [ROOT; 2] });
            self.fields.len() as u32 - 1
        })
    }

    fn name(&mut self, name: &[u8]) -> (u32, Range<usize>) {
        if let Some(known) = self.names.get(name) {
            return known.clone();
        }
        varint::put_bytes(name, &mut self.spellings);
        let end = self.spellings.len();
        let new = (self.names.len() as u32 + 1, end - name.len()..end);
        self.names.insert(name.into(), new.clone());
        new
    }

    /// Appends the table of names and the table of fields.
    pub fn write(&self, out: &mut Vec<u8>) {
        varint::put(self.names.len() as u64, out);
        out.extend_from_slice(&self.spellings);
        varint::put(self.fields.len() as u64 - 1, out);
        // As steps, so that the fields of like objects are like bytes.
        for (before, field) in self.fields.iter().zip(&self.fields[1..]) {
            out.push(field.kind as u8);
            varint::put_signed(i64::from(field.parent) - i64::from(before.parent), out);
            varint::put_signed(i64::from(field.name) - i64::from(before.name), out);
        }
    }

    /// The numbers of those that have a column, the root first.
    pub fn with_columns(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.fields).filter(|(_, it)| it.kind.has_column()).map(|(number, _)| number)
    }
}
