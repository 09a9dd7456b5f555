//! All that changes a store.

mod changes;
mod corrections;
mod rows;
mod upkeep;
mod versions;
mod writer;

pub use changes::{Change, Loaded, Positioned};
pub use corrections::{Corrected, Label, NoSuchMention, Request};
pub(crate) use rows::by_id;
pub use upkeep::Retention;
