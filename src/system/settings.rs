//! What the members' settings are made of. A field's doc comment is its entry in docs/settings.md.

use std::path::{Path, PathBuf};

use config::{Value, ValueKind};
use serde::{Deserialize, Deserializer};

/// A wrong call or wrong settings, as opposed to a failure. The exit status tells them apart.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

/// The folder that is installed into and that checkpoints are kept in.
#[derive(Clone, Debug, Deserialize)]
pub struct CacheDir(PathBuf);

impl Default for CacheDir {
    fn default() -> Self {
        Self(dirs::cache_dir().unwrap_or_else(|| PathBuf::from(".cache")).join("aspectd"))
    }
}

impl CacheDir {
    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.join(name)
    }
}

/// Fails with the message of the first rule that is broken.
pub fn check<const N: usize>(rules: [(bool, &str); N]) -> Result<(), String> {
    rules.into_iter().find(|(is_broken, _)| *is_broken).map_or(Ok(()), |(_, message)| Err(message.to_owned()))
}

pub fn check_topic_name(name: &str) -> Result<(), String> {
    if (1..=249).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        return Ok(());
    }
    Err(format!("{name:?} is not a topic name, which is made of letters, digits, '.', '_' and '-'"))
}

/// A list, or one string with commas, as the environment gives it.
pub fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let items = match value.kind {
        ValueKind::Array(items) => items.into_iter().map(Value::into_string).collect(),
        _ => value
            .into_string()
            .map(|text| text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()),
    };
    items.map_err(serde::de::Error::custom)
}
