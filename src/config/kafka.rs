//! The `[kafka]` settings.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use config::{Value, ValueKind};
use serde::{Deserialize, Deserializer};

use super::Secret;
use super::load::list;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KafkaSettings {
    #[serde(deserialize_with = "list")]
    pub brokers: Vec<String>,
    pub group: String,
    pub delivery: Delivery,
    pub instance_id: Option<String>,
    pub properties: Properties,
    pub consumer_properties: Properties,
    pub producer_properties: Properties,
    /// Properties whose values are in files.
    pub property_files: Properties,
    pub connect_timeout_ms: u32,
    pub drain_timeout_ms: u32,
    pub transaction_interval_ms: u32,
    pub max_in_flight_records: NonZeroUsize,
    pub max_in_flight_bytes: NonZeroUsize,
}

impl Default for KafkaSettings {
    fn default() -> Self {
        Self {
            brokers: vec!["localhost:9092".to_owned()],
            group: "aspectd".to_owned(),
            delivery: Delivery::AtLeastOnce,
            instance_id: None,
            properties: Properties::default(),
            consumer_properties: Properties::default(),
            producer_properties: Properties::default(),
            property_files: Properties::default(),
            connect_timeout_ms: 30_000,
            drain_timeout_ms: 20_000,
            transaction_interval_ms: 100,
            max_in_flight_records: const { NonZeroUsize::new(2000).unwrap() },
            max_in_flight_bytes: const { NonZeroUsize::new(4 << 20).unwrap() },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Delivery {
    AtLeastOnce,
    ExactlyOnce,
}

/// librdkafka properties by their dotted names. Any of them may be a secret.
#[derive(Clone, Debug, Default)]
pub struct Properties(pub BTreeMap<String, Secret>);

impl<'de> Deserialize<'de> for Properties {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut properties = Self::default();
        properties.flatten(None, Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)?;
        Ok(properties)
    }
}

impl Properties {
    /// TOML reads `sasl.username` as nested tables, and the environment spells it `SASL_USERNAME`.
    fn flatten(&mut self, name: Option<String>, value: Value) -> Result<(), String> {
        if let ValueKind::Table(table) = value.kind {
            // Underscores sort after dots, so the environment's spelling is applied last.
            for (key, inner) in table.into_iter().collect::<BTreeMap<_, _>>() {
                self.flatten(Some(name.as_ref().map_or(key.clone(), |outer| format!("{outer}.{key}"))), inner)?;
            }
            return Ok(());
        }
        let name = name.ok_or("expected a table of librdkafka properties")?;
        let name = if name == "log_level" { name } else { name.replace('_', ".") };
        let text = value.into_string().map_err(|_| format!("{name} must be a string, a number or a boolean"))?;
        self.0.insert(name, Secret::new(text));
        Ok(())
    }
}
