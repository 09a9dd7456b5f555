//! Writes rows as CSV, as an Excel workbook or as Parquet. Text stays text in each.

mod opinions;
mod parquet;
mod spool;
mod writers;

pub use opinions::rows_of_opinions;
pub use writers::{Table, TableFormat, without_guard};
