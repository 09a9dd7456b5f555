//! From a recipe to a bundle. Rust reads and tokenises; a Python child takes the gradient steps.

mod data;
mod finish;
mod following;
mod recipe;
mod run;
mod stages;
pub mod terms;
mod trainer;
mod tuning;
mod vocabulary;
mod windows;

pub use data::{DataSet, DataSets, gather, read_held_out};
pub use following::following;
pub use recipe::{Data, Fresh, LIVE, Recipe};
pub use run::{Folders, Training};
pub use trainer::Trainer;
