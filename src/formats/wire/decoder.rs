//! Reads reviews from the values of Kafka records, and ids from their keys.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use aspectd_core::review::Review;
use serde_json::Value;

use crate::avro::AvroSchema;
use crate::bad_record::{BadRecord, Code};
use crate::mapping::Mapping;
use crate::schema_registry::{RegistryError, SchemaId, SchemaRegistry};
use crate::settings::InputFormat;

const NEEDS_REGISTRY: &str = "the record seems framed for a schema registry; set schema_registry.url";
const MAX_CACHED_SCHEMAS: usize = 1000;
/// A registry's replica can lag behind a producer, so an unknown id is asked for again.
const UNKNOWN_SCHEMA_MEMORY: Duration = Duration::from_secs(5);

/// A record's key or value.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub topic: &'a str,
    pub bytes: &'a [u8],
    /// The header in which a producer may name the schema, in place of a prefix.
    pub schema_header: Option<&'a [u8]>,
}

impl Field<'_> {
    fn framing(&self) -> Option<(SchemaId, &[u8])> {
        let in_header = self.schema_header.and_then(SchemaId::split).map(|(id, _)| (id, self.bytes));
        in_header.or_else(|| SchemaId::split(self.bytes).filter(|(id, _)| matches!(id, SchemaId::Number(_))))
    }
}

enum WriterSchema {
    Avro(Box<AvroSchema>),
    Json,
    Unusable(BadRecord, Instant),
}

pub struct Decoder {
    mapping: Mapping,
    schemas: Option<Schemas>,
}

struct Schemas {
    registry: SchemaRegistry,
    by_subject: HashMap<(String, SchemaId), WriterSchema>,
}

impl Decoder {
    pub fn new(mapping: Mapping, registry: Option<SchemaRegistry>) -> Self {
        Self { mapping, schemas: registry.map(|registry| Schemas { registry, by_subject: HashMap::new() }) }
    }

    /// The outer error is the registry's, and says nothing about the record: try again.
    pub fn decode(&mut self, value: Field) -> Result<Result<Review, BadRecord>, RegistryError> {
        let unframed = |message| Err(Code::InvalidFraming.because(message));
        Ok(match (self.mapping.0.format, value.framing(), &mut self.schemas) {
            (InputFormat::Text, ..) => self.mapping.plain_text(value.bytes),
            (_, Some((id, payload)), Some(schemas)) => match schemas.get(format!("{}-value", value.topic), id)? {
                WriterSchema::Avro(schema) => schema.decode(payload).and_then(|record| self.mapping.value(&record)),
                WriterSchema::Json => self.mapping.json(payload),
                WriterSchema::Unusable(reason, _) => Err(reason.clone()),
            },
            (_, Some(_), None) if value.schema_header.is_none() => unframed(NEEDS_REGISTRY),
            (InputFormat::Json, ..) => self.mapping.json(value.bytes),
            _ => unframed("the record does not start with a zero byte and a schema's id"),
        })
    }

    /// The value as it is, with no field picked out. Its errors are those of `decode`.
    pub fn fields(&mut self, value: Field) -> Result<Result<Value, BadRecord>, RegistryError> {
        let json = |bytes| serde_json::from_slice(bytes).map_err(|_| Code::InvalidJson.because("not valid JSON"));
        Ok(match (value.framing(), &mut self.schemas) {
            (Some((id, payload)), Some(schemas)) => match schemas.get(format!("{}-value", value.topic), id)? {
                WriterSchema::Avro(schema) => schema.decode(payload),
                WriterSchema::Json => json(payload),
                WriterSchema::Unusable(reason, _) => Err(reason.clone()),
            },
            (Some(_), None) if value.schema_header.is_none() => Err(Code::InvalidFraming.because(NEEDS_REGISTRY)),
            _ => json(value.bytes),
        })
    }

    /// The key as a review's id: what its schema makes of it, else its text, else its bytes in hexadecimal.
    pub fn id(&mut self, key: Field) -> Result<String, RegistryError> {
        // A 64-bit number starts with zeros too, and two of them must never become one id.
        let framing = key.framing().filter(|_| key.schema_header.is_some() || key.bytes.len() != size_of::<i64>());
        let decoded = match (framing, &mut self.schemas) {
            (Some((id, payload)), Some(schemas)) => match schemas.get(format!("{}-key", key.topic), id)? {
                WriterSchema::Avro(schema) => schema.decode(payload).ok(),
                WriterSchema::Json => serde_json::from_slice(payload).ok(),
                WriterSchema::Unusable(..) => None,
            },
            _ => None,
        };
        Ok(match decoded {
            Some(Value::String(text)) => text,
            Some(other) => other.to_string(),
            None => str::from_utf8(key.bytes)
                .ok()
                .filter(|text| !text.contains('\0'))
                .map_or_else(|| hex::encode(key.bytes), str::to_owned),
        })
    }
}

impl Schemas {
    fn get(&mut self, subject: String, id: SchemaId) -> Result<&WriterSchema, RegistryError> {
        let is_stale = |schema: &WriterSchema| matches!(schema, WriterSchema::Unusable(_, asked) if asked.elapsed() > UNKNOWN_SCHEMA_MEMORY);
        let key = (subject, id);
        if self.by_subject.get(&key).is_none_or(is_stale) {
            if self.by_subject.len() >= MAX_CACHED_SCHEMAS {
                self.by_subject.clear();
            }
            self.by_subject.insert(key.clone(), self.fetch(&key.0, id)?);
        }
        Ok(&self.by_subject[&key])
    }

    fn fetch(&self, subject: &str, id: SchemaId) -> Result<WriterSchema, RegistryError> {
        let unusable = |reason: &str| {
            WriterSchema::Unusable(Code::UnknownSchema.because(format!("schema {id} {reason}")), Instant::now())
        };
        let found = match self.registry.schema(id, Some(subject)) {
            // A producer may name its values' subjects after their records. A key may only look framed.
            Err(RegistryError::NotFound) if subject.ends_with("-value") => self.registry.schema(id, None),
            found => found,
        };
        let registered = match found {
            Err(RegistryError::NotFound) => {
                return Ok(unusable("is not in the registry, or this account may not read it"));
            }
            other => other?,
        };
        Ok(match registered.schema_type.as_deref() {
            None | Some("AVRO") => match self.registry.dependencies(&registered) {
                Err(RegistryError::NotFound) => unusable("refers to a schema that is not in the registry"),
                dependencies => match AvroSchema::for_reading(&registered.schema, &dependencies?) {
                    Ok(schema) => WriterSchema::Avro(Box::new(schema)),
                    Err(error) => unusable(&format!("is not valid Avro: {error}")),
                },
            },
            Some("JSON") => WriterSchema::Json,
            Some(other) => unusable(&format!("is {other}, and only Avro and JSON are read")),
        })
    }
}
