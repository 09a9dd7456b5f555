//! Gives each aspect a category from the user's lists of terms. docs/taxonomy.md has the rules.

pub mod grammar;
mod lists;
mod settings;

pub use lists::{NO_CATEGORY, Taxonomy};
pub use settings::{Categories, TaxonomySettings};
