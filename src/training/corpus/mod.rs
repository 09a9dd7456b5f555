//! Labelled data: getting, reading and writing it, keeping held-out sentences apart, and making more of it.

pub mod augment;
pub mod detached;
mod edit;
mod example;
pub mod fetch;
mod hold_out;
mod jsonl;
mod mabsa;
mod quads;
mod read;
mod semeval;
mod structured;
mod triplets;
mod words;
mod write;

pub use example::{Example, Matching};
pub use hold_out::{HoldOut, likeness};
pub use jsonl::parse_line;
pub use read::{find, is_labelled, read, read_all, read_complete, read_reviews};
pub use write::{LabelledFormat, save, write};
