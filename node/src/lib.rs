//! The stripelog program.
