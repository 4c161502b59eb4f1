//! The HTTP interface and web page of a Stripelog node.
