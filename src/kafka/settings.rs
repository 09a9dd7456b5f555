//! The `[kafka]` settings.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use aspectd_formats::{InputSettings, OutputSettings, SchemaRegistrySettings};
use aspectd_system::Secret;
use aspectd_system::settings::{check, list};
use config::{Value, ValueKind};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

/// All that says where records come from and go to.
#[derive(Clone, Debug, Default)]
pub struct StreamSettings {
    pub kafka: KafkaSettings,
    pub input: InputSettings,
    pub output: OutputSettings,
    pub schema_registry: SchemaRegistrySettings,
    /// Whether each input topic is held to its own share of the records in flight.
    pub topics_share_room: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct KafkaSettings {
    /// Bootstrap servers
    #[serde(deserialize_with = "list")]
    pub brokers: Vec<String>,
    /// The consumer group
    pub group: String,
    /// The [guarantee](delivery.md)
    pub delivery: Delivery,
    /// Makes the replica a static member. Each replica needs its own
    pub instance_id: Option<String>,
    /// librdkafka properties for all clients
    pub properties: Properties,
    /// The same, for consumers alone
    pub consumer_properties: Properties,
    /// The same, for producers alone
    pub producer_properties: Properties,
    /// Properties whose values are read from files, for secrets
    pub property_files: Properties,
    /// Signs in to Amazon MSK in this region, with IAM
    pub msk_iam_region: Option<String>,
    /// How long the start waits for the brokers, topics and schema registry
    pub connect_timeout_ms: u32,
    /// How long a stop waits for the reviews in hand
    pub drain_timeout_ms: u32,
    /// How long a transaction stays open; at most 5000
    pub transaction_interval_ms: u32,
    /// Reading pauses when this many records are undelivered
    pub max_in_flight_records: NonZeroUsize,
    /// Or when they are this large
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
            msk_iam_region: None,
            connect_timeout_ms: 30_000,
            drain_timeout_ms: 20_000,
            transaction_interval_ms: 100,
            max_in_flight_records: const { NonZeroUsize::new(2000).unwrap() },
            max_in_flight_bytes: const { NonZeroUsize::new(4 << 20).unwrap() },
        }
    }
}

impl KafkaSettings {
    pub fn validate(&self) -> Result<(), String> {
        check([
            (self.brokers.is_empty(), "kafka.brokers is empty"),
            (self.group.is_empty(), "kafka.group is empty"),
            (self.transaction_interval_ms > 5000, "kafka.transaction_interval_ms must be at most 5000"),
        ])
    }

    pub fn drain_time(&self) -> Duration {
        Duration::from_millis(self.drain_timeout_ms.into())
    }

    /// `None` where there are no transactions.
    pub(crate) fn transaction_interval(&self) -> Option<Duration> {
        (self.delivery == Delivery::ExactlyOnce).then(|| Duration::from_millis(self.transaction_interval_ms.into()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Delivery {
    AtLeastOnce,
    ExactlyOnce,
}

/// librdkafka properties by their dotted names. Any of them may be a secret.
#[derive(Clone, Debug, Default, JsonSchema)]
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
