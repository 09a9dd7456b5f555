//! Retraining. docs/retraining.md describes it for users.

mod corrections;
mod cycle;
mod gate;
mod inputs;
mod plan;
mod recent;
mod shadow;
mod trial;
mod uncertain;

pub use cycle::Cycle;
pub use plan::Plans;
pub use uncertain::Picking;
