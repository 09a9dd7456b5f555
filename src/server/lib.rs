//! Puts the members together: the daemon, and the commands that try it or stand in for it.

pub mod check;
pub mod daemon;
pub mod demo;
pub mod files;
mod follower;
mod handler;
mod http;
mod input_sample;
mod keeper;
mod metrics;
pub mod output_topic;
pub mod samples;
mod scheduler;
mod settings;

pub use http::openapi;
pub use settings::{DaemonSettings, HttpSettings, MetricsSettings};
