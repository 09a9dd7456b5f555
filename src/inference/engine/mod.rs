//! Batches reviews onto a pool of workers, whatever the kind of model.

mod backlog;
mod batcher;
mod exclusive;
mod intake;
mod meters;
mod pool;
mod queue;
mod repeats;
mod router;
mod task;
mod worker;

pub use backlog::Lane;
pub use intake::Intake;
pub use meters::Meters;
pub use pool::Engine;
pub use router::{Engines, Router};
pub use task::EngineError;
