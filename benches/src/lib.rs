//! Benchmarks of Stripelog and its peers.
