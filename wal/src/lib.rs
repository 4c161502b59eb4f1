//! The erasure-coded write-ahead log of Stripelog.
