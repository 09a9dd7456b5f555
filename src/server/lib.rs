//! Puts the members together: the daemon, and the commands that try it or stand in for it.

pub mod answering;
pub mod check;
pub mod collect;
pub mod daemon;
pub mod demo;
pub mod files;
mod follower;
mod handler;
mod http;
mod input_sample;
mod keeper;
mod metrics;
pub mod samples;
mod scheduler;
mod settings;
mod signals;

pub use http::openapi;
pub use settings::{DaemonSettings, HttpSettings, MetricsSettings};
