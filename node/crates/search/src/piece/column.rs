//! A number for each record, in blocks that are skipped or counted whole by their least and greatest.
//!
//! First come those two of every block, then each block's distances from its least, bit-packed.

use std::io;

use tantivy::directory::{FileSlice, OwnedBytes};
use tantivy_bitpacker::{BitPacker, BitUnpacker, compute_num_bits, minmax};

pub const BLOCK_DOCS: usize = 1024;

pub fn write(values: &[i64], out: &mut Vec<u8>) -> io::Result<()> {
    let blocks =
        || values.chunks(BLOCK_DOCS).filter_map(|it| Some((it, minmax(it.iter().copied())?)));
    for (_, (min, max)) in blocks() {
        out.extend([min, max].iter().flat_map(|it| it.to_le_bytes()));
    }
    for (block, (min, max)) in blocks() {
        let (mut packer, bits) = (BitPacker::new(), compute_num_bits(max.abs_diff(min)));
        block.iter().try_for_each(|value| packer.write(value.abs_diff(min), bits, out))?;
        packer.close(out)?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub struct Block {
    pub min: i64,
    pub max: i64,
    start: usize,
}

impl Block {
    fn bits(&self) -> u8 {
        compute_num_bits(self.max.abs_diff(self.min))
    }
}

pub struct Column {
    blocks: Vec<Block>,
    packed: FileSlice,
    docs: usize,
}

/// The numbers of one block.
pub struct Values {
    min: i64,
    unpacker: BitUnpacker,
    packed: OwnedBytes,
}

impl Values {
    #[inline]
    pub fn of(&self, doc: u32) -> i64 {
        self.min.wrapping_add_unsigned(self.unpacker.get(doc % BLOCK_DOCS as u32, &self.packed))
    }
}

impl Column {
    pub fn open(file: FileSlice, docs: u32) -> io::Result<Self> {
        let docs = docs as usize;
        let (bounds, packed) = file.split(docs.div_ceil(BLOCK_DOCS) * 2 * size_of::<i64>());
        let (bounds, mut end) = (bounds.read_bytes()?, 0);
        let blocks = bounds.as_chunks().0.as_chunks().0.iter().map(|pair| {
            let [min, max] = pair.map(i64::from_le_bytes);
            let block = Block { min, max, start: end };
            end += BLOCK_DOCS / 8 * usize::from(block.bits());
            block
        });
        Ok(Self { blocks: blocks.collect(), packed, docs })
    }

    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub fn values(&self, number: usize) -> io::Result<Values> {
        let block = self.blocks[number];
        let docs = BLOCK_DOCS.min(self.docs - number * BLOCK_DOCS);
        let end = block.start + (docs * usize::from(block.bits())).div_ceil(8);
        let packed = self.packed.read_bytes_slice(block.start..end)?;
        Ok(Values { min: block.min, unpacker: BitUnpacker::new(block.bits()), packed })
    }

    pub fn append_to(&self, all: &mut Vec<i64>) -> io::Result<()> {
        for first in (0..self.docs).step_by(BLOCK_DOCS) {
            let values = self.values(first / BLOCK_DOCS)?;
            all.extend((first..self.docs.min(first + BLOCK_DOCS)).map(|doc| values.of(doc as u32)));
        }
        Ok(())
    }
}
