//! End-to-end tests of the stripelog program.
