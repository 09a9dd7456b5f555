//! Streaming aspect-based sentiment analysis. docs/architecture.md maps the modules.
//!
//! The library exists for the binary and its tests. Users rely on the commands, settings and
//! formats in docs/.

mod bench;
pub mod cli;
mod compare;
pub mod config;
pub mod corpus;
mod crosslingual;
mod daemon;
pub mod engine;
pub mod eval;
pub mod format;
mod http;
mod insights;
mod metrics;
pub mod model;
mod python;
mod registry;
mod report;
mod retrain;
pub mod review;
mod stream;
mod taxonomy;
pub mod text;
mod threads;
mod train;
mod web;

use sha2::{Digest, Sha256};

/// SHA-256, in hexadecimal.
fn checksum(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// 128 bits in hexadecimal, seeded by the operating system, since two replicas could share a
/// clock and a host name.
fn random_id() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}{:016x}", RandomState::new().hash_one(0), RandomState::new().hash_one(1))
}
