//! Streams reviews from files as people save them.

mod csv;
mod detect;
mod entry;
mod fields;
mod header;
mod json;
mod lines;
mod nested;
mod parquet;
mod reader;
mod record;
mod reviews;
mod rows;
mod sample;
mod selection;
mod source;
mod workbook;

pub use detect::FileFormat;
pub use entry::{Entry, Problem};
pub use fields::Choices;
pub use reader::{Entries, FileReader, json_records};
pub use selection::Selection;
