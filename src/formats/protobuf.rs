//! Protobuf bytes to and from JSON values, by schemas that are compiled as they are met.

use std::collections::HashMap;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost::Message;
use prost::encoding::decode_varint;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{
    DeserializeOptions, DynamicMessage, FileDescriptor, Kind, MessageDescriptor, ReflectMessage, SerializeOptions,
};
use protox::file::{File, FileResolver, GoogleFileResolver};
use serde_json::Value;

use crate::bad_record::{BadRecord, Code};

/// Written by hand, since a field's number must never change.
pub const EVENTS: &str = include_str!("events-1.proto");
const ROOT: &str = "registered schema.proto";

/// Confluent's registry knows these by itself, so a schema imports them with no reference.
const BUILT_IN: [(&str, &str); 5] = [
    (
        "confluent/meta.proto",
        r#"package confluent; import "google/protobuf/descriptor.proto";
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }"#,
    ),
    (
        "confluent/type/decimal.proto",
        "package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    ("google/type/date.proto", "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"),
    (
        "google/type/money.proto",
        "package google.type; message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    (
        "google/type/timeofday.proto",
        "package google.type; message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
];

pub struct ProtobufSchema(FileDescriptor);

/// By the names that they are imported under.
struct Sources(HashMap<String, String>);

impl FileResolver for Sources {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let Some(source) = self.0.get(name) else { return GoogleFileResolver::new().open_file(name) };
        // Some clients register a compiled file, and some registries give it back so.
        match BASE64_STANDARD.decode(source).ok().and_then(|bytes| FileDescriptorProto::decode(&*bytes).ok()) {
            Some(file) => {
                Ok(File::from_file_descriptor_proto(FileDescriptorProto { name: Some(name.to_owned()), ..file }))
            }
            None => File::from_source(name, source),
        }
    }
}

impl ProtobufSchema {
    pub fn parse(schema: &str, dependencies: Vec<(String, String)>) -> Result<Self> {
        let built_in = BUILT_IN.map(|(name, source)| (name.to_owned(), format!("syntax = \"proto3\"; {source}")));
        let sources = built_in.into_iter().chain(dependencies).chain([(ROOT.to_owned(), schema.to_owned())]);
        let mut compiler = protox::Compiler::with_file_resolver(Sources(sources.collect()));
        let pool = compiler.open_file(ROOT)?.descriptor_pool();
        Ok(Self(pool.get_file_by_name(ROOT).context("it is empty")?))
    }

    /// `indexes` say which of the schema's messages this is. Without them, the bytes start with them.
    pub fn decode(&self, indexes: Option<&[u8]>, mut bytes: &[u8]) -> Result<Value, BadRecord> {
        let invalid =
            || Code::InvalidProtobuf.because("the bytes do not fit their Protobuf schema, or nest too deeply");
        let kind = match indexes {
            Some(mut indexes) => self.message(&mut indexes),
            None => self.message(&mut bytes),
        };
        let message = DynamicMessage::decode(kind.ok_or_else(invalid)?, bytes).map_err(|_| invalid())?;
        let options = SerializeOptions::new().use_proto_field_name(true).stringify_64_bit_integers(false);
        let mut record =
            message.serialize_with_options(serde_json::value::Serializer, &options).map_err(|_| invalid())?;
        add_unset(&mut record, &message.descriptor());
        Ok(record)
    }

    /// A count, then each index down to the message, as zigzag numbers. No index means the first message.
    fn message(&self, bytes: &mut &[u8]) -> Option<MessageDescriptor> {
        let mut number = || usize::try_from(decode_varint(bytes).ok()? / 2).ok();
        let count = number()?;
        let outer = self.0.messages().nth(if count == 0 { 0 } else { number()? })?;
        (1..count).try_fold(outer, |message, _| message.child_messages().nth(number()?))
    }

    /// Writes the index of the message, which is one of the first 64 of its schema, and then the message.
    pub fn encode(&self, name: &str, value: Value, out: &mut Vec<u8>) -> Result<()> {
        let found = (0..64).zip(self.0.messages()).find(|(_, message)| message.name() == name);
        let (index, kind) = found.with_context(|| format!("the schema has no {name}"))?;
        out.extend(if index == 0 { vec![0] } else { vec![2, 2 * index] });
        // An earlier release's schema lacks the newer fields.
        let options = DeserializeOptions::new().deny_unknown_fields(false);
        Ok(DynamicMessage::deserialize_with_options(kind, value, &options)?.encode(out)?)
    }
}

/// An empty text is not sent, and must not look like a wrong field's name. A number that is not sent
/// stays absent, or every review without an id would have the id 0.
fn add_unset(record: &mut Value, kind: &MessageDescriptor) {
    let Some(fields) = record.as_object_mut() else { return };
    for field in kind.fields().filter(|field| !field.is_list() && !field.is_map()) {
        match (fields.get_mut(field.name()), field.kind()) {
            (Some(inner), Kind::Message(kind)) => add_unset(inner, &kind),
            (None, Kind::String | Kind::Message(_)) => drop(fields.insert(field.name().to_owned(), Value::Null)),
            (None, Kind::Bool) if !field.supports_presence() => {
                drop(fields.insert(field.name().to_owned(), false.into()))
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::schemas::avro_schema;
    use crate::settings::EventKind;

    #[test]
    fn the_messages_have_every_field_of_the_events() {
        fn compare(schema: &Value, messages: &FileDescriptor) -> usize {
            let inner = schema
                .as_array()
                .into_iter()
                .flatten()
                .chain(schema.as_object().into_iter().flat_map(|it| it.values()));
            let Some(fields) = schema["fields"].as_array() else { return inner.map(|it| compare(it, messages)).sum() };
            let message = messages.messages().find(|message| message.name() == schema["name"]).unwrap();
            assert!(fields.iter().all(|field| message.get_field_by_name(field["name"].as_str().unwrap()).is_some()));
            1 + compare(&schema["fields"], messages)
        }
        let messages = ProtobufSchema::parse(EVENTS, Vec::new()).unwrap().0;
        assert_eq!([EventKind::Review, EventKind::Aspect].map(|kind| compare(&avro_schema(kind), &messages)), [5, 4]);
    }

    #[test]
    fn a_nested_message_is_found_by_its_indexes_and_may_import_what_the_registry_builds_in() {
        let source = r#"syntax = "proto3"; import "confluent/meta.proto"; import "confluent/type/decimal.proto";
            message Other {} message Outer { message Review {
              string review_text = 1 [(confluent.field_meta) = { tags: "PII" }]; confluent.type.Decimal price = 2; int64 id = 3; } }"#;
        let schema = ProtobufSchema::parse(source, Vec::new()).unwrap();
        assert_eq!(
            schema.decode(None, b"\x04\x02\x00\x0a\x02ok").unwrap(),
            json!({"review_text": "ok", "price": null})
        );
        assert_eq!(schema.decode(Some(b"\x04\x02\x00"), b"").unwrap(), json!({"review_text": null, "price": null}));
        assert_eq!(schema.decode(None, b"\x02\x08").unwrap_err().code, Code::InvalidProtobuf);
    }
}
