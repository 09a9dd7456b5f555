//! Streams reviews from files as people save them.

mod detect;
mod json;
mod lines;
mod reader;
mod record;
mod rows;
mod sample;
mod table;

pub use detect::FileFormat;
pub use json::JsonValues;
pub use reader::{Entries, Entry, FileReader, Problem};
