//! The events' JSON Schemas and Avro schemas, made from their types. `schemas/` holds copies.

use std::collections::HashSet;

use aspectd_core::review::{AspectEvent, ReviewEvent};
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::settings::EventKind;

pub fn json_schema(kind: EventKind) -> Value {
    let generator = SchemaSettings::draft07().for_serialize().into_generator();
    match kind {
        EventKind::Review => generator.into_root_schema_for::<ReviewEvent>().into(),
        EventKind::Aspect => generator.into_root_schema_for::<AspectEvent>().into(),
    }
}

/// Of its Avro record, and of its Protobuf message.
pub(crate) fn name(kind: EventKind) -> &'static str {
    if kind == EventKind::Review { "ReviewEvent" } else { "AspectEvent" }
}

pub fn avro_schema(kind: EventKind) -> Value {
    let root = json_schema(kind);
    let mut record = Translator { root: &root, defined: HashSet::new() }.record(name(kind), &root);
    record["namespace"] = "aspectd".into();
    record
}

struct Translator<'a> {
    root: &'a Value,
    /// Avro defines a record once, and names it from then on.
    defined: HashSet<&'a str>,
}

impl<'a> Translator<'a> {
    fn record(&mut self, name: &str, object: &'a Value) -> Value {
        let is_required =
            |field: &str| object["required"].as_array().is_some_and(|all| all.iter().any(|one| one == field));
        let field = |(field, schema): (&String, &'a Value)| {
            let (inner, is_nullable) = without_null(schema);
            let kind = self.kind(inner);
            match schema.get("default") {
                Some(default) if !is_nullable => json!({"name": field, "type": kind, "default": default}),
                _ if is_nullable || !is_required(field) => {
                    json!({"name": field, "type": ["null", kind], "default": null})
                }
                _ if schema["type"] == "object" => json!({"name": field, "type": kind, "doc": "A JSON object."}),
                _ => json!({"name": field, "type": kind}),
            }
        };
        let fields: Vec<_> = object["properties"].as_object().into_iter().flatten().map(field).collect();
        json!({"type": "record", "name": name, "fields": fields})
    }

    fn kind(&mut self, schema: &'a Value) -> Value {
        let reference = schema.get("$ref").or(schema.pointer("/allOf/0/$ref")).and_then(Value::as_str);
        if let Some((_, name)) = reference.and_then(|reference| reference.rsplit_once('/')) {
            let definition = &self.root["definitions"][name];
            return match definition.get("properties") {
                None => self.kind(definition),
                Some(_) if self.defined.insert(name) => self.record(name, definition),
                Some(_) => name.into(),
            };
        }
        match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
            Some("array") => json!({"type": "array", "items": self.kind(&schema["items"])}),
            Some("integer") if schema["format"] == "int64" => "long".into(),
            Some("integer") => "int".into(),
            Some("number") => "double".into(),
            Some("boolean") => "boolean".into(),
            // An enum can then gain a value, and Avro has no type for any JSON at all.
            _ => "string".into(),
        }
    }
}

/// The schema of what is there when it is not null, and whether it may be null.
fn without_null(schema: &Value) -> (&Value, bool) {
    schema.pointer("/anyOf/0").map_or((schema, schema["type"].is_array()), |inner| (inner, true))
}
