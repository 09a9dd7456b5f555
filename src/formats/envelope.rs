//! Takes a review out of the envelope of Kafka Connect, Debezium or CloudEvents.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::bad_record::{BadRecord, Code, utf8};
use crate::json::as_written;
use crate::settings::Envelope;

pub enum Content {
    Json(String),
    Text(String),
    /// With what the review last was, if the envelope says.
    Deleted(Option<String>),
}

/// What CloudEvents says of its data, in the record or in its headers.
#[derive(Default)]
pub struct Attributes {
    pub kind: Option<String>,
    pub time: Option<String>,
    pub content_type: Option<String>,
}

impl Attributes {
    pub fn content(&self, data: &[u8]) -> Result<Content, BadRecord> {
        let data = utf8(data)?.into_owned();
        let is_deletion = |kind: &String| ["deleted", "removed"].iter().any(|end| kind.to_lowercase().ends_with(end));
        Ok(match &self.content_type {
            _ if self.kind.as_ref().is_some_and(is_deletion) => Content::Deleted(Some(data)),
            Some(content_type) if content_type.starts_with("text/plain") => Content::Text(data),
            _ => Content::Json(data),
        })
    }
}

/// The envelope that a record seems to have.
pub fn likely(record: &Value) -> Option<Envelope> {
    let has = |record: &Value, names: [&str; 2]| names.iter().all(|name| record.get(name).is_some());
    match record {
        _ if [record, &record["payload"]]
            .iter()
            .any(|inner| has(inner, ["op", "after"]) || has(inner, ["op", "before"])) =>
        {
            Some(Envelope::Debezium)
        }
        _ if has(record, ["schema", "payload"]) => Some(Envelope::Connect),
        _ => has(record, ["specversion", "type"]).then_some(Envelope::Cloudevents),
    }
}

/// `json` is the record as it was written. One that has no such envelope is taken as it is, as
/// Debezium's are once Connect has flattened them.
pub fn open(envelope: Envelope, record: &Value, json: &str) -> Result<(Content, Attributes), BadRecord> {
    if envelope == Envelope::Cloudevents {
        return cloud_event(record, json);
    }
    let (record, json) = match record.get("schema").and(record.get("payload")) {
        Some(payload) => (payload, as_written(json, "payload").unwrap_or(json)),
        None => (record, json),
    };
    let part = |name| as_written(json, name).filter(|part| *part != "null").map(str::to_owned);
    let content = match (record["op"].as_str().filter(|_| envelope == Envelope::Debezium), &record["__deleted"]) {
        _ if record.is_null() => Content::Deleted(None),
        (Some("d"), _) => Content::Deleted(part("before")),
        (_, flag) if flag == true || flag == "true" => Content::Deleted(Some(json.to_owned())),
        (Some(_), _) => Content::Json(part("after").ok_or_else(|| {
            Code::InvalidEnvelope.because("the change has no \"after\": it is a truncation, a message or a patch")
        })?),
        _ if envelope == Envelope::Connect && record.is_string() && !json.starts_with("\"{") => {
            Content::Text(record.as_str().unwrap_or_default().to_owned())
        }
        _ => Content::Json(json.to_owned()),
    };
    Ok((content, Attributes::default()))
}

fn cloud_event(record: &Value, json: &str) -> Result<(Content, Attributes), BadRecord> {
    if record.get("specversion").is_none() {
        return Ok((Content::Json(json.to_owned()), Attributes::default()));
    }
    let text = |name| record[name].as_str().map(str::to_owned);
    let attributes = Attributes { kind: text("type"), time: text("time"), content_type: text("datacontenttype") };
    let data = match (&record["data"], text("data_base64")) {
        (_, Some(encoded)) => {
            BASE64_STANDARD.decode(encoded).map_err(|_| Code::InvalidEnvelope.because("data_base64 is not Base64"))?
        }
        (Value::String(data), _) => data.clone().into_bytes(),
        _ => as_written(json, "data").unwrap_or("null").into(),
    };
    Ok((attributes.content(&data)?, attributes))
}
