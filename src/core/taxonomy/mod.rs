//! Gives each aspect a category, from the user's lists of terms or by meaning. docs/taxonomy.md has the rules.

mod categories;
mod examples;
mod lists;
mod settings;

pub use categories::Taxonomy;
pub use lists::NO_CATEGORY;
pub use settings::{Categories, Preset, TaxonomySettings, Terms};
