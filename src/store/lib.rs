//! Events in, answers out: what the live page shows, and the report.

pub mod insights;
pub mod report;
mod version;

/// What the page and the report share.
pub const STYLE: &str = include_str!("style.css");
