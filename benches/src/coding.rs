//! Stripelog's work for every byte: parity and checksums.

use stripelog_ec::{
    Grid,
    block::{Identity, Kind, Tag},
};

/// Computes the parity and the checksums of a whole stripe.
pub fn seal(grid: Grid, buffer: &mut [u8]) {
    let identity =
        Identity { kind: Kind::Band, store: 1, epoch: 1, owner: 1, shard: 0, position: 0 };
    grid.seal(buffer, 0..grid.rows, |shard, row| {
        (Identity { shard: shard as u8, position: row as u64, ..identity }, Tag::default())
    });
}
