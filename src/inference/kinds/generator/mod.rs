//! T5 and mT5 models, which write their terms.

mod constrained;
mod free;
mod greedy;
mod lexicon;
mod sessions;
mod wording;

pub(super) use greedy::Generator;
pub use wording::Wording;
