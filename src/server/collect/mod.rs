//! Keeps a store up to date from the output topic, in `collect` and beside the page of `run`.

mod collector;
mod corrections;
mod progress;
mod quotes;
mod records;

pub use collector::{Collector, keep_up};
pub use corrections::CorrectionsTopic;
pub use progress::{Progress, Status};
pub use quotes::Quotes;
pub use records::read_all;
