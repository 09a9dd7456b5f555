//! Labelled data: getting, reading and writing it, keeping held-out sentences apart, and making more of it.

pub mod augment;
pub mod bundled;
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
mod sheet;
mod structured;
mod tools;
mod triplets;
mod words;
mod write;

pub use example::{Example, Matching};
pub use hold_out::{HoldOut, likeness, lot, split};
pub use jsonl::{parse_line, write as write_line};
pub use read::{find, is_labelled, read, read_all, read_complete, read_reviews};
pub use write::{LabelledFormat, save};
