//! Who may use a Stripelog node, and how much.
