//! Reviews in, events out. Every command analyses through here, and nothing here knows Kafka.

pub mod agreement;
mod analyzer;
pub mod bench;
pub mod bundle;
mod decoding;
pub mod embeddings;
pub mod engine;
pub mod golden;
mod kind;
pub mod kinds;
pub mod manifest;
pub mod model;
mod routes;
pub mod runtime;
pub mod scores;
mod settings;
pub mod tags;

pub use analyzer::Analyzer;
pub use bundle::Bundle;
pub use decoding::{Constraint, Decoding, OpinionDecoding};
pub use kind::{Kind, Target};
pub use routes::{DEFAULT_ROUTE, Route};
pub use settings::{Builtin, Device, ModelSettings};
