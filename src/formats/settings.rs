//! The `[input]`, `[output]` and `[schema_registry]` settings.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use aspectd_core::review::{EventShape, OffsetUnit};
use aspectd_system::Secret;
use aspectd_system::settings::{check, check_topic_name, list};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InputSettings {
    /// The topics to read
    #[serde(deserialize_with = "list")]
    pub topics: Vec<String>,
    /// How a record's value is [written](formats.md)
    pub format: InputFormat,
    /// What each record is [wrapped in](formats.md#envelopes). The fields below are then those of the review inside
    pub envelope: Option<Envelope>,
    /// Types of CloudEvents that delete a review, besides those like `review.deleted`
    #[serde(deserialize_with = "list")]
    pub deleting_types: Vec<String>,
    /// The fields that hold the text
    #[serde(deserialize_with = "list")]
    pub text_fields: Vec<String>,
    /// The fields that say what the customer liked
    #[serde(deserialize_with = "list")]
    pub liked_fields: Vec<String>,
    /// The fields that say what the customer disliked
    #[serde(deserialize_with = "list")]
    pub disliked_fields: Vec<String>,
    /// Whether a record with no field for the text is an empty review, as one with `null` is
    pub text_optional: bool,
    /// The field that holds the review's id
    pub id_field: String,
    /// The field that holds its language
    pub lang_field: String,
    /// The field that holds its time
    pub timestamp_field: String,
    /// How to read a date such as 03/01/2026
    pub date_order: Option<DateOrder>,
    /// The field that holds its stars, which become `meta.rating`
    pub rating_field: Option<String>,
    /// Further fields to copy into `meta`
    #[serde(deserialize_with = "list")]
    pub meta_fields: Vec<String>,
    /// The longest review, in code points
    pub max_chars: usize,
    /// The deepest nesting of a record
    pub max_depth: usize,
    /// How many of the latest records `max_failure_share` looks at
    pub failure_window: NonZeroUsize,
    /// The daemon stops when more than this share of them fail
    pub max_failure_share: f64,
}

impl Default for InputSettings {
    fn default() -> Self {
        Self {
            topics: vec!["reviews".to_owned()],
            format: InputFormat::Json,
            envelope: None,
            deleting_types: Vec::new(),
            text_fields: vec!["text".to_owned()],
            liked_fields: Vec::new(),
            disliked_fields: Vec::new(),
            text_optional: false,
            id_field: "id".to_owned(),
            lang_field: "lang".to_owned(),
            timestamp_field: "timestamp".to_owned(),
            date_order: None,
            rating_field: None,
            meta_fields: Vec::new(),
            max_chars: 100_000,
            max_depth: 32,
            failure_window: const { NonZeroUsize::new(200).unwrap() },
            max_failure_share: 0.95,
        }
    }
}

impl InputSettings {
    /// The fields whose texts are joined, in that order.
    pub fn all_text_fields(&self) -> impl Iterator<Item = &String> {
        self.text_fields.iter().chain(&self.liked_fields).chain(&self.disliked_fields)
    }

    pub fn validate(&self, registry: &SchemaRegistrySettings) -> Result<(), String> {
        self.topics.iter().try_for_each(|topic| check_topic_name(topic))?;
        let is_framed = matches!(self.format, InputFormat::Avro | InputFormat::JsonSchema | InputFormat::Protobuf);
        check([
            (self.topics.is_empty(), "input.topics is empty"),
            (self.text_fields.is_empty(), "input.text_fields is empty"),
            (!(1..=100).contains(&self.max_depth), "input.max_depth must be from 1 to 100"),
            (!(1..=10_000_000).contains(&self.max_chars), "input.max_chars must be from 1 to 10000000"),
            (!(0.0..=1.0).contains(&self.max_failure_share), "input.max_failure_share must be from 0 to 1"),
            (self.envelope.is_some() && self.format == InputFormat::Text, "plain text has no input.envelope"),
            (is_framed && registry.url.is_none(), NEEDS_REGISTRY),
        ])
    }
}

const NEEDS_REGISTRY: &str = "the formats avro, json-schema and protobuf need schema_registry.url";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum InputFormat {
    Json,
    Text,
    // Each of the last three reads all three, since a framed record names its own schema.
    Avro,
    JsonSchema,
    Protobuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Envelope {
    Connect,
    Debezium,
    Cloudevents,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OutputSettings {
    /// Where events go
    pub topic: String,
    /// Where bad records go
    pub dead_letter_topic: String,
    /// What offsets count. Rust and Go count `utf8`; Java and JavaScript count `utf16`
    pub offset_unit: OffsetUnit,
    /// How events are [written](formats.md)
    pub format: OutputFormat,
    /// What there is one event for
    pub events: EventKind,
    /// Whether one event for each aspect is also one for each implicit opinion
    pub implicit_events: bool,
    /// Puts each aspect's sentence into its event. Events otherwise hold only terms
    pub quotes: bool,
    /// Headers to copy besides `traceparent` and `tracestate`; `*` is all
    #[serde(deserialize_with = "list")]
    pub forward_headers: Vec<String>,
    /// The output topics' size limit, in place of asking the broker, for an account that may not
    pub max_message_bytes: Option<usize>,
}

impl Default for OutputSettings {
    fn default() -> Self {
        Self {
            topic: "review-aspects".to_owned(),
            dead_letter_topic: "review-aspects-dlq".to_owned(),
            offset_unit: OffsetUnit::Codepoint,
            format: OutputFormat::Json,
            events: EventKind::Review,
            implicit_events: false,
            quotes: false,
            forward_headers: Vec::new(),
            max_message_bytes: None,
        }
    }
}

impl OutputSettings {
    pub fn shape(&self) -> EventShape {
        EventShape { offset_unit: self.offset_unit, quotes: self.quotes }
    }

    pub fn validate(&self, input: &InputSettings, registry: &SchemaRegistrySettings) -> Result<(), String> {
        [&self.topic, &self.dead_letter_topic].into_iter().try_for_each(|topic| check_topic_name(topic))?;
        check([
            (
                input.topics.contains(&self.topic),
                "output.topic is among input.topics, so events would be read as reviews",
            ),
            (
                input.topics.contains(&self.dead_letter_topic),
                "output.dead_letter_topic is among input.topics; use `aspectd replay`",
            ),
            (self.topic == self.dead_letter_topic, "output.topic and output.dead_letter_topic must differ"),
            (self.format != OutputFormat::Json && registry.url.is_none(), NEEDS_REGISTRY),
        ])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OutputFormat {
    Json,
    Avro,
    JsonSchema,
    Protobuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum EventKind {
    Review,
    Aspect,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SchemaRegistrySettings {
    /// A Confluent-compatible schema registry
    // A URL can hold a password.
    pub url: Option<Secret>,
    /// The user of its basic authentication
    pub username: Option<String>,
    /// That user's password
    pub password: Option<Secret>,
    /// A file that holds the password
    pub password_file: Option<PathBuf>,
}
