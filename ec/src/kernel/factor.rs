//! Multiplication by one constant, in the forms that vector instructions can apply.

use std::{array, sync::LazyLock};

use crate::field;

#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Factor {
    /// The product with each value of a byte's low four bits.
    pub low: [u8; 16],
    /// The product with each value of its high four bits.
    pub high: [u8; 16],
    /// The multiplication as a matrix over bits. Byte 7-i selects the bits that make up bit i of
    /// the product. GFNI's own multiplication is of no use, as it has another polynomial.
    #[cfg(target_arch = "x86_64")]
    pub bit_matrix: u64,
}

impl Factor {
    pub fn of(constant: u8) -> Self {
        static ALL: LazyLock<[Factor; 256]> =
            LazyLock::new(|| array::from_fn(|constant| Factor::compute(constant as u8)));
        ALL[usize::from(constant)]
    }

    fn compute(constant: u8) -> Self {
        let times = |value: usize| field::multiply(constant, value as u8);
        Self {
            low: array::from_fn(times),
            high: array::from_fn(|bits| times(bits << 4)),
            #[cfg(target_arch = "x86_64")]
            bit_matrix: u64::from_be_bytes(array::from_fn(|to| {
                (0..8).fold(0, |row, from| row | (times(1 << from) >> to & 1) << from)
            })),
        }
    }
}
