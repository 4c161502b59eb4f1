//! Takes the cleaner over many logs, a batch of bounded memory at a time.

use std::{collections::VecDeque, pin::pin};

use futures_channel::oneshot;
use futures_lite::future::yield_now;
use futures_util::{
    StreamExt,
    stream::{self, FuturesUnordered},
};

use super::{
    Site,
    edit::{Aim, Round, edit},
};
use crate::{
    checkpoint::{Applied, Batch, Rewrite},
    format::{LogId, Offset},
};

const EDITS_AT_ONCE: usize = 8;

#[derive(Default)]
pub(super) struct Outcome {
    pub rewrites: usize,
    pub written_blocks: u64,
    pub is_finished: bool,
    pub lacked_room: bool,
}

/// Pursues `aim` in each of `logs`, from an offset on, for as long as `may_go_on`.
pub(super) async fn pass(
    site: &Site,
    aim: &Aim,
    logs: impl IntoIterator<Item = (LogId, Offset)>,
    is_urgent: bool,
    may_go_on: impl Fn(&Outcome) -> bool,
) -> Outcome {
    let concerned = async |(id, from)| {
        yield_now().await;
        let catalog = site.catalog.borrow();
        let pieces = catalog.logs.get(id).into_iter().flat_map(|log| log.index.after(from));
        let pieces = pieces.filter(|piece| aim.concerns(piece, site.options.chunk_bytes));
        stream::iter(Vec::from_iter(pieces.map(|piece| (id, Offset(piece.end().0 - 1)))))
    };
    let mut fresh = pin!(stream::iter(logs).then(concerned).flatten().fuse());
    let (mut outcome, mut again) = (Outcome::default(), VecDeque::new());
    while may_go_on(&outcome) {
        let round @ Round { budget, .. } = &Round::new(site.options.upkeep_bytes());
        let (mut rewrites, mut cut_short) = (Vec::new(), Vec::new());
        let mut edits = FuturesUnordered::new();
        loop {
            while edits.len() < EDITS_AT_ONCE && budget.get() > 0 {
                let next = if again.is_empty() { fresh.next().await } else { again.pop_front() };
                let Some((id, offset)) = next else { break };
                edits.push(async move { (id, offset, edit(site, aim, round, id, offset).await) });
            }
            let Some((id, offset, (rewrite, is_cut_short))) = edits.next().await else { break };
            if is_cut_short {
                cut_short.push((id, offset, rewrite.as_ref().map(|it: &Rewrite| it.old.end())));
            }
            rewrites.extend(rewrite);
        }
        if rewrites.is_empty() && budget.get() > 0 {
            outcome.is_finished = true;
            break;
        }
        let applied = hand_over(site, rewrites, is_urgent).await;
        outcome.rewrites += applied.pieces.len();
        outcome.written_blocks += applied.written_blocks;
        if applied.lacked_room {
            (outcome.is_finished, outcome.lacked_room) = (true, true);
            break;
        }
        // Where a batch came to nothing, trying the same again might never end.
        let is_worth_it = |id, end: Option<Offset>| match end {
            Some(end) => applied.pieces.contains(&(id, end)),
            None => !applied.pieces.is_empty(),
        };
        again.extend(
            cut_short.into_iter().filter(|it| is_worth_it(it.0, it.2)).map(|it| (it.0, it.1)),
        );
    }
    outcome
}

async fn hand_over(site: &Site, rewrites: Vec<Rewrite>, is_urgent: bool) -> Applied {
    if rewrites.is_empty() || !site.takes_writes() {
        return Applied::default();
    }
    let (reply, applied) = oneshot::channel();
    site.agenda.rewrites.replace(Some(Batch { rewrites, is_urgent, reply }));
    applied.await.unwrap_or_default()
}
