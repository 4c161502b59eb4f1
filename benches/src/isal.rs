//! ISA-L's parity and checksums. It is loaded at run time, so that building does not need it.
#![expect(unsafe_code, reason = "it is a C library")]

use std::{ffi::c_int, path::Path};

use anyhow::Result;
use libloading::Library;
use stripelog_ec::{Grid, MAX_SHARDS, block::BLOCK_BYTES};

type MakeMatrix = unsafe extern "C" fn(*mut u8, c_int, c_int);
type MakeTables = unsafe extern "C" fn(c_int, c_int, *const u8, *mut u8);
type Encode = unsafe extern "C" fn(c_int, c_int, c_int, *const u8, *const *mut u8, *const *mut u8);
type Checksum = unsafe extern "C" fn(u32, *const u8, u64) -> u32;

/// The library, set up for one shape of stripe.
pub struct Isal {
    grid: Grid,
    tables: Vec<u8>,
    encode: Encode,
    checksum: Checksum,
    _library: Library,
}

impl Isal {
    /// Loads it from `path`.
    pub fn load(path: &Path, grid: Grid) -> Result<Self> {
        let (data, parity) = (grid.code.data(), grid.code.parity());
        let mut matrix = vec![0; (data + parity) * data];
        let mut tables = vec![0; 32 * data * parity];
        // SAFETY: The signatures and the buffers' lengths are those in `erasure_code.h` and
        // `crc.h`, and the library stays loaded for as long as its functions are kept.
        unsafe {
            let library = Library::new(path)?;
            let make_matrix = library.get::<MakeMatrix>(b"gf_gen_cauchy1_matrix")?;
            make_matrix(matrix.as_mut_ptr(), (data + parity) as c_int, data as c_int);
            let make_tables = library.get::<MakeTables>(b"ec_init_tables")?;
            let parity_rows = matrix[data * data..].as_ptr();
            make_tables(data as c_int, parity as c_int, parity_rows, tables.as_mut_ptr());
            let encode = *library.get(b"ec_encode_data")?;
            let checksum = *library.get(b"crc32_gzip_refl")?;
            Ok(Self { grid, tables, encode, checksum, _library: library })
        }
    }

    /// Computes a stripe's parity, `rows_at_once` at a time, and gives every block its checksum.
    pub fn seal(&self, buffer: &mut [u8], rows_at_once: usize) {
        let Grid { code, rows } = self.grid;
        assert!(buffer.len() >= self.grid.bytes() && rows.is_multiple_of(rows_at_once));
        let (start, len) = (buffer.as_mut_ptr(), rows_at_once * BLOCK_BYTES);
        let mut shards = [start; MAX_SHARDS];
        let shards = &mut shards[..code.shards()];
        for row in (0..rows).step_by(rows_at_once) {
            for (shard, place) in shards.iter_mut().enumerate() {
                *place = start.wrapping_add(self.grid.block_range(shard, row).start);
            }
            let (data, parity) = shards.split_at(code.data());
            let (k, m, tables) = (data.len() as c_int, parity.len() as c_int, self.tables.as_ptr());
            // SAFETY: By the assertion, each shard has `len` bytes of its own within `buffer`.
            unsafe {
                (self.encode)(len as c_int, k, m, tables, data.as_ptr(), parity.as_ptr());
                for shard in &*shards {
                    for block in (0..len).step_by(BLOCK_BYTES).map(|at| shard.add(at)) {
                        let summed = BLOCK_BYTES - size_of::<u32>();
                        let sum = (self.checksum)(0, block, summed as u64);
                        block.add(summed).cast::<u32>().write_unaligned(sum);
                    }
                }
            }
        }
    }
}
