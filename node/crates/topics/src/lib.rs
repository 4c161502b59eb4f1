//! Topics and partitions on a Stripelog store.
