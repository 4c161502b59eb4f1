//! The vectors of x86-64.

use std::arch::x86_64::*;

use super::{Factor, Kernel, Pass, pass::Vector};

pub const GFNI: Kernel = Kernel {
    name: "avx512-gfni",
    vector_bytes: size_of::<[__m512i; 2]>(),
    is_supported: || {
        is_x86_feature_detected!("gfni")
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
    },
    run: run_gfni,
};

pub const AVX2: Kernel = Kernel {
    name: "avx2",
    vector_bytes: size_of::<[__m256i; 2]>(),
    is_supported: || is_x86_feature_detected!("avx2"),
    run: run_avx2,
};

#[target_feature(enable = "gfni,avx512f,avx512bw")]
fn run_gfni(pass: Pass) {
    // SAFETY: this function may only be called where its target features exist.
    unsafe { pass.run::<[__m512i; 2]>() }
}

#[target_feature(enable = "avx2")]
fn run_avx2(pass: Pass) {
    // SAFETY: this function may only be called where its target features exist.
    unsafe { pass.run::<[__m256i; 2]>() }
}

// SAFETY: it is 64 plain bytes.
unsafe impl Vector for __m512i {
    #[inline(always)]
    unsafe fn add_product(self, factor: &Factor, input: Self) -> Self {
        // SAFETY: the caller vouches for AVX-512 and GFNI.
        unsafe {
            let matrix = _mm512_set1_epi64(factor.bit_matrix as i64);
            _mm512_xor_si512(self, _mm512_gf2p8affine_epi64_epi8::<0>(input, matrix))
        }
    }
}

// SAFETY: it is 32 plain bytes.
unsafe impl Vector for __m256i {
    #[inline(always)]
    unsafe fn add_product(self, factor: &Factor, input: Self) -> Self {
        // SAFETY: the caller vouches for AVX2, and each load reads exactly one 16-byte table.
        unsafe {
            let low = _mm256_broadcastsi128_si256(_mm_loadu_si128(factor.low.as_ptr().cast()));
            let high = _mm256_broadcastsi128_si256(_mm_loadu_si128(factor.high.as_ptr().cast()));
            let four_bits = _mm256_set1_epi8(15);
            let low_bits = _mm256_and_si256(input, four_bits);
            let high_bits = _mm256_and_si256(_mm256_srli_epi16::<4>(input), four_bits);
            let sum = _mm256_xor_si256(self, _mm256_shuffle_epi8(low, low_bits));
            _mm256_xor_si256(sum, _mm256_shuffle_epi8(high, high_bits))
        }
    }
}
