//! The grammar. NOT binds most tightly, then AND, which may be left out, then OR.

use super::{
    scan::{Result, Scanner, Text},
    tree::{Query, Scope},
};
use crate::{
    limits::{MAX_QUERY_BYTES, MAX_QUERY_DEPTH},
    number::Number,
    words::{ends_within_word, words_of},
};

const AND: &[&str] = &["AND", "&&"];
const OR: &[&str] = &["OR", "||"];

pub fn parse(query: &str) -> Result<Query> {
    let mut scanner = Scanner::new(query);
    if query.len() > MAX_QUERY_BYTES {
        let problem = format!("a query has at most {MAX_QUERY_BYTES} bytes");
        return scanner.fail(MAX_QUERY_BYTES..query.len(), problem);
    }
    if query.trim().is_empty() {
        return Ok(Query::All(Vec::new()));
    }
    let parsed = alternatives(&mut scanner, Context { field: None, depth: 0 })?;
    match scanner.rest().is_empty() {
        true => Ok(parsed),
        false => scanner.fail_here("this ) closes nothing"),
    }
}

/// What the groups around a clause say about it.
#[derive(Clone, Copy)]
struct Context<'a> {
    field: Option<&'a str>,
    depth: usize,
}

impl Context<'_> {
    fn deeper(self, scanner: &Scanner<'_>) -> Result<Self> {
        match self.depth < MAX_QUERY_DEPTH {
            true => Ok(Self { depth: self.depth + 1, ..self }),
            false => scanner.fail_here(format!("a query nests at most {MAX_QUERY_DEPTH} deep")),
        }
    }
}

fn is_at_group_end(scanner: &Scanner<'_>) -> bool {
    scanner.rest().is_empty() || scanner.rest().starts_with(')')
}

fn alternatives(scanner: &mut Scanner<'_>, context: Context<'_>) -> Result<Query> {
    let (mut alternatives, mut clauses) = (Vec::new(), Vec::new());
    loop {
        clauses.push(clause(scanner, context)?);
        scanner.skip_space();
        let is_last = is_at_group_end(scanner);
        if is_last || scanner.take_keyword(OR) {
            alternatives.push(Query::all(std::mem::take(&mut clauses)));
        } else {
            scanner.take_keyword(AND);
        }
        if is_last {
            return Ok(Query::Any(alternatives));
        }
    }
}

fn clause(scanner: &mut Scanner<'_>, context: Context<'_>) -> Result<Query> {
    scanner.skip_space();
    if is_at_group_end(scanner) || [AND, OR].concat().contains(&scanner.bare()) {
        return scanner.fail_here("a word or a group is missing here");
    }
    let is_joined = !scanner.rest().chars().nth(1).is_none_or(char::is_whitespace);
    if scanner.take_keyword(&["NOT"]) || is_joined && (scanner.take("-") || scanner.take("!")) {
        let context = context.deeper(scanner)?;
        return Ok(Query::Not(Box::new(clause(scanner, context)?)));
    }
    if is_joined {
        scanner.take("+");
    }
    let start = scanner.at();
    let Some(field) = scanner.take_field()? else { return value(scanner, context) };
    if is_at_group_end(scanner) || scanner.rest().starts_with(char::is_whitespace) {
        let problem =
            "a field needs its value right after the colon; to find such text, put it in quotes";
        return scanner.fail(start..scanner.at(), problem);
    }
    value(scanner, Context { field: Some(&field), ..context })
}

fn value(scanner: &mut Scanner<'_>, context: Context<'_>) -> Result<Query> {
    let start = scanner.at();
    if scanner.take("(") {
        let context = context.deeper(scanner)?;
        let group = alternatives(scanner, context)?;
        return match scanner.take(")") {
            true => Ok(group),
            false => scanner.fail(start..start + 1, "this ( is never closed"),
        };
    }
    if let Some(field) = context.field {
        if let Some(numbers) = scanner.take_range()? {
            return Ok(Query::Range { field: field.to_owned(), numbers });
        }
    } else if scanner.is_at_comparison() {
        return scanner.fail_here("a range needs a field before it, as in status:>=500");
    }
    let text = scanner.take_text()?;
    let place = text.place.clone();
    let problem = "only letters and digits can be found, and this has none";
    meaning(text, context.field).map_or_else(|| scanner.fail(place, problem), Ok)
}

fn meaning(Text { body, has_star, .. }: Text<'_>, field: Option<&str>) -> Option<Query> {
    if has_star && body.is_empty() {
        return Some(field.map_or(Query::All(Vec::new()), |field| Query::Has(field.to_owned())));
    }
    let words = Some(words_of(body)).filter(|words| !words.is_empty())?;
    let ends_in_prefix = has_star && ends_within_word(body);
    let find = |scope, words| Query::Words { scope, words, ends_in_prefix };
    let Some(field) = field.map(str::to_owned) else { return Some(find(Scope::Anywhere, words)) };
    // So `level:error` finds the line `level=error`, and `main.rs:42` or an IPv6 address finds itself.
    let as_text = find(Scope::Anywhere, [words_of(&field), words.clone()].concat());
    let lacks_field = Query::Not(Box::new(Query::Has(field.clone())));
    let mut readings = vec![Query::all(vec![as_text, lacks_field])];
    match Number::parse(body).filter(|_| !has_star) {
        Some(number) => {
            readings.push(find(Scope::TextOf(field.clone()), words));
            readings.push(Query::Equals { field, number });
        }
        None => readings.push(find(Scope::Field(field), words)),
    }
    Some(Query::Any(readings))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_pointed_at() {
        for (query, place, problem) in [
            ("a AND", 5..5, "missing"),
            ("a OR AND b", 5..8, "missing"),
            ("错误 (a OR b", 3..4, "never closed"),
            ("a) b", 1..1, "closes nothing"),
            ("a \"b c", 2..3, "never closed"),
            ("*ing", 0..1, "only end a word"),
            ("level: error", 0..6, "right after"),
            ("n:[1 5]", 5..7, "needs TO"),
            ("n:[1 TO x]", 8..9, "needs a number"),
            ("n:[1 TO 2", 9..9, "ends with"),
            ("a >=5", 2..5, "needs a field"),
            ("a - b", 2..3, "has none"),
            (&"(".repeat(5000), 33..33, "nests"),
            (&"-".repeat(5000), 33..5000, "nests"),
            (&"a ".repeat(5000), 8192..10_000, "at most"),
        ] {
            let error = parse(query).unwrap_err();
            assert!(error.place == place && error.problem.contains(problem), "{query}: {error:?}");
        }
        let shown = "bad query at character 4: this ( is never closed\n  错误 (a\n       ^";
        assert_eq!(parse("错误 (a").unwrap_err().to_string(), shown);
    }

    #[test]
    fn spellings_agree() {
        for (left, right) in [
            ("a b OR NOT c", "+a && b || -c"),
            ("n>=5", "n:[5 TO *]"),
            ("n:<5", "n:{* TO 5}"),
            ("a.b:x", "\"a.b\":\"x\""),
            ("http://a.org/b", "\"http a org b\""),
            ("C:\\Users\\bob", "c\\:users/bob"),
            ("fe80::1", "\"fe80 1\""),
            ("ip:::1", "ip:\"::1\""),
            ("10.0.*", "10.0"),
        ] {
            assert_eq!(parse(left).unwrap(), parse(right).unwrap(), "{left}");
        }
    }

    #[test]
    fn no_query_causes_a_panic() {
        let parts = "a|é|字|1|-|!|+|*|:|\\|\"|(|)|[|]|{|}|<|>|=| | TO | OR |NOT |.|\n|1e999";
        let (parts, mut rng) = (Vec::from_iter(parts.split('|')), fastrand::Rng::with_seed(1));
        let mut query =
            || String::from_iter((0..rng.u8(..9)).map(|_| parts[rng.usize(..parts.len())]));
        let accepted = (0..20_000).filter(|_| parse(&query()).is_ok()).count();
        assert!((1000..19_000).contains(&accepted));
    }
}
