//! A full-text index of Stripelog's topics.
