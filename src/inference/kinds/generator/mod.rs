//! T5 and mT5 models, which write their opinions.

mod constrained;
mod findings;
mod free;
mod greedy;
mod lexicon;
mod placing;
mod sessions;
mod wording;

pub(super) use greedy::Generator;
pub use wording::Wording;
