//! Which pieces to merge.

use std::ops::Range;

use crate::piece::Description;

/// A run that could still grow waits until it is this long.
const FAN_IN: usize = 8;
const MAX_FAN_IN: usize = 32;
/// Repeats compress to nearly nothing, so bytes alone bound neither the time nor the memory of a merge.
const BYTES_PER_DOC: usize = 16;

fn size(piece: &Description) -> usize {
    piece.bytes().max(piece.docs as usize * BYTES_PER_DOC).max(piece.words as usize)
}

/// The oldest run of `pieces`, which follow each other, that is worth merging.
///
/// A merge makes no piece larger than `max_bytes`, and joins different hours only up to a quarter of that.
/// Its result is at least half again as large as any of its parts, so each record is rewritten few times.
pub fn run_to_merge(pieces: &[&Description], max_bytes: usize) -> Option<Range<usize>> {
    (0..pieces.len()).find_map(|start| {
        let (mut total, mut largest, mut is_one_hour, mut end) = (0, 0, true, start);
        for piece in pieces[start..].iter().take(MAX_FAN_IN) {
            is_one_hour &= piece.hour == pieces[start].hour;
            if total + size(piece) > if is_one_hour { max_bytes } else { max_bytes / 4 } {
                break;
            }
            (total, largest, end) = (total + size(piece), largest.max(size(piece)), end + 1);
        }
        let is_worth_it = match end == pieces.len() {
            true => end - start >= FAN_IN && 3 * largest <= total,
            false => end - start >= 2 && 3 * largest <= 2 * total,
        };
        is_worth_it.then_some(start..end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX_BYTES: usize = 1 << 20;

    /// Adds pieces and merges them. Gives what is left, and how often each byte was rewritten.
    fn settle(added: impl Iterator<Item = (u64, i64)>) -> (Vec<Description>, usize) {
        let piece =
            |bytes, hour| Description { file_bytes: vec![bytes], hour, ..Default::default() };
        let (mut pieces, mut rewritten) = (Vec::new(), 0);
        for (bytes, hour) in added {
            pieces.push(piece(bytes, hour));
            while let Some(run) = run_to_merge(&Vec::from_iter(&pieces), MAX_BYTES) {
                let bytes: usize = pieces[run.clone()].iter().map(Description::bytes).sum();
                pieces.splice(run.clone(), [piece(bytes as u64, pieces[run.start].hour)]);
                rewritten += bytes;
            }
        }
        let total: usize = pieces.iter().map(Description::bytes).sum();
        (pieces, rewritten.div_ceil(total))
    }

    #[test]
    fn small_pieces_stay_few_and_are_rewritten_seldom() {
        for hours_apart in [0, 1] {
            let (pieces, rewrites) = settle((0..5000).map(|it| (100, it * hours_apart)));
            assert!(pieces.len() < 30 && rewrites <= 6, "{} pieces, {rewrites}", pieces.len());
        }
    }

    #[test]
    fn busy_hours_stay_apart() {
        let (pieces, _) = settle((0..21).map(|it| (100_000, it / 5)));
        assert_eq!(Vec::from_iter(pieces.iter().map(|it| it.hour)), [0, 1, 2, 3, 4]);
    }
}
