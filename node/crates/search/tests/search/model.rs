//! Random records and queries, and what the manual says that a query matches. It shares no code with the
//! index: a query is built as text and as a predicate side by side, and is never parsed.

use fastrand::Rng;
use serde_json::{Value, json};

const WORDS: &str = "error Error errors err warn GET a b ab 7 42 420 v2 größe GRÖSSE 连接 超时 接 /var/log/app.log \
    10.0.0.1 10.0.0.12 fe80::1 bob@example.org user_id abcdefghijklmnop abcdefghijklmnopq abcdefghijklmnopqr level";
const FIELDS: [&str; 6] = ["level", "msg", "n", "http", "http.status", "http.tags"];
const NUMBERS: [&str; 11] = [
    "-7",
    "-0.5",
    "0",
    "0.42",
    "7",
    "7.0",
    "42",
    "420",
    "9007199254740992",
    "9007199254740993",
    "18446744073709551615",
];

fn pick<'a>(rng: &mut Rng, items: &[&'a str]) -> &'a str {
    items[rng.usize(..items.len())]
}

fn text(rng: &mut Rng, max_words: usize) -> String {
    let words = Vec::from_iter(WORDS.split_whitespace());
    let word = |rng: &mut Rng| match rng.u8(..8) {
        0 => format!("w{}", rng.u16(..3000)),
        _ => pick(rng, &words).to_owned(),
    };
    Vec::from_iter((0..rng.usize(1..=max_words)).map(|_| word(rng)))
        .join(pick(rng, &[" ", ", ", "="]))
}

fn value(rng: &mut Rng) -> Value {
    match rng.u8(..12) {
        0..3 => pick(rng, &NUMBERS).parse().unwrap(),
        3 => pick(rng, &NUMBERS).into(),
        4 => json!([value(rng), value(rng)]),
        5 => [json!(true), json!(null), json!("")][rng.usize(..3)].clone(),
        _ => text(rng, 6).into(),
    }
}

pub fn record(rng: &mut Rng) -> String {
    match rng.u8(..8) {
        0 | 1 => text(rng, 12) + ".",
        2 => json!({ "http": value(rng), format!("f{}", rng.u16(..400)): value(rng) }).to_string(),
        3 | 4 => json!({ "http": { "status": value(rng), "tags": value(rng) }, "n": value(rng) })
            .to_string(),
        _ => json!({ "level": value(rng), "msg": value(rng), "n": value(rng) }).to_string(),
    }
}

/// With a space before and after each.
fn words(text: &str) -> String {
    let spaced = text.to_lowercase().chars().fold(String::new(), |spaced, c| match c {
        '\u{4E00}'..='\u{9FFF}' => format!("{spaced} {c} "),
        c if c.is_alphanumeric() => spaced + c.encode_utf8(&mut [0; 4]),
        _ => spaced + " ",
    });
    spaced.split_whitespace().fold(" ".to_owned(), |all, word| all + word + " ")
}

/// In hundredths, which holds each number of these tests exactly.
fn number(text: &str) -> Option<i128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    whole.parse::<i128>().ok().and(format!("{whole}{fraction:0<2}").parse().ok())
}

pub struct Leaf {
    /// `None` for a line of text.
    field: Option<String>,
    words: String,
    is_number: bool,
    number: Option<i128>,
}

pub fn leaves(record: &str) -> Vec<Leaf> {
    fn add(field: &str, value: &Value, leaves: &mut Vec<Leaf>) {
        match value {
            Value::Null => {}
            Value::Array(items) => items.iter().for_each(|item| add(field, item, leaves)),
            Value::Object(members) => members.iter().for_each(|(name, member)| {
                add(format!("{field}.{name}").trim_start_matches('.'), member, leaves);
            }),
            scalar => {
                let text = scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned);
                let (field, is_number) = (Some(field.to_owned()), scalar.is_number());
                leaves.push(Leaf { field, words: words(&text), is_number, number: number(&text) });
            }
        }
    }
    let mut leaves = Vec::new();
    match serde_json::from_str(record) {
        Ok(object @ Value::Object(_)) => add("", &object, &mut leaves),
        _ => {
            leaves.push(Leaf { field: None, words: words(record), is_number: false, number: None })
        }
    }
    leaves
}

pub type Predicate = Box<dyn Fn(&[Leaf]) -> bool>;

fn any_leaf(is_it: impl Fn(&Leaf) -> bool + 'static) -> Predicate {
    Box::new(move |leaves| leaves.iter().any(&is_it))
}

fn phrase(rng: &mut Rng) -> (String, Predicate) {
    let mut body = if rng.u8(..4) == 0 { pick(rng, &NUMBERS).to_owned() } else { text(rng, 2) };
    let has_star = rng.u8(..3) == 0;
    if has_star {
        body = body.chars().take(rng.usize(2..=body.len() + 1)).collect();
    }
    let mut wanted = words(&body);
    if has_star && body.ends_with(char::is_alphanumeric) {
        wanted.pop();
    }
    let is_bare =
        !body.contains(' ') && !body.starts_with('-') && !body.contains(':') && rng.bool();
    let quote = if is_bare { "" } else { "\"" };
    let spelled = format!("{quote}{body}{quote}{}", if has_star { "*" } else { "" });
    if rng.bool() {
        return (spelled, any_leaf(move |leaf| leaf.words.contains(&wanted)));
    }
    let field = pick(rng, &FIELDS);
    let (in_line, equal) =
        (words(field).trim_end().to_owned() + &wanted, number(&body).filter(|_| !has_star));
    let is_it = move |leaf: &Leaf| match &leaf.field {
        None => false,
        Some(name) if name != field => false,
        Some(_) if leaf.is_number && equal.is_some() => leaf.number == equal,
        Some(_) => leaf.words.contains(&wanted),
    };
    let (has_it, as_text) = (has(field), any_leaf(move |leaf| leaf.words.contains(&in_line)));
    let matches = move |all: &[Leaf]| all.iter().any(&is_it) || !has_it(all) && as_text(all);
    (format!("{field}:{spelled}"), Box::new(matches))
}

fn has(field: &str) -> Predicate {
    let (field, below) = (field.to_owned(), format!("{field}."));
    any_leaf(move |leaf| {
        leaf.field.as_ref().is_some_and(|it| *it == field || it.starts_with(&below))
    })
}

fn range(rng: &mut Rng) -> (String, Predicate) {
    let (field, low, high) = (pick(rng, &FIELDS), pick(rng, &NUMBERS), pick(rng, &NUMBERS));
    let (min, max) = (number(low).unwrap(), number(high).unwrap());
    let (spelled, numbers) = match rng.u8(..5) {
        0 => (format!(">{low}"), min + 1..=i128::MAX),
        1 => (format!("<={high}"), i128::MIN..=max),
        2 => (format!("[{low} TO {high}]"), min..=max),
        3 => (format!("{{{low} TO {high}}}"), min + 1..=max - 1),
        _ => (format!("[{low} TO *]"), min..=i128::MAX),
    };
    let is_it = move |leaf: &Leaf| {
        leaf.field.as_deref() == Some(field) && leaf.number.is_some_and(|it| numbers.contains(&it))
    };
    (format!("{field}:{spelled}"), any_leaf(is_it))
}

pub fn query(rng: &mut Rng, depth: u8) -> (String, Predicate) {
    match rng.u8(if depth == 0 { 4 } else { 0 }..14) {
        0 => {
            let (spelled, matches) = query(rng, depth - 1);
            (format!("{}{spelled}", pick(rng, &["NOT ", "-"])), Box::new(move |it| !matches(it)))
        }
        1..4 => {
            let [(a, is_a), (b, is_b), (c, is_c)] = [(); 3].map(|()| query(rng, depth - 1));
            let spelled = format!("({a} OR {b}{}{c})", pick(rng, &[" ", " AND "]));
            (spelled, Box::new(move |it| is_a(it) || is_b(it) && is_c(it)))
        }
        4 => {
            let field = pick(rng, &FIELDS);
            (format!("{field}:*"), has(field))
        }
        5 | 6 => range(rng),
        _ => phrase(rng),
    }
}
