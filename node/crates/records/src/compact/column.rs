//! The values of one field. An integer is stored as the step from the one before. A string is stored
//! in full, or as the number of an equal one that was. A value that never changes is stored once.

use std::hash::Hasher;

use rustc_hash::FxHasher;

use crate::varint;

/// Strings whose hashes meet in a slot are only stored again, so no input can make this slow.
const SLOTS: usize = 1 << 12;

#[derive(Default)]
struct Column {
    bytes: Vec<u8>,
    last_integer: i64,
    literals: u32,
    /// Codes of zero that are not yet in `bytes`. Those at the end never will be.
    zeros: u32,
}

impl Column {
    #[inline(always)]
    fn put(&mut self, code: u64) {
        if code == 0 {
            self.zeros += 1;
            return;
        }
        if self.zeros > 0 {
            self.bytes.resize(self.bytes.len() + std::mem::take(&mut self.zeros) as usize, 0);
        }
        varint::put(code, &mut self.bytes);
    }
}

/// A string that is stored in full.
struct Literal {
    column: u32,
    number: u32,
    start: u32,
    len: u32,
}

/// The columns of a batch that is being built, by the number of their field.
pub struct Columns {
    columns: Vec<Column>,
    literals: Vec<Literal>,
    /// By hash: more of that hash, and a place in `literals`. It is checked before use, so never cleared.
    slots: Box<[(u16, u16); SLOTS]>,
    len: usize,
}

impl Columns {
    pub fn new() -> Self {
        Self { columns: Vec::new(), literals: Vec::new(), slots: Box::new([(0, 0); SLOTS]), len: 0 }
    }

    /// The bytes in all of them.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self, field: u32) -> &[u8] {
        self.columns.get(field as usize).map_or(&[], |column| &column.bytes)
    }

    /// Empties them, and keeps their memory.
    pub fn clear(&mut self) {
        for column in &mut self.columns {
            column.bytes.clear();
            (column.last_integer, column.literals, column.zeros) = (0, 0, 0);
        }
        self.literals.clear();
        self.len = 0;
    }

    #[inline(always)]
    pub fn put_integer(&mut self, field: u32, integer: i64) {
        let column = column_of(&mut self.columns, field);
        let before = column.bytes.len();
        column.put(varint::zigzag(integer.wrapping_sub(column.last_integer)));
        column.last_integer = integer;
        self.len += column.bytes.len() - before;
    }

    #[inline(always)]
    pub fn put_string(&mut self, field: u32, string: &[u8]) {
        let mut hasher = FxHasher::with_seed(field as usize);
        hasher.write(string);
        let hash = hasher.finish();
        let (slot, mark) = (&mut self.slots[hash as usize % SLOTS], (hash >> 16) as u16);
        let column = column_of(&mut self.columns, field);
        let before = column.bytes.len();
        if slot.0 == mark
            && let Some(known) = self.literals.get(usize::from(slot.1))
            && known.column == field
            && is_same(&column.bytes[known.start as usize..][..known.len as usize], string)
        {
            column.put(u64::from(known.number) << 1);
        } else {
            column.put((string.len() as u64) << 1 | 1);
            let (start, len) = (column.bytes.len() as u32, string.len() as u32);
            column.bytes.extend_from_slice(string);
            *slot = (mark, self.literals.len() as u16);
            self.literals.push(Literal { column: field, number: column.literals, start, len });
            column.literals += 1;
        }
        self.len += column.bytes.len() - before;
    }
}

/// For short strings, the call that `==` makes costs more than the comparing.
#[inline(always)]
pub fn is_same(a: &[u8], b: &[u8]) -> bool {
    fn ends<const N: usize>(bytes: &[u8]) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
        (bytes.first_chunk(), bytes.last_chunk())
    }
    a.len() == b.len()
        && match a.len() {
            4..8 => ends::<4>(a) == ends(b),
            8..=16 => ends::<8>(a) == ends(b),
            _ => a == b,
        }
}

#[inline(always)]
fn column_of(columns: &mut Vec<Column>, field: u32) -> &mut Column {
    if columns.len() <= field as usize {
        columns.resize_with(field as usize + 1, Column::default);
    }
    &mut columns[field as usize]
}

/// Reads a column from its start. `None` means that it is damaged.
#[derive(Default)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    last_integer: i64,
    literals: Vec<&'a [u8]>,
}

impl<'a> Cursor<'a> {
    pub fn new(column: &'a [u8]) -> Self {
        Self { rest: column, ..Self::default() }
    }

    #[inline]
    fn code(&mut self) -> Option<u64> {
        if self.rest.is_empty() { Some(0) } else { varint::take(&mut self.rest) }
    }

    #[inline]
    pub fn integer(&mut self) -> Option<i64> {
        self.last_integer = self.last_integer.wrapping_add(varint::unzigzag(self.code()?));
        Some(self.last_integer)
    }

    #[inline]
    pub fn string(&mut self) -> Option<&'a [u8]> {
        let code = usize::try_from(self.code()?).ok()?;
        if code & 1 == 0 {
            return self.literals.get(code >> 1).copied();
        }
        let literal = self.rest.split_off(..code >> 1)?;
        self.literals.push(literal);
        Some(literal)
    }
}
