//! The `[taxonomy]` settings, and the presets.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Categories = BTreeMap<String, Terms>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TaxonomySettings {
    /// Built-in [categories](taxonomy.md)
    pub preset: Option<Preset>,
    /// A settings file that holds the categories
    pub file: Option<PathBuf>,
    /// Each category and its terms
    pub categories: Categories,
    /// Whether a term that no list has gets the category nearest in meaning
    pub by_meaning: bool,
    /// Terms, categories and complaints that the [answers](answers.md) leave out
    pub ignore: Vec<String>,
}

impl Default for TaxonomySettings {
    fn default() -> Self {
        Self { preset: None, file: None, categories: Categories::new(), by_meaning: true, ignore: Vec::new() }
    }
}

impl TaxonomySettings {
    /// How many of the three ways to name categories are in use.
    pub fn sources(&self) -> usize {
        usize::from(self.preset.is_some()) + usize::from(self.file.is_some()) + usize::from(!self.categories.is_empty())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of terms, or a table of such lists by language")]
pub enum Terms {
    InAnyLanguage(Vec<String>),
    ByLanguage(BTreeMap<String, Vec<String>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    Restaurant,
    Hotel,
    Shop,
    App,
}

impl Preset {
    pub fn categories(self) -> Result<Categories, String> {
        #[derive(Deserialize)]
        struct File {
            taxonomy: TaxonomySettings,
        }
        let toml = match self {
            Self::Restaurant => include_str!("presets/restaurant.toml"),
            Self::Hotel => include_str!("presets/hotel.toml"),
            Self::Shop => include_str!("presets/shop.toml"),
            Self::App => include_str!("presets/app.toml"),
        };
        toml::from_str::<File>(toml).map(|file| file.taxonomy.categories).map_err(|error| error.to_string())
    }
}
