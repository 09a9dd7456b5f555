//! A value that must not reach a log.

use std::fmt;
use std::path::Path;

use serde::Deserialize;

use super::UsageError;

#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    /// Drops the line end that editors and `echo` leave.
    pub fn from_file(file: &Path) -> Result<Self, UsageError> {
        let content = std::fs::read_to_string(file)
            .map_err(|error| UsageError(format!("cannot read the secret in {}: {error}", file.display())))?;
        Ok(Self::new(content.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n'])))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<hidden>")
    }
}
