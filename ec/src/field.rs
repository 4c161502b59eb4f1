//! Arithmetic in GF(2^8) with the polynomial 0x11D. Addition is XOR.

const POLYNOMIAL: usize = 0x11D;
/// The number of non-zero elements, each of which is a power of 2.
const ORDER: usize = 255;

/// The powers of 2, and their logarithms.
static TABLES: ([u8; ORDER], [u8; 256]) = {
    let (mut powers, mut logarithms) = ([0; ORDER], [0; 256]);
    let (mut exponent, mut value) = (0, 1);
    while exponent < ORDER {
        powers[exponent] = value as u8;
        logarithms[value] = exponent as u8;
        value = if value < 0x80 { value << 1 } else { (value << 1) ^ POLYNOMIAL };
        exponent += 1;
    }
    (powers, logarithms)
};

fn power_of_two(exponent: usize) -> u8 {
    TABLES.0[exponent % ORDER]
}

fn logarithm(value: u8) -> usize {
    TABLES.1[usize::from(value)].into()
}

pub fn multiply(a: u8, b: u8) -> u8 {
    if a == 0 || b == 0 { 0 } else { power_of_two(logarithm(a) + logarithm(b)) }
}

pub fn power(base: u8, exponent: usize) -> u8 {
    (0..exponent).fold(1, |product, _| multiply(product, base))
}

pub fn reciprocal(value: u8) -> u8 {
    assert_ne!(value, 0, "zero has no reciprocal");
    power_of_two(ORDER - logarithm(value))
}
