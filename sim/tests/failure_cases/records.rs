//! Records whose bytes follow from their log and offset, so that any read can be checked.

use std::hash::BuildHasher;

use stripelog_engine::{Error, Log, Offset, Pending};

use crate::rig::{LARGE, Rig};

pub const SMALL: usize = 1000;

pub fn record(name: &str, offset: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(rustc_hash::FxBuildHasher.hash_one((name, offset))).fill(&mut bytes);
    bytes
}

impl Rig {
    /// Submits a log's next records, without waiting for them.
    pub fn submit(&self, log: &Log, count: u64, len: usize) -> Vec<Pending<Offset>> {
        let end = self.wait(log.info()).unwrap().end.0;
        (end..end + count).map(|offset| log.append(record(log.name(), offset, len))).collect()
    }

    pub fn try_append(&self, log: &Log, count: u64, len: usize) -> Result<(), Error> {
        let appends = self.submit(log, count, len);
        let outcomes = self.wait(futures_util::future::join_all(appends));
        outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))
    }

    #[track_caller]
    pub fn append(&self, log: &Log, count: u64, len: usize) {
        self.try_append(log, count, len).unwrap();
    }

    /// Appends to each log in turn, through the WAL and past it, until the store is full.
    pub fn fill(&self, logs: &[&Log]) {
        let refusal = logs.iter().cycle().find_map(|log| {
            self.try_append(log, 50, SMALL).and_then(|()| self.try_append(log, 8, LARGE)).err()
        });
        assert!(matches!(refusal, Some(Error::Full)), "{refusal:?}");
        self.assert_reached("engine.full");
    }

    /// Reads and checks a log's records. Gives the offset at which that ended, and any error.
    pub fn read(&self, log: &Log) -> (u64, Option<Error>) {
        let mut end = self.wait(log.info()).unwrap().start.0;
        let mut reader = log.read(..);
        let error = self.wait(async {
            while let Some(entry) = reader.next().await? {
                assert_eq!(entry.offset, Offset(end));
                assert!(!entry.data.is_empty());
                assert!(entry.data == record(log.name(), end, entry.data.len()), "wrong bytes");
                end += 1;
            }
            Ok(())
        });
        (end, error.err())
    }

    /// As [`Rig::read`], of a log that must be readable to its end.
    #[track_caller]
    pub fn read_all(&self, log: &Log) -> u64 {
        let (end, error) = self.read(log);
        assert!(error.is_none(), "{error:?}");
        assert_eq!(Offset(end), self.wait(log.info()).unwrap().end);
        end
    }
}
