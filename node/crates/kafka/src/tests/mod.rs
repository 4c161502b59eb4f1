//! Tests of a broker through its socket, with the protocol's library as the client.

mod batches;
mod client;
mod rig;

mod access;
mod admin;
mod fetch;
mod frames;
mod idempotence;
mod produce;
