//! Payloads laid out in grids, sealed, damaged and repaired.

use stripelog_ec::{
    Code, Grid, TooFewShards,
    block::{self, BLOCK_BYTES, Identity, Kind, PAYLOAD_BYTES, Tag},
};

fn describe(shard: usize, row: usize) -> (Identity, Tag) {
    let (shard, position) = (shard as u8, row as u64);
    (Identity { kind: Kind::Band, store: 1, epoch: 2, owner: 3, shard, position }, [shard; 12])
}

#[test]
fn the_payload_runs_down_one_shard_after_the_other() {
    let grid = Grid { code: Code::new(2, 1).unwrap(), rows: 3 };
    assert_eq!((grid.bytes(), grid.capacity()), (9 * BLOCK_BYTES, 6 * PAYLOAD_BYTES));
    assert_eq!(grid.shard_range(1), grid.block_range(1, 0).start..grid.block_range(1, 2).end);

    let mut buffer = vec![0; grid.bytes()];
    grid.write(&mut buffer, 3 * PAYLOAD_BYTES - 1, b"ab");
    assert_eq!(buffer[grid.block_range(0, 2)][PAYLOAD_BYTES - 1..][..2], *b"a\0");
    assert_eq!(buffer[grid.block_range(1, 0)][0], b'b');
}

#[test]
#[should_panic = "outside the payload"]
fn a_write_cannot_run_into_the_parity() {
    let grid = Grid { code: Code::new(2, 1).unwrap(), rows: 1 };
    grid.write(&mut vec![0; grid.bytes()], grid.capacity() - 1, b"ab");
}

#[test]
fn a_sealed_grid_survives_m_losses_in_every_row() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..200 {
        let code = Code::new(random.usize(1..=8), random.usize(1..=3)).unwrap();
        let grid = Grid { code, rows: random.usize(1..=6) };
        let mut payload = vec![0; random.usize(..=grid.capacity())];
        random.fill(&mut payload);

        let mut buffer = vec![0xee; grid.bytes()];
        let (cut, middle) = (random.usize(..=payload.len()), random.usize(..=grid.rows));
        grid.write(&mut buffer, cut, &payload[cut..]);
        grid.write(&mut buffer, 0, &payload[..cut]);
        grid.pad(&mut buffer, payload.len());
        grid.seal(&mut buffer, middle..grid.rows, describe);
        grid.seal(&mut buffer, 0..middle, describe);
        let sealed = buffer.clone();

        let mut present = vec![u32::MAX; grid.rows];
        let mut lost = 0;
        for (row, present) in present.iter_mut().enumerate() {
            if random.bool() {
                lost =
                    (0..code.parity()).fold(0, |set, _| set | 1 << random.usize(..code.shards()));
            }
            *present &= !lost;
            for shard in 0..code.shards() {
                let block = &mut buffer[grid.block_range(shard, row)];
                let (identity, tag) = describe(shard, row);
                assert_eq!(block::verify(block, &identity), Some(tag));
                if lost >> shard & 1 == 1 {
                    block[..PAYLOAD_BYTES].fill(0xdd);
                }
            }
        }
        grid.repair(&mut buffer, &present, u32::MAX).unwrap();
        assert!(buffer == sealed, "{grid:?}");

        payload.resize(grid.capacity(), 0);
        let mut read = vec![1; grid.capacity() - cut];
        grid.read(&buffer, cut, &mut read);
        assert!(read == payload[cut..], "{grid:?}");
    }
}

#[test]
fn a_row_past_m_losses_is_an_error_only_if_it_lacks_a_wanted_block() {
    let grid = Grid { code: Code::new(2, 1).unwrap(), rows: 2 };
    let mut buffer = vec![0; grid.bytes()];
    assert_eq!(grid.repair(&mut buffer, &[0b110, 0b001], 0b001), Ok(()));
    let too_few = TooFewShards { present: 1, needed: 2 };
    assert_eq!(grid.repair(&mut buffer, &[0b110, 0b001], 0b010), Err(too_few));
}
