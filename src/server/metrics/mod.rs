//! What the daemon tells Prometheus, besides its members' own meters. docs/metrics.md lists it all.

mod content;
mod models;
mod rising;

pub use content::ContentMetrics;
pub use models::ModelMetrics;
pub use rising::RisingMetrics;
