//! Multiplies shards by a matrix, with the widest vectors that the CPU has.

#![allow(unsafe_code)]

mod factor;
#[cfg(target_arch = "aarch64")]
mod neon;
mod pass;
mod portable;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::LazyLock;

use crate::matrix::Matrix;
use factor::Factor;
use pass::{MAX_OUTPUTS, Pass};

/// [`Pass::run`], compiled for one instruction set.
struct Kernel {
    name: &'static str,
    vector_bytes: usize,
    is_supported: fn() -> bool,
    /// The caller must see to it that the kernel is supported.
    run: unsafe fn(Pass),
}

/// The fastest comes first.
const KERNELS: &[Kernel] = &[
    #[cfg(target_arch = "x86_64")]
    x86::GFNI,
    #[cfg(target_arch = "x86_64")]
    x86::AVX2,
    #[cfg(target_arch = "aarch64")]
    neon::NEON,
    portable::PORTABLE,
];

static SUPPORTED: LazyLock<Vec<&Kernel>> =
    LazyLock::new(|| KERNELS.iter().filter(|kernel| (kernel.is_supported)()).collect());

/// The instructions that encode on this CPU: `avx512-gfni`, `avx2`, `neon` or `portable`.
pub fn kernel_name() -> &'static str {
    SUPPORTED[0].name
}

/// A matrix laid out for the kernels: a column for each input shard, a row for each output shard.
pub struct Transform {
    inputs: usize,
    outputs: usize,
    /// For each pass, for each input, for each of the pass's outputs.
    factors: Vec<Factor>,
}

impl Transform {
    pub fn new(matrix: &Matrix) -> Self {
        let (inputs, outputs) = (matrix.columns(), matrix.rows());
        let mut factors = Vec::with_capacity(inputs * outputs);
        for first in (0..outputs).step_by(MAX_OUTPUTS) {
            for input in 0..inputs {
                let rows = first..outputs.min(first + MAX_OUTPUTS);
                factors.extend(rows.map(|output| Factor::of(matrix.cell(output, input))));
            }
        }
        Self { inputs, outputs, factors }
    }

    pub fn apply(&self, inputs: &[&[u8]], outputs: &mut [&mut [u8]]) {
        self.apply_from(0, inputs, outputs);
    }

    /// Uses the supported kernel of rank `best`, or a later one for shards shorter than its vector.
    fn apply_from(&self, best: usize, inputs: &[&[u8]], outputs: &mut [&mut [u8]]) {
        let counts = (inputs.len(), outputs.len());
        assert_eq!(counts, (self.inputs, self.outputs), "wrong number of shards");
        let fits = |kernel: &&&Kernel| kernel.vector_bytes <= inputs[0].len().max(1);
        let kernel = SUPPORTED[best..].iter().find(fits).expect("the portable kernel always fits");
        let factors = self.factors.chunks(self.inputs * MAX_OUTPUTS);
        for (factors, outputs) in factors.zip(outputs.chunks_mut(MAX_OUTPUTS)) {
            // SAFETY: the kernel comes from the list of those that this CPU supports.
            unsafe { (kernel.run)(Pass { factors, inputs, outputs }) }
        }
    }
}

/// Asks the CPU to start loading the first of `bytes`, which will be needed soon.
#[inline]
pub fn prefetch(bytes: &[u8]) {
    /// The CPU follows a longer run by itself.
    const MOST_LINES: usize = 16;
    for line in bytes.chunks(64).take(MOST_LINES) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: it is only a hint, and every x86-64 CPU has the instruction.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast());
        }
        let _ = line;
    }
}
