//! Writes events as the values of Kafka records.

use anyhow::{Context, Result};
use aspectd_core::review::ReviewEvent;
use serde::Serialize;
use serde_json::Value;

use crate::avro::AvroSchema;
use crate::protobuf::{self, ProtobufSchema};
use crate::schema_registry::{RegistryError, SchemaRegistry};
use crate::schemas;
use crate::settings::{EventKind, OutputFormat, OutputSettings};

pub struct Encoder {
    events: EventKind,
    with_implicit: bool,
    frame: Vec<u8>,
    binary: Option<Binary>,
}

enum Binary {
    Avro(Box<AvroSchema>),
    Protobuf(ProtobufSchema),
}

impl Encoder {
    pub fn json(output: &OutputSettings) -> Self {
        Self { events: output.events, with_implicit: output.implicit_events, frame: Vec::new(), binary: None }
    }

    /// Registers the event's schema under `<topic>-value`, if the format is a framed one.
    pub fn new(output: &OutputSettings, registry: Option<&SchemaRegistry>) -> Result<Self> {
        let (schema, schema_type) = match output.format {
            OutputFormat::Json => return Ok(Self::json(output)),
            OutputFormat::Avro => (schemas::avro_schema(output.events).to_string(), "AVRO"),
            OutputFormat::JsonSchema => (schemas::json_schema(output.events).to_string(), "JSON"),
            OutputFormat::Protobuf => (protobuf::EVENTS.to_owned(), "PROTOBUF"),
        };
        let registry = registry.context("schema_registry.url is not set")?;
        let (id, schema) = register(registry, &format!("{}-value", output.topic), &schema, schema_type)?;
        Ok(Self {
            frame: [0].into_iter().chain(id.to_be_bytes()).collect(),
            binary: match output.format {
                OutputFormat::Avro => Some(Binary::Avro(Box::new(AvroSchema::parse(&schema, &[])?))),
                OutputFormat::Protobuf => Some(Binary::Protobuf(ProtobufSchema::parse(&schema, Vec::new())?)),
                OutputFormat::Json | OutputFormat::JsonSchema => None,
            },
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
        let Some(binary) = &self.binary else {
            serde_json::to_writer(&mut bytes, event)?;
            return Ok(bytes);
        };
        // Neither has a type for any JSON at all.
        let mut fields = serde_json::to_value(event)?;
        fields["meta"] = fields["meta"].to_string().into();
        match binary {
            Binary::Avro(schema) => schema.encode(fields, &mut bytes)?,
            Binary::Protobuf(schema) => schema.encode(schemas::name(self.events), fields, &mut bytes)?,
        }
        Ok(bytes)
    }
}

/// An upgrade must not stop the stream. Where the registry will not take this release's schema, as for
/// an account that may not write or under a strict compatibility rule, an earlier release's serves.
fn register(
    registry: &SchemaRegistry,
    subject: &str,
    schema: &str,
    kind: &str,
) -> Result<(u32, String), RegistryError> {
    let refusal = match registry.register(subject, schema, kind) {
        Err(refusal @ RegistryError::Refused(_)) => refusal,
        settled => return Ok((settled?, schema.to_owned())),
    };
    let names =
        |schema: &str| serde_json::from_str(schema).ok().map(|it: Value| [it["title"].clone(), it["name"].clone()]);
    let is_same_event = |(_, earlier): &(u32, String)| match names(schema) {
        Some(own) => names(earlier) == Some(own),
        None => earlier.contains("package aspectd;"),
    };
    let earlier = match registry.latest(subject) {
        Err(outage @ RegistryError::Unreachable(_)) => return Err(outage),
        latest => latest.ok().filter(is_same_event),
    };
    let Some(earlier) = earlier else { return Err(refusal) };
    tracing::warn!(
        subject,
        "events keep the schema that is registered, so Avro and Protobuf ones lack any newer field: {refusal}"
    );
    Ok(earlier)
}
