use reed_solomon_erasure::galois_8::ReedSolomon;

use super::*;
use crate::MAX_SHARDS;

#[test]
fn every_kernel_gives_the_parity_of_reed_solomon_erasure_for_every_code() {
    let mut random = fastrand::Rng::with_seed(1);
    for (data, shards) in (2..=MAX_SHARDS).flat_map(|all| (1..all).map(move |data| (data, all))) {
        let oracle = ReedSolomon::new(data, shards - data).unwrap();
        let encoder = Transform::new(&Matrix::generator(data, shards).select(u32::MAX << data));
        for len in [random.usize(1..128), 128, random.usize(128..600) | 1] {
            let mut expected = vec![vec![0; len]; shards];
            expected.iter_mut().for_each(|shard| random.fill(shard));
            oracle.encode(&mut expected).unwrap();
            let inputs: Vec<&[u8]> = expected[..data].iter().map(Vec::as_slice).collect();
            for (rank, kernel) in SUPPORTED.iter().enumerate() {
                let mut parity = vec![0xa5; len * (shards - data)];
                encoder.apply_from(rank, &inputs, &mut parity.chunks_mut(len).collect::<Vec<_>>());
                let name = kernel.name;
                assert!(parity == expected[data..].concat(), "{name}, {data} of {shards}, {len}");
            }
        }
    }
}

/// Follows the definition of GF2P8AFFINEQB, so that CPUs without it check its tables too.
#[cfg(target_arch = "x86_64")]
#[test]
fn bit_matrices_multiply() {
    for constant in 0..=255 {
        let rows = Factor::of(constant).bit_matrix.to_le_bytes();
        for value in 0..=255 {
            let bit = |at: usize| ((rows[7 - at] & value).count_ones() as u8 & 1) << at;
            assert_eq!((0..8).map(bit).sum::<u8>(), crate::field::multiply(constant, value));
        }
    }
}
