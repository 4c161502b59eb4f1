//! One byte at a time: for any CPU, and for shards shorter than a vector.

use super::{Factor, Kernel, pass::Vector};

pub const PORTABLE: Kernel = Kernel {
    name: "portable",
    vector_bytes: 1,
    is_supported: || true,
    // SAFETY: bytes need no special instructions.
    run: |pass| unsafe { pass.run::<u8>() },
};

// SAFETY: it is a plain byte.
unsafe impl Vector for u8 {
    #[inline(always)]
    unsafe fn add_product(self, factor: &Factor, input: Self) -> Self {
        self ^ factor.low[usize::from(input & 15)] ^ factor.high[usize::from(input >> 4)]
    }
}
