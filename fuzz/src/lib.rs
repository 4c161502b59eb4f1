//! Joins the engine's fuzz targets to libFuzzer. Run one with
//! `cargo fuzz run --sanitizer none checkpoint -- -max_total_time=120 -malloc_limit_mb=128`.

use stripelog_engine::fuzzing::{Target, mutate};

/// Makes a program of a [`Target`].
#[macro_export]
macro_rules! target {
    ($target:path) => {
        libfuzzer_sys::fuzz_target!(|input: &[u8]| {
            ($target.run)(input);
        });
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], len: usize, max_len: usize, seed: u32| {
            $crate::next_input(&$target, data, len, max_len, seed)
        });
    };
}

/// Changes the first `len` bytes of `data`, and gives their new length. Now and then it starts anew
/// from the target's sample, so no corpus is needed.
pub fn next_input(
    target: &Target,
    data: &mut [u8],
    len: usize,
    max_len: usize,
    seed: u32,
) -> usize {
    let input = match seed % 16 {
        0 => mutate(&(target.sample)(), seed.into()),
        1..12 => mutate(&data[..len], seed.into()),
        _ => return libfuzzer_sys::fuzzer_mutate(data, len, max_len),
    };
    let len = input.len().min(max_len);
    data[..len].copy_from_slice(&input[..len]);
    len
}
