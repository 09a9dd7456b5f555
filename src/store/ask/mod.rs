//! The one set of questions that the page, the API, the report and the metrics ask of a store.

mod answers;
mod calendar;
mod census;
mod figures;
mod insights;
mod listing;
mod places;
mod question;
mod scan;
mod statistics;
mod tallies;
mod topics;
mod trend;

pub use figures::{Answers, Bar, Field, Group, Place, Shift, Tallied, Topic, Trend};
pub use insights::Insights;
pub use listing::{Listed, ListedMention, Listing, PAGE};
pub use question::Question;
