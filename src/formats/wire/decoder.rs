//! Reads reviews from the values of Kafka records, and ids from their keys.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::avro::AvroSchema;
use crate::bad_record::{BadRecord, Code, utf8};
use crate::envelope::Attributes;
use crate::mapping::{Change, Mapping};
use crate::protobuf::ProtobufSchema;
use crate::schema_registry::{RegistryError, SchemaId, SchemaRegistry};
use crate::settings::{Envelope, InputFormat};
use crate::{envelope, exports, json};

const NEEDS_REGISTRY: &str = "the record seems framed for a schema registry; set schema_registry.url";
const MAX_CACHED_SCHEMAS: usize = 1000;
/// A registry's replica can lag behind a producer, so an unknown id is asked for again.
const UNKNOWN_SCHEMA_MEMORY: Duration = Duration::from_secs(5);

/// A record's key or value.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub topic: &'a str,
    pub bytes: &'a [u8],
    pub is_key: bool,
    pub headers: &'a [(String, Option<Vec<u8>>)],
}

impl Field<'_> {
    fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.iter().rfind(|(found, _)| found == name)?.1.as_deref()
    }

    /// A producer may name the schema in a header, in place of a prefix.
    fn schema_header(&self) -> Option<(SchemaId, &[u8])> {
        SchemaId::split(self.header(if self.is_key { "__key_schema_id" } else { "__value_schema_id" })?)
    }

    fn framing(&self) -> Option<(SchemaId, &[u8])> {
        let in_header = self.schema_header().map(|(id, _)| (id, self.bytes));
        in_header.or_else(|| SchemaId::split(self.bytes).filter(|(id, _)| matches!(id, SchemaId::Number(_))))
    }

    /// In CloudEvents' binary mode the value is the data itself.
    fn cloud_event(&self) -> Option<Attributes> {
        let text = |name| Some(String::from_utf8_lossy(self.header(name)?).into_owned());
        self.header("ce_specversion")?;
        Some(Attributes { kind: text("ce_type"), time: text("ce_time"), content_type: text("content-type") })
    }
}

enum WriterSchema {
    Avro(Box<AvroSchema>),
    Protobuf(ProtobufSchema),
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
    pub fn decode(&mut self, value: Field) -> Result<Result<Change, BadRecord>, RegistryError> {
        let (format, is_framed) = (self.mapping.0.format, value.framing().is_some());
        let attributes = value.cloud_event();
        if let Some(attributes) = attributes.as_ref().filter(|attributes| attributes.deletes(&self.mapping.0)) {
            let last = self.parsed(value)?.ok().map(|(_, json)| json);
            return Ok(self.mapping.content(envelope::Content::Deleted(last), attributes));
        }
        let attributes = attributes.filter(|_| self.mapping.0.envelope == Some(Envelope::Cloudevents));
        if format == InputFormat::Text {
            return Ok(self.mapping.plain_text(value.bytes).map(Change::Review));
        }
        if format != InputFormat::Json && !is_framed {
            return Ok(Err(
                Code::InvalidFraming.because("the record does not start with a zero byte and a schema's id")
            ));
        }
        Ok(match attributes {
            Some(attributes) => {
                let data =
                    if is_framed { self.parsed(value)?.map(|(_, json)| json.into()) } else { Ok(value.bytes.to_vec()) };
                data.and_then(|data| self.mapping.content(attributes.content(&data)?, &attributes))
            }
            None => self.parsed(value)?.and_then(|(record, json)| self.mapping.change(&record, &json)),
        })
    }

    /// The value as it is, with no field picked out. Its errors are those of `decode`.
    pub fn fields(&mut self, value: Field) -> Result<Result<Value, BadRecord>, RegistryError> {
        Ok(self.parsed(value)?.map(|(record, _)| record))
    }

    /// Which fields of this value the settings take, and which they would pass over that a file's reader takes.
    pub fn describe(&mut self, value: Field) -> Result<[String; 2], RegistryError> {
        let Ok((mut record, json)) = self.parsed(value)? else {
            return Ok(["all of each as its text".to_owned(), String::new()]);
        };
        let settings = &self.mapping.0;
        if let Ok(Some(envelope::Content::Json(inner))) = envelope::open(&record, &json, settings) {
            record = json::parse(&inner).map_or(record, |(inner, _)| inner);
        }
        let has = |path: &str| json::lookup(&record, path).is_some();
        let taken = exports::describe(settings, has);
        let likely = exports::recognise(settings, true, &exports::paths(&record));
        let unused = |likely| exports::describe(&likely, |path| has(path) && !taken.contains(&format!("{path:?}")));
        let unused = likely.map(unused).unwrap_or_default();
        Ok([taken, unused])
    }

    /// The record, and its JSON.
    fn parsed(&mut self, field: Field) -> Result<Result<(Value, String), BadRecord>, RegistryError> {
        let json = |bytes| json::parse(&utf8(bytes)?);
        let with_json = |record: Value| {
            let json = record.to_string();
            (record, json)
        };
        let subject = || format!("{}-{}", field.topic, if field.is_key { "key" } else { "value" });
        let indexes = field.schema_header().map(|(_, indexes)| indexes);
        Ok(match (field.framing(), &mut self.schemas) {
            (Some((id, payload)), Some(schemas)) => match schemas.get(subject(), id)? {
                WriterSchema::Avro(schema) => schema.decode(payload).map(with_json),
                WriterSchema::Protobuf(schema) => schema.decode(indexes, payload).map(with_json),
                WriterSchema::Json => json(payload),
                WriterSchema::Unusable(reason, _) => Err(reason.clone()),
            },
            (Some(_), None) if indexes.is_none() => Err(Code::InvalidFraming.because(NEEDS_REGISTRY)),
            _ => json(field.bytes),
        })
    }

    /// The key as a review's id: what its schema makes of it, else its text, else its bytes in hexadecimal.
    pub fn id(&mut self, key: Field) -> Result<String, RegistryError> {
        // A 64-bit number starts with zeros too, and two of them must never become one id.
        let is_framed =
            key.schema_header().is_some() || (key.framing().is_some() && key.bytes.len() != size_of::<i64>());
        let decoded = match is_framed && self.schemas.is_some() {
            true => self.fields(key)?.ok(),
            false => {
                let wrapped = self.mapping.0.envelope.and_then(|_| serde_json::from_slice::<Value>(key.bytes).ok());
                wrapped.and_then(|key| key.get("schema").and(key.get("payload")).cloned())
            }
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
        let kind = registered.schema_type.as_deref().unwrap_or("AVRO");
        if kind == "JSON" {
            return Ok(WriterSchema::Json);
        }
        let dependencies = match self.registry.dependencies(&registered) {
            Err(RegistryError::NotFound) => return Ok(unusable("refers to a schema that is not in the registry")),
            other => other?,
        };
        let parsed = match kind {
            "AVRO" => {
                let dependencies = Vec::from_iter(dependencies.into_iter().map(|(_, schema)| schema));
                AvroSchema::for_reading(&registered.schema, &dependencies).map(|it| WriterSchema::Avro(Box::new(it)))
            }
            "PROTOBUF" => ProtobufSchema::parse(&registered.schema, dependencies).map(WriterSchema::Protobuf),
            _ => return Ok(unusable(&format!("is {kind}, and only Avro, JSON and Protobuf are read"))),
        };
        Ok(parsed.unwrap_or_else(|error| unusable(&format!("is not valid {kind}: {error}"))))
    }
}
