//! The model registry: immutable versions, and a log whose last entry says which is live.
//! docs/registry.md gives the layout.

mod catalogue;
mod cycles;
mod operator;
mod registry;
mod store;

pub use catalogue::{Catalogue, Version};
pub use cycles::{Cycles, Outcome, SetF1};
pub use registry::{Action, Author, Entry, Registry, chosen_bundle};
pub use store::StoreError;
