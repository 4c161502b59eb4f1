use stripelog_engine::{Entry, Offset, Timestamp};

use super::{Builder, Header, MAX_RECORD_BYTES};
use crate::{
    Batch, Content, as_lines, for_each, for_each_at,
    json::{self, MAX_TOKENS, Problem, scan_object},
};

type Sent = (i64, Option<Vec<u8>>, Vec<u8>);

#[rustfmt::skip]
const SCALARS: [&str; 20] = [
    "null", "true", "false", "0", "-0", "-1", "9223372036854775807", "-9223372036854775808",
    "18446744073709551616", "123456789012345678901234567890", "1.0", "0.10", "-1E+400", "1e-2",
    r#""""#, r#""plain text of some length""#, r#""\"\\\/\n""#, r#""\ud800""#, r#""日志 é""#, "\"\x7f !#[]\"",
];

fn random_value(rng: &mut fastrand::Rng, depth: u32) -> String {
    match rng.u32(..if depth < 4 { 8 } else { 6 }) {
        0 => (rng.i64(..) >> rng.u32(..64)).to_string(),
        1 => format!("\"{}\"", (0..rng.u32(..30)).map(|_| rng.alphanumeric()).collect::<String>()),
        2..6 => SCALARS[rng.usize(..SCALARS.len())].to_owned(),
        6 => random_object(rng, depth + 1),
        _ => {
            let elements: Vec<_> =
                (0..rng.u32(..4)).map(|_| random_value(rng, depth + 1)).collect();
            format!("[{}]", elements.join(","))
        }
    }
}

fn random_object(rng: &mut fastrand::Rng, depth: u32) -> String {
    let names = ["a", "b", "", "a.b", r"\u0061", "名", "a longer name"];
    let members = (0..rng.u32(..6))
        .map(|_| format!("\"{}\":{}", names[rng.usize(..names.len())], random_value(rng, depth)));
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}

fn random_records(rng: &mut fastrand::Rng, count: usize) -> Vec<Sent> {
    let (unit, shift) = (10i64.pow(rng.u32(..8)), rng.u32(..3) * 20);
    let record = |_| {
        let key = rng.bool().then(|| vec![rng.u8(..3); rng.usize(..3)]);
        let value = match rng.u32(..5) {
            0 => (0..rng.u32(..20)).map(|_| rng.u8(..)).collect(),
            _ => random_object(rng, 0).into_bytes(),
        };
        ((rng.i64(..) >> shift) / unit * unit, key, value)
    };
    (0..count).map(record).collect()
}

fn entries_of(batches: Vec<Batch>) -> Vec<Entry> {
    let mut end = Offset(7);
    let entries = batches.into_iter().map(|batch| {
        let entry = batch.entry.arrive(end, Timestamp(5));
        end = entry.end();
        entry
    });
    entries.collect()
}

fn store(records: &[Sent], compresses: bool) -> Vec<Entry> {
    let (mut builder, mut tokens) = (Builder::new(compresses), Vec::new());
    for (time, key, value) in records {
        let content = match scan_object(value, &mut tokens) {
            Ok(()) => Content::Fields(&tokens),
            Err(_) => Content::Text(value),
        };
        builder.push(Timestamp(*time), key.as_deref(), content);
    }
    entries_of(builder.finish())
}

fn all_of(entry: &Entry) -> std::ops::Range<u64> {
    entry.offset.0..entry.end().0
}

fn read(entries: &[Entry]) -> Vec<Sent> {
    let mut records = Vec::new();
    for entry in entries {
        for_each(entry, all_of(entry), |it| {
            assert_eq!(it.offset, 7 + records.len() as u64);
            assert!((entry.times.min..=entry.times.max).contains(&it.time));
            records.push((it.time.0, it.key.map(Vec::from), it.value.unwrap().to_vec()));
        })
        .unwrap();
    }
    records
}

#[test]
fn records_come_back_as_they_were_spelled() {
    for seed in 0..24 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let sent = random_records(rng, if seed < 2 { 3000 } else { seed as usize });
        let entries = store(&sent, seed % 2 == 0);
        assert_eq!(entries.len() > 1, seed < 2);
        assert!(read(&entries) == sent, "seed {seed}");

        let entry = &entries[entries.len() / 2];
        let wanted: Vec<u64> = all_of(entry).filter(|_| rng.u32(..4) == 0).collect();
        let mut found = Vec::new();
        for_each_at(entry, &wanted, |it| found.push(it.value.unwrap().to_vec())).unwrap();
        assert!(found.iter().eq(wanted.iter().map(|it| &sent[*it as usize - 7].2)));
    }
}

#[test]
fn the_scanner_takes_what_another_parser_takes() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let (mut taken, mut refused) = (0, 0);
    for _ in 0..20_000 {
        let mut text = random_object(rng, 2).into_bytes();
        let (at, odd) = (rng.usize(..text.len()), b" \t\"\\,:{}[]0-+.eu\x00\x1f\x80\xff");
        match rng.u32(..3) {
            0 => drop(text.remove(at)),
            1 => text[at] = odd[rng.usize(..odd.len())],
            _ => text.insert(at, odd[rng.usize(..odd.len())]),
        }
        let theirs = serde_json::from_slice::<&serde_json::value::RawValue>(&text);
        let is_object = theirs.is_ok_and(|it| it.get().starts_with('{'));
        let ours = scan_object(&text, &mut Vec::new());
        assert_eq!(ours.is_ok(), is_object, "{}", text.escape_ascii());
        *(if is_object { &mut taken } else { &mut refused }) += 1;
    }
    assert!(taken > 2000 && refused > 2000);
}

#[test]
fn depth_and_size_have_limits_up_to_which_records_are_kept() {
    let nested =
        |depth: usize| format!("{{\"a\":{}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    let wide = |tokens: usize| {
        let members: Vec<_> = (2..tokens).map(|it| format!("\"n{it}\":{it}")).collect();
        format!("{{{}}}", members.join(","))
    };
    let problem =
        |text: &str| scan_object(text.as_bytes(), &mut Vec::new()).err().map(|it| it.problem);
    assert_eq!(problem(&nested(129)), Some(Problem::TooDeep));
    assert_eq!(problem(&wide(MAX_TOKENS + 1)), Some(Problem::TooMany));
    let long = format!("{{\"a\":\"{}\"}}", "x".repeat(MAX_RECORD_BYTES - 8));
    let sent = [nested(128), long, wide(MAX_TOKENS)].map(|text| {
        assert_eq!(problem(&text), None);
        (0, None, text.into_bytes())
    });
    assert!(read(&store(&sent, true)) == sent);
}

#[test]
fn white_space_between_tokens_is_dropped() {
    let (mut tokens, mut text) = (Vec::new(), Vec::new());
    scan_object(b" { \"a b\" :\t[ 1 , { } ] }\r\n", &mut tokens).unwrap();
    json::write(&tokens, &mut text);
    assert_eq!(text, br#"{"a b":[1,{}]}"#);
}

/// Stored batches are read for ever, so these bytes must not change.
#[test]
fn the_bytes_are_those_of_the_documented_example() {
    let sent = [
        (1000, None, br#"{"a":"x","n":5}"#.to_vec()),
        (3000, None, br#"{"a":"x","n":4}"#.to_vec()),
        (2000, Some(b"k".to_vec()), b"hi".to_vec()),
    ];
    let entries = store(&sent, false);
    let header = b"\x0c\x10\x03\x18\xd0\x0f\x20\xd0\x0f\x28\x03\x30\x59";
    let tables = b"\x02\x01a\x01n\x05\0\0\0\x06\x02\x02\x04\0\x02\x08\x01\x03\x07\0\0";
    let columns = b"\x09\x09\x02\x02\x02\0\0\x05\x08\x02\x02\x03x\x02\x0a\x01\x02\x03k\x03\x05hi";
    assert_eq!(entries[0].data, [&header[..], tables, columns, b"\0\x04\x01"].concat());
    assert_eq!(read(&entries), sent);
}

#[test]
fn a_compressed_batch_has_a_plain_header() {
    let sent: Vec<_> = (0..100).map(|it| (it, None, format!("line number {it}").into())).collect();
    let (header, _) = Header::split(&store(&sent, true)[0].data[..20]).unwrap();
    assert_eq!((header.codec, header.records, header.time_span), (Header::ZSTD, 100, 99));
}

#[test]
fn compressed_lines_come_back_byte_for_byte() {
    let rng = &mut fastrand::Rng::with_seed(2);
    let mut text: Vec<u8> = (0..200_000).map(|_| b"ab \r\n\xff"[rng.usize(..6)]).collect();
    text.extend((0..200_000).map(|_| rng.u8(11..)).chain(*b"\n\nx\n"));
    let entries = entries_of(Batch::of_lines_compressed(text.clone().into()));
    let (mut back, mut scratch) = (Vec::new(), Vec::new());
    for entry in &entries {
        let middle = entry.offset.0 + u64::from(entry.records / 2);
        for part in [entry.offset.0..middle, middle..entry.end().0] {
            back.extend(as_lines(entry, part, &mut scratch).unwrap().concat());
        }
    }
    assert!(back == text);
    assert!(entries.len() > 3 && entries[0].data.len() < 32 << 10);
}

#[test]
fn damage_gives_an_error_or_about_as_much_text() {
    let rng = &mut fastrand::Rng::with_seed(3);
    let lines = Batch::of_lines_compressed("some text\n".repeat(50).into());
    let sent = random_records(rng, 12);
    let whole = [store(&sent, false), store(&sent, true), entries_of(lines)].concat();
    let mut refused = 0;
    for round in 0..15_000 {
        let mut entry = whole[round % whole.len()].clone();
        let mut data = entry.data.to_vec();
        for _ in 0..rng.u32(1..4) {
            let at = rng.usize(..data.len());
            match rng.u32(..8) {
                0 => data.truncate(at + 1),
                1 => drop(data.splice(at..at, [0xff; 9])),
                2 => entry.records = rng.u32(1..) >> rng.u32(..32) | 1,
                _ => data[at] = rng.u8(..) >> rng.u32(..8),
            }
        }
        entry.data = data.into();
        let mut scratch = Vec::new();
        refused += usize::from(as_lines(&entry, all_of(&entry), &mut scratch).is_err());
        assert!(scratch.len() < 1 << 20);
    }
    assert!(refused > 5000);
}
