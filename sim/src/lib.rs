//! A fault-injection simulator for Stripelog.
