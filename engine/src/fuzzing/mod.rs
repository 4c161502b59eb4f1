//! The bodies of the fuzz targets in `fuzz/`, which this crate's tests also run on seeded inputs.
//!
//! Each puts its input on disks under right checksums, so that the decoder sees it. Most then open
//! the store and use it, since a value that decodes may still break the code that trusts it. A
//! target fails by panicking, hanging or allocating too much.

mod memory;
mod mutate;

mod usage;

mod forge;

mod pieces;
mod roots;
mod wal;

#[cfg(test)]
mod round_trips;

pub use mutate::mutate;

/// One decoder of bytes from a disk.
pub struct Target {
    /// Takes any bytes.
    pub run: fn(&[u8]) -> Verdict,
    /// Makes a sound input, for mutations to start from.
    pub sample: fn() -> Vec<u8>,
}

/// What the engine made of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Every call worked.
    Accepted,
    /// Some call gave an error.
    Refused,
}

impl Verdict {
    fn of(is_accepted: bool) -> Self {
        if is_accepted { Self::Accepted } else { Self::Refused }
    }
}

pub use pieces::{BAND_EXTENTS, CHECKPOINT, CHUNK, INDEX_PAGE};
pub use roots::{LABEL, ROOT_SLOT};
pub use wal::{WAL_OPERATIONS, WAL_RING};

/// Gives `run` the input, if it is a `Case`. Messages let [`mutate`] change one number at a time.
fn with_case<Case: prost::Message + Default>(
    input: &[u8],
    run: impl FnOnce(Case) -> Verdict,
) -> Verdict {
    Case::decode(input).map_or(Verdict::Refused, run)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SEEDS: u64 = 2000;

    fn survives_mutations(target: &Target) {
        let sample = (target.sample)();
        assert_eq!((target.run)(&sample), Verdict::Accepted, "the sample must be sound");
        let (mut accepted, mut panicked) = (0, Vec::new());
        for seed in 0..SEEDS {
            match std::panic::catch_unwind(|| (target.run)(&mutate(&sample, seed))) {
                Ok(verdict) => accepted += u64::from(verdict == Verdict::Accepted),
                Err(_) => panicked.push(seed),
            }
        }
        assert_eq!(panicked, [0; 0], "the mutations of these seeds caused panics");
        assert!(0 < accepted && accepted < SEEDS, "{accepted} mutations were accepted");
    }

    macro_rules! mutation_tests {
        ($($name:ident: $target:ident,)*) => {$(
            #[test]
            fn $name() {
                survives_mutations(&$target);
            }
        )*};
    }

    mutation_tests! {
        mutated_labels_cause_no_panic: LABEL,
        mutated_root_slots_cause_no_panic: ROOT_SLOT,
        mutated_rings_cause_no_panic: WAL_RING,
        mutated_operations_cause_no_panic: WAL_OPERATIONS,
        mutated_chunks_cause_no_panic: CHUNK,
        mutated_index_pages_cause_no_panic: INDEX_PAGE,
        mutated_checkpoints_cause_no_panic: CHECKPOINT,
        mutated_extents_cause_no_panic: BAND_EXTENTS,
    }
}
