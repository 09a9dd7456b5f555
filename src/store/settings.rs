//! The `[store]` settings.

use std::num::NonZeroU32;

use aspectd_system::Secret;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StoreSettings {
    /// The [store](store.md): a SQLite file's path, or `postgres://…`. Unset, `collect` and `report` use `aspectd.db`
    pub url: Option<Secret>,
    /// Reviews older than this are deleted from it. Unset, all are kept
    pub retention_days: Option<NonZeroU32>,
}

impl StoreSettings {
    pub fn url(&self) -> &str {
        self.url.as_ref().map_or("aspectd.db", Secret::expose)
    }
}
