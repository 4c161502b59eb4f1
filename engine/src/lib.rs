//! An erasure-coded log storage engine for SSDs and HDDs.
