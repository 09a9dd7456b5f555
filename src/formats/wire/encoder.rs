//! Writes events as the values of Kafka records.

use anyhow::{Context, Result};
use aspectd_core::review::ReviewEvent;
use serde::Serialize;
use serde_json::Value;

use crate::avro::AvroSchema;
use crate::schema_registry::{RegistryError, SchemaRegistry};
use crate::schemas;
use crate::settings::{EventKind, OutputFormat, OutputSettings};

pub struct Encoder {
    events: EventKind,
    with_implicit: bool,
    frame: Vec<u8>,
    avro: Option<AvroSchema>,
}

impl Encoder {
    pub fn json(output: &OutputSettings) -> Self {
        Self { events: output.events, with_implicit: output.implicit_events, frame: Vec::new(), avro: None }
    }

    /// Registers the event's schema under `<topic>-value`, if the format is a framed one.
    pub fn new(output: &OutputSettings, registry: Option<&SchemaRegistry>) -> Result<Self> {
        let (schema, schema_type) = match output.format {
            OutputFormat::Json => return Ok(Self::json(output)),
            OutputFormat::Avro => (schemas::avro_schema(output.events), "AVRO"),
            OutputFormat::JsonSchema => (schemas::json_schema(output.events), "JSON"),
        };
        let registry = registry.context("schema_registry.url is not set")?;
        let (id, schema) = register(registry, &format!("{}-value", output.topic), &schema, schema_type)?;
        Ok(Self {
            frame: [0].into_iter().chain(id.to_be_bytes()).collect(),
            avro: (output.format == OutputFormat::Avro).then(|| AvroSchema::parse(&schema, &[])).transpose()?,
            ..Self::json(output)
        })
    }

    /// One value for the review, or one for each of its aspects.
    pub fn encode(&self, event: &ReviewEvent) -> impl Iterator<Item = Result<Vec<u8>>> {
        let count = match self.events {
            EventKind::Review => 1,
            EventKind::Aspect => event.aspects.len() + if self.with_implicit { event.implicit.len() } else { 0 },
        };
        (0..count).map(|index| self.encode_nth(event, index))
    }

    pub fn encode_nth(&self, event: &ReviewEvent, index: usize) -> Result<Vec<u8>> {
        match self.events {
            EventKind::Review => self.encode_one(event),
            EventKind::Aspect => self.encode_one(&event.aspect_event(index).context("there is no such aspect")?),
        }
    }

    fn encode_one(&self, event: &impl Serialize) -> Result<Vec<u8>> {
        let mut bytes = self.frame.clone();
        let Some(schema) = &self.avro else {
            serde_json::to_writer(&mut bytes, event)?;
            return Ok(bytes);
        };
        // Avro has no type for any JSON at all.
        let mut fields = serde_json::to_value(event)?;
        fields["meta"] = fields["meta"].to_string().into();
        schema.encode(fields, &mut bytes)?;
        Ok(bytes)
    }
}

/// An upgrade must not stop the stream. Where the registry will not take this release's schema, as for
/// an account that may not write or under a strict compatibility rule, an earlier release's serves.
fn register(
    registry: &SchemaRegistry,
    subject: &str,
    schema: &Value,
    kind: &str,
) -> Result<(u32, String), RegistryError> {
    let refusal = match registry.register(subject, &schema.to_string(), kind) {
        Err(refusal @ RegistryError::Refused(_)) => refusal,
        settled => return Ok((settled?, schema.to_string())),
    };
    let is_same_event = |(_, earlier): &(u32, String)| {
        let earlier: Value = serde_json::from_str(earlier).unwrap_or_default();
        ["title", "name"].iter().all(|key| earlier[key] == schema[key])
    };
    let earlier = match registry.latest(subject) {
        Err(outage @ RegistryError::Unreachable(_)) => return Err(outage),
        latest => latest.ok().filter(is_same_event),
    };
    let Some(earlier) = earlier else { return Err(refusal) };
    tracing::warn!(subject, "events keep the schema that is registered, so Avro ones lack any newer field: {refusal}");
    Ok(earlier)
}
