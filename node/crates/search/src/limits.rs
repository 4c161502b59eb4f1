//! The most that one search may ask for, and that one record may hold.

/// The bytes of a query.
pub const MAX_QUERY_BYTES: usize = 8 << 10;
/// How deeply a query nests groups and negations.
pub const MAX_QUERY_DEPTH: usize = 32;
/// The bytes of a field's dotted name in a query.
pub const MAX_FIELD_BYTES: usize = 512;
/// The words of one record that are indexed. Answers count a longer record as unindexed.
pub const MAX_RECORD_WORDS: usize = 1_000_000;
/// The hits of one page. A larger count gives this many, and a cursor.
pub const MAX_PAGE_HITS: usize = 10_000;
/// The bytes of records after which a page ends early, with a cursor.
pub const MAX_PAGE_BYTES: usize = 16 << 20;
/// The buckets of a histogram. Asking for more gives this many at most.
pub const MAX_BUCKETS: usize = 1000;
