//! The `[taxonomy]` settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

pub type Categories = BTreeMap<String, Terms>;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TaxonomySettings {
    /// A settings file that holds the categories
    pub file: Option<PathBuf>,
    /// Each [category](taxonomy.md) and its terms
    pub categories: Categories,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of terms, or a table of such lists by language")]
pub enum Terms {
    InAnyLanguage(Vec<String>),
    ByLanguage(BTreeMap<String, Vec<String>>),
}
