//! The vectors of 64-bit Arm.

use std::arch::{aarch64::*, is_aarch64_feature_detected};

use super::{Factor, Kernel, Pass, pass::Vector};

pub const NEON: Kernel = Kernel {
    name: "neon",
    vector_bytes: size_of::<[uint8x16_t; 2]>(),
    is_supported: || is_aarch64_feature_detected!("neon"),
    run: run_neon,
};

#[target_feature(enable = "neon")]
fn run_neon(pass: Pass) {
    // SAFETY: this function may only be called where its target features exist.
    unsafe { pass.run::<[uint8x16_t; 2]>() }
}

// SAFETY: it is 16 plain bytes.
unsafe impl Vector for uint8x16_t {
    #[inline(always)]
    unsafe fn add_product(self, factor: &Factor, input: Self) -> Self {
        // SAFETY: the caller vouches for NEON, and each load reads exactly one 16-byte table.
        unsafe {
            let low = vqtbl1q_u8(vld1q_u8(factor.low.as_ptr()), vandq_u8(input, vdupq_n_u8(15)));
            let high = vqtbl1q_u8(vld1q_u8(factor.high.as_ptr()), vshrq_n_u8::<4>(input));
            veorq_u8(self, veorq_u8(low, high))
        }
    }
}
