//! The study that trains and tests each kind of model on each set.

mod protocol;
mod results;
mod run;
mod study;
mod tables;

pub use run::Run;
pub use study::Study;
pub use tables::print;
