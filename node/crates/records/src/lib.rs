//! How records lie in Stripelog's entries.
