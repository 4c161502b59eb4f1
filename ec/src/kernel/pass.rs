//! The one loop that all kernels share.

use super::Factor;

/// The most outputs whose sums stay in registers. A code with more parity takes further passes.
pub const MAX_OUTPUTS: usize = 8;

/// A register full of field elements.
///
/// # Safety
/// The type must be plain bytes: it is read from and written to shards as it is, and all zeros
/// must be its zero.
pub unsafe trait Vector: Copy {
    /// `self` plus `factor` times `input`, element by element.
    ///
    /// # Safety
    /// The CPU must have the vector's instructions.
    unsafe fn add_product(self, factor: &Factor, input: Self) -> Self;
}

/// One reading of the inputs, which computes up to [`MAX_OUTPUTS`] outputs.
pub struct Pass<'a, 'b> {
    /// For each input, for each output.
    pub factors: &'a [Factor],
    pub inputs: &'a [&'a [u8]],
    pub outputs: &'a mut [&'b mut [u8]],
}

impl Pass<'_, '_> {
    /// Always inlined, so that it is compiled with the instruction set of its caller.
    ///
    /// # Safety
    /// The CPU must have the instructions of `V`.
    #[inline(always)]
    pub unsafe fn run<V: Vector>(self) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match self.outputs.len() {
                1 => self.run_with::<V, 1>(),
                2 => self.run_with::<V, 2>(),
                3 => self.run_with::<V, 3>(),
                4 => self.run_with::<V, 4>(),
                5 => self.run_with::<V, 5>(),
                6 => self.run_with::<V, 6>(),
                7 => self.run_with::<V, 7>(),
                _ => self.run_with::<V, MAX_OUTPUTS>(),
            }
        }
    }

    #[inline(always)]
    unsafe fn run_with<V: Vector, const OUTPUTS: usize>(self) {
        let len = self.inputs[0].len();
        let inputs_fit = self.inputs.iter().all(|shard| shard.len() == len);
        let outputs_fit = self.outputs.iter().all(|shard| shard.len() == len);
        assert!(inputs_fit && outputs_fit, "shards differ in length");
        assert!(len == 0 || len >= size_of::<V>(), "shards are shorter than a vector");
        let outputs: [*mut u8; OUTPUTS] = std::array::from_fn(|at| self.outputs[at].as_mut_ptr());
        let (factors, _) = self.factors.as_chunks::<OUTPUTS>();

        let mut at = 0;
        while at < len {
            // The last vector may overlap the one before, and then writes the same bytes again.
            at = at.min(len - size_of::<V>());
            // SAFETY: every shard is `len` long, so a vector at `at` lies within it. `V` is plain
            // bytes, and the caller vouches for its instructions.
            unsafe {
                let mut sums: [V; OUTPUTS] = std::mem::zeroed();
                for (input, factors) in self.inputs.iter().zip(factors) {
                    let input = input.as_ptr().add(at).cast::<V>().read_unaligned();
                    for (sum, factor) in sums.iter_mut().zip(factors) {
                        *sum = sum.add_product(factor, input);
                    }
                }
                for (output, sum) in outputs.iter().zip(&sums) {
                    output.add(at).cast::<V>().write_unaligned(*sum);
                }
            }
            at += size_of::<V>();
        }
    }
}

// SAFETY: an array of plain bytes is plain bytes.
unsafe impl<V: Vector> Vector for [V; 2] {
    /// Two registers at a time share the loads of each factor and the cost of the loop.
    #[inline(always)]
    unsafe fn add_product(self, factor: &Factor, input: Self) -> Self {
        // SAFETY: the caller's promise is passed on.
        unsafe { [self[0].add_product(factor, input[0]), self[1].add_product(factor, input[1])] }
    }
}
