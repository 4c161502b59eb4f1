//! Whatever was written, and wherever the index is by now, a search finds what a plain scan finds.

use std::cmp::Reverse;

use fastrand::Rng;
use stripelog_engine::Offset;
use stripelog_search::{Request, Search, SearchOptions};

use crate::{
    model::{self, Leaf},
    rig::{OFF, ON, Rig, TOPIC, cramped},
};

const HOUR: i64 = 3_600_000_000;
const PARTITIONS: u32 = 2;

struct Written {
    time: i64,
    offset: u64,
    partition: u32,
    text: String,
    leaves: Vec<Leaf>,
}

fn time(rng: &mut Rng, now: i64) -> i64 {
    match rng.u16(..2000) {
        0 => [i64::MIN, i64::MAX, 0, 4_102_444_800_000_000][rng.usize(..4)],
        1..20 => now - rng.i64(0..5 * HOUR),
        _ => now + rng.i64(0..50) * 1000,
    }
}

async fn write(rig: &Rig, rng: &mut Rng, now: i64, all: &mut Vec<Written>) {
    let (partition, count) = (rng.u32(..PARTITIONS), [1, 10, 100, 1100][rng.usize(..4)]);
    let mut records = Vec::from_iter((0..count).map(|_| (time(rng, now), model::record(rng))));
    let log = rig.log(partition);
    let first = if rng.u8(..4) == 0 {
        let first = log.info().await.unwrap().end;
        rig.append_lines(partition, records.iter().map(|(_, text)| format!("{text}\n")).collect())
            .await;
        let arrived = log.read(first..).next().await.unwrap().unwrap().arrived;
        records.iter_mut().for_each(|(time, _)| *time = arrived.0);
        first.0
    } else {
        rig.append_timed(partition, &records).await
    };
    all.extend(records.into_iter().zip(first..).map(|((time, text), offset)| Written {
        time,
        offset,
        partition,
        leaves: model::leaves(&text),
        text,
    }));
}

/// Gives the number of matches.
async fn compare(rig: &Rig, rng: &mut Rng, all: &[Written]) -> usize {
    let (query, matches) = model::query(rng, 2);
    let mut bound = || all.get(rng.usize(..=3 * all.len())).map(|it| it.time);
    let (since, until) = (bound(), bound());
    let times = since.unwrap_or(i64::MIN)..=until.unwrap_or(i64::MAX);
    let expected =
        Vec::from_iter(all.iter().filter(|it| times.contains(&it.time) && matches(&it.leaves)));
    let (count, total, histogram) =
        (rng.usize(1..40), rng.bool(), rng.bool().then(|| rng.usize(4..100)));
    let mut request = Request { query, since, until, count, page: None, total, histogram };
    for page in 0..2 {
        let answer = rig.ask(request.clone()).await;
        let found =
            answer.hits.iter().map(|it| (it.time, it.offset, it.partition, it.value.as_deref()));
        let on_page = expected.iter().skip(page * count).take(count);
        let on_page =
            on_page.map(|it| (it.time, it.offset, it.partition, Some(it.text.as_bytes())));
        assert_eq!(answer.total, total.then_some(expected.len() as u64), "{request:?}");
        assert!(found.eq(on_page), "page {page} of {request:?}");
        assert_eq!(answer.next.is_some(), expected.len() > (page + 1) * count, "{request:?}");
        assert_eq!(answer.histogram.is_some(), histogram.is_some());
        if let Some(counted) = answer.histogram {
            let mut counts = vec![0; counted.counts.len()];
            let bucket =
                |time: i64| time.div_euclid(counted.step) - counted.start.div_euclid(counted.step);
            expected.iter().for_each(|it| counts[bucket(it.time) as usize] += 1);
            assert!(counted.counts == counts && Some(counts.len()) <= histogram, "{request:?}");
        }
        request.page = answer.next.map(|next| next.to_string().parse().unwrap());
        if request.page.is_none() {
            break;
        }
    }
    expected.len()
}

async fn run(seed: u64, options: SearchOptions) {
    let (rng, mut all) = (&mut Rng::with_seed(seed), Vec::new());
    let mut rig = Rig::new(PARTITIONS, ON, options).await;
    let mut with_matches = 0;
    for step in 0..10 {
        write(&rig, rng, 500_000 * HOUR + step * HOUR / 3, &mut all).await;
        all.sort_by_key(|it| Reverse((it.time, it.offset, it.partition)));
        let partition = rng.u32(..PARTITIONS);
        let (log, info) = (rig.log(partition), rig.log(partition).info().await.unwrap());
        match rng.u8(..7) {
            0 => rig.restart().await,
            1 => {
                let start = rng.u64(info.start.0..=info.end.0);
                log.trim(Offset(start)).await.unwrap();
                all.retain(|it| it.partition != partition || it.offset >= start);
            }
            2 => log.skip_to(info.end + [5, 5000, 1 << 56][rng.usize(..3)]).await.unwrap(),
            3 => {
                drop(log.append(stripelog_engine::NewEntry::new("error").records(3).tag(200)).await)
            }
            _ => {}
        }
        for _ in 0..5 {
            with_matches += usize::from(compare(&rig, rng, &all).await > 0);
        }
    }
    rig.search.close().await;
    rig.search = Search::read_only(rig.topics.clone(), rig.options.clone());
    compare(&rig, rng, &all).await;
    rig.topics.configure(TOPIC, OFF).await.unwrap();
    rig.restart().await;
    for _ in 0..2 {
        compare(&rig, rng, &all).await;
    }
    assert!(with_matches > 10, "seed {seed} tried too little");
}

/// `SEARCH_SEEDS=200` tries more.
#[tokio::test(flavor = "multi_thread")]
async fn searches_agree_with_a_scan() {
    let seeds = std::env::var("SEARCH_SEEDS").map_or(2, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        run(seed, if seed % 2 == 0 { cramped() } else { SearchOptions::default() }).await;
    }
}
