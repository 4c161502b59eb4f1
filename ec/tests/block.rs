//! Block checksums.

use stripelog_ec::block::{self, BLOCK_BYTES, Identity, Kind, PAYLOAD_BYTES, Tag};

const HERE: Identity =
    Identity { kind: Kind::Band, store: 1, epoch: 2, owner: 3, shard: 4, position: 5 };
const TAG: Tag = *b"twelve bytes";

fn sealed() -> [u8; BLOCK_BYTES] {
    let mut block = [7; BLOCK_BYTES];
    block::seal(&mut block, &HERE, TAG);
    block
}

#[test]
fn the_byte_format_is_fixed() {
    // From zlib's crc32, over the 48 bytes of the identity, the payload and the tag.
    let checksum = u32::to_le_bytes(0x27dbaf8a);
    assert_eq!(sealed()[..], [&[7; PAYLOAD_BYTES][..], &TAG, &checksum].concat());
    assert_eq!(block::verify(&sealed(), &HERE), Some(TAG));
    assert_eq!(block::peek_tag(&sealed()), TAG);
}

#[test]
fn every_flipped_bit_is_noticed() {
    for bit in 0..BLOCK_BYTES * 8 {
        let mut block = sealed();
        block[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(block::verify(&block, &HERE), None);
    }
}

#[test]
fn a_stale_misplaced_or_blank_block_is_noticed() {
    for elsewhere in [
        Identity { kind: Kind::Ring, ..HERE },
        Identity { store: 1 | 1 << 127, ..HERE },
        Identity { epoch: 3, ..HERE },
        Identity { owner: 2, ..HERE },
        Identity { shard: 5, ..HERE },
        Identity { position: 5 | 1 << 63, ..HERE },
    ] {
        assert_eq!(block::verify(&sealed(), &elsewhere), None);
    }
    assert_eq!(block::verify(&[0; BLOCK_BYTES], &HERE), None);
    assert_eq!(block::verify(&[0xff; BLOCK_BYTES], &HERE), None);
}
