//! Tests of the built command against real parts: Apache Kafka, ONNX Runtime, the bundled model
//! and PyTorch. They share one program, so that they can share one broker.

mod analyze;
mod answers;
mod api;
mod bad_records;
mod categories;
mod daemon;
mod data;
mod envelopes;
mod evaluation;
mod exports;
mod faults;
mod files;
mod generated;
mod kinds;
mod labelling;
mod monitoring;
mod oauth;
mod open_model;
mod opinions;
mod references;
mod registry;
mod released;
mod report;
mod retraining;
mod schema_registry;
mod security;
mod speed;
mod store;
mod support;
mod swaps;
mod tables;
mod telemetry;
mod text;
mod training;
