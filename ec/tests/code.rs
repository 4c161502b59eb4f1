//! The code, through its public interface.

use stripelog_ec::{Code, CodeError, MAX_SHARDS, TooFewShards};

const LEN: usize = 131;

fn encoded(code: Code, random: &mut fastrand::Rng) -> Vec<u8> {
    let mut shards = vec![0; code.shards() * LEN];
    random.fill(&mut shards);
    let (data, parity) = shards.split_at_mut(code.data() * LEN);
    let data: Vec<_> = data.chunks(LEN).collect();
    code.encode(&data, &mut parity.chunks_mut(LEN).collect::<Vec<_>>());
    shards
}

fn keep_only(whole: &[u8], present: u32) -> Vec<u8> {
    let keep = |(at, byte): (usize, &u8)| if present >> (at / LEN) & 1 == 1 { *byte } else { 0xee };
    whole.iter().enumerate().map(keep).collect()
}

fn rebuilt(code: Code, whole: &[u8], present: u32, wanted: u32) -> Result<Vec<u8>, TooFewShards> {
    let mut shards = keep_only(whole, present);
    code.reconstruct(&mut shards.chunks_mut(LEN).collect::<Vec<_>>(), present, wanted)?;
    Ok(shards)
}

fn codes(most_shards: usize) -> impl Iterator<Item = Code> {
    (2..=most_shards).flat_map(|all| (1..all).flat_map(move |data| Code::new(data, all - data)))
}

#[test]
fn narrow_codes_rebuild_from_every_set_of_k_or_more_shards_and_no_smaller_one() {
    let mut random = fastrand::Rng::with_seed(2);
    for code in codes(10) {
        let whole = encoded(code, &mut random);
        for set in 0..1u32 << code.shards() {
            let (present, needed) = (set.count_ones() as usize, code.data());
            let expected =
                if present < needed { Err(&TooFewShards { present, needed }) } else { Ok(&whole) };
            assert_eq!(rebuilt(code, &whole, set, u32::MAX).as_ref(), expected, "{code}, {set:b}");
        }
    }
}

#[test]
fn every_code_rebuilds_just_the_wanted_shards_from_random_sets_of_k() {
    let mut random = fastrand::Rng::with_seed(3);
    for code in codes(MAX_SHARDS) {
        let whole = encoded(code, &mut random);
        let mut order: Vec<_> = (0..code.shards()).collect();
        for wanted in [u32::MAX, random.u32(..), random.u32(..)] {
            random.shuffle(&mut order);
            let present = order[..code.data()].iter().fold(0, |set, shard| set | 1 << shard);
            let expected = keep_only(&whole, present | wanted);
            assert_eq!(rebuilt(code, &whole, present, wanted), Ok(expected), "{code}");
        }
    }
}

#[test]
fn present_shards_need_no_quorum_and_unused_ones_no_memory() {
    let code = Code::new(2, 2).unwrap();
    let whole = encoded(code, &mut fastrand::Rng::with_seed(4));
    assert_eq!(rebuilt(code, &whole, 0b1, 0b1), Ok(keep_only(&whole, 0b1)));

    let (mut first, mut parity) = ([0; LEN], whole[2 * LEN..].to_vec());
    let (third, fourth) = parity.split_at_mut(LEN);
    code.reconstruct(&mut [&mut first, &mut [], third, fourth], 0b1100, 0b1).unwrap();
    assert_eq!(first, whole[..LEN]);
}

#[test]
#[should_panic = "shards differ in length"]
fn shards_of_unequal_length_are_refused() {
    Code::new(2, 1).unwrap().encode(&[&[0; 256], &[0; 255]], &mut [&mut [0; 256]]);
}

#[test]
fn codes_are_parsed_and_checked() {
    assert_eq!("4+2".parse::<Code>().unwrap().to_string(), "4+2");
    assert_eq!("0+2".parse::<Code>(), Err(CodeError::NoData));
    assert_eq!("4+0".parse::<Code>(), Err(CodeError::NoParity));
    assert_eq!("30+3".parse::<Code>(), Err(CodeError::TooWide { data: 30, parity: 3 }));
    assert!(matches!(Code::new(usize::MAX, 2), Err(CodeError::TooWide { .. })));
    for text in ["", "4", "4+", "4+2+1", "-4+2", "four+two"] {
        assert_eq!(text.parse::<Code>(), Err(CodeError::Malformed(text.into())));
    }
}
