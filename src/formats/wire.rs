//! The values of Kafka records: reviews read from them, and events written to them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use aspectd_core::review::{Review, ReviewEvent};
use serde::Serialize;
use serde_json::Value;

use crate::avro::AvroSchema;
use crate::bad_record::{BadRecord, Code};
use crate::mapping::Mapping;
use crate::schema_registry::{RegistryError, SchemaRegistry};
use crate::schemas;
use crate::settings::{EventKind, InputFormat, OutputFormat, OutputSettings};

/// The Confluent framing is this byte, a schema's id as four bytes big-endian, then the payload.
const MAGIC: u8 = 0;
const MAX_CACHED_SCHEMAS: usize = 1000;
/// A registry's replica can lag behind a producer, so an unknown id is asked for again.
const UNKNOWN_SCHEMA_MEMORY: Duration = Duration::from_secs(5);

enum WriterSchema {
    Avro(Box<AvroSchema>),
    Json,
    Unusable(BadRecord, Instant),
}

pub struct Decoder {
    mapping: Mapping,
    registry: Option<SchemaRegistry>,
    schemas: HashMap<u32, WriterSchema>,
}

impl Decoder {
    pub fn new(mapping: Mapping, registry: Option<SchemaRegistry>) -> Self {
        Self { mapping, registry, schemas: HashMap::new() }
    }

    /// The outer error is the registry's, and says nothing about the record: try again.
    pub fn decode(&mut self, value: &[u8]) -> Result<Result<Review, BadRecord>, RegistryError> {
        let unframed = |message| Ok(Err(Code::InvalidFraming.because(message)));
        let (id, payload, registry) = match (self.mapping.0.format, value, &self.registry) {
            (InputFormat::Text, ..) => return Ok(self.mapping.plain_text(value)),
            (_, [MAGIC, a, b, c, d, payload @ ..], Some(registry)) => {
                (u32::from_be_bytes([*a, *b, *c, *d]), payload, registry)
            }
            (_, [MAGIC, _, _, _, _, _, ..], None) => {
                return unframed("the record seems framed for a schema registry; set schema_registry.url");
            }
            (InputFormat::Json, ..) => return Ok(self.mapping.json(value)),
            _ => return unframed("the record does not start with a zero byte and a schema's id"),
        };
        let is_fresh = |schema: &WriterSchema| !matches!(schema, WriterSchema::Unusable(_, asked) if asked.elapsed() > UNKNOWN_SCHEMA_MEMORY);
        if !self.schemas.get(&id).is_some_and(is_fresh) {
            if self.schemas.len() >= MAX_CACHED_SCHEMAS {
                self.schemas.clear();
            }
            self.schemas.insert(id, fetch(registry, id)?);
        }
        Ok(match &self.schemas[&id] {
            WriterSchema::Avro(schema) => schema.decode(payload).and_then(|record| self.mapping.value(&record)),
            WriterSchema::Json => self.mapping.json(payload),
            WriterSchema::Unusable(reason, _) => Err(reason.clone()),
        })
    }
}

fn fetch(registry: &SchemaRegistry, id: u32) -> Result<WriterSchema, RegistryError> {
    let unusable = |reason: &str| {
        WriterSchema::Unusable(Code::UnknownSchema.because(format!("schema {id} {reason}")), Instant::now())
    };
    let registered = match i32::try_from(id).map_or(Err(RegistryError::NotFound), |_| registry.schema(id)) {
        Err(RegistryError::NotFound) => return Ok(unusable("is not in the registry")),
        other => other?,
    };
    Ok(match registered.schema_type.as_deref() {
        None | Some("AVRO") => match registry.dependencies(&registered) {
            Err(RegistryError::NotFound) => unusable("refers to a schema that is not in the registry"),
            dependencies => match AvroSchema::parse(&registered.schema, &dependencies?) {
                Ok(schema) => WriterSchema::Avro(Box::new(schema)),
                Err(error) => unusable(&format!("is not valid Avro: {error}")),
            },
        },
        Some("JSON") => WriterSchema::Json,
        Some(other) => unusable(&format!("is {other}, and only Avro and JSON are read")),
    })
}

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
            frame: [MAGIC].into_iter().chain(id.to_be_bytes()).collect(),
            avro: (output.format == OutputFormat::Avro).then(|| AvroSchema::parse(&schema, &[])).transpose()?,
            ..Self::json(output)
        })
    }

    /// One value for the review, or one for each of its aspects.
    pub fn encode<'a>(&'a self, event: &'a ReviewEvent) -> Box<dyn Iterator<Item = Result<Vec<u8>>> + 'a> {
        match self.events {
            EventKind::Review => Box::new(std::iter::once(self.encode_one(event))),
            EventKind::Aspect => Box::new(event.aspect_events(self.with_implicit).map(|event| self.encode_one(&event))),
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
