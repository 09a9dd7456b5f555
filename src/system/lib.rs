//! What every member needs of the operating system, and the parts that all settings are made of.

pub mod files;
mod health;
pub mod metrics;
pub mod python;
mod schedule;
mod secret;
pub mod settings;
mod shutdown;
pub mod threads;
pub mod web;

pub use health::Health;
pub use schedule::Schedule;
pub use secret::Secret;
pub use settings::{CacheDir, UsageError};
pub use shutdown::Shutdown;

/// In hexadecimal, and from the operating system, since two replicas could share a clock and a host name.
pub fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
