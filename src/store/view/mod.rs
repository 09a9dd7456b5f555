//! The answers as people read them: the live page's parts, the report, and a spreadsheet.
//! The page and the report share their markup, and only the page has links.

mod chart;
mod filters;
mod overview;
mod pages;
mod reviews;
mod sheet;
mod tables;
mod topics;
mod words;

pub use pages::{STYLE, page_of_answers, page_of_reviews, report};
pub use sheet::sheet;
