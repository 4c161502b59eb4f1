//! Bytes to write.

/// Bytes that do not compress.
pub fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

/// Whole lines of 40 to 200 characters.
pub fn text(len: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text: Vec<u8> = noise(len).iter().map(|byte| b'a' + byte % 26).collect();
    let mut end = len;
    while end > 0 {
        text[end - 1] = b'\n';
        end = end.saturating_sub(random.usize(40..=200));
    }
    text
}
