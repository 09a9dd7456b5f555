//! A value that must not reach a log.

use std::path::Path;

use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::settings::UsageError;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Secret(#[schemars(with = "String")] SecretString);

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into().into())
    }

    /// Drops the line end that editors and `echo` leave.
    pub fn from_file(file: &Path) -> Result<Self, UsageError> {
        let content = std::fs::read(file)
            .map_err(|error| UsageError(format!("cannot read the secret in {}: {error}", file.display())))?;
        Ok(Self::new(encoding_rs::UTF_8.decode(&content).0.trim_end_matches(['\r', '\n'])))
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}
