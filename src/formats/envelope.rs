//! Takes a review out of the envelope of Kafka Connect, Debezium or CloudEvents.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::bad_record::{BadRecord, Code, utf8};
use crate::json::{as_written, lookup};
use crate::settings::{Envelope, InputSettings};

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
    /// `shop.review.deleted.v1` and `ReviewRemoved` do, and `review.photo.deleted` does not.
    pub fn deletes(&self, settings: &InputSettings) -> bool {
        let Some(kind) = &self.kind else { return false };
        let letters = kind.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
        let name = letters.trim_end_matches(char::is_numeric).trim_end_matches('v');
        let subject = ["deleted", "delete", "removed", "remove"].iter().find_map(|verb| name.strip_suffix(verb));
        settings.deleting_types.contains(kind) || subject.is_some_and(|it| it.trim_end_matches('s').ends_with("review"))
    }

    pub fn content(&self, data: &[u8]) -> Result<Content, BadRecord> {
        let is_text = self.content_type.as_ref().is_some_and(|kind| kind.to_lowercase().starts_with("text/plain"));
        let data = utf8(data)?.into_owned();
        Ok(if is_text { Content::Text(data) } else { Content::Json(data) })
    }
}

/// What a record deletes, in any envelope, named or not. Under wrong settings too, a deleted text
/// must neither be analysed nor live on in a dead letter.
fn deletion(record: &Value, json: &str, settings: &InputSettings) -> Option<Content> {
    let part = |path: &str| as_written(json, path).filter(|part| *part != "null").map(str::to_owned);
    if attributes(record).deletes(settings) {
        return Some(Content::Deleted(data(record, json).ok().and_then(|data| String::from_utf8(data).ok())));
    }
    for path in ["", "payload", "data", "data.payload"] {
        let Some(inner) = (if path.is_empty() { Some(record) } else { lookup(record, path) }) else { continue };
        if (inner["op"] == "d" || record["iodebeziumop"] == "d") && inner.get("before").is_some() {
            return Some(Content::Deleted(part(format!("{path}.before").trim_start_matches('.'))));
        }
        if inner["__deleted"] == true || inner["__deleted"] == "true" || inner["__op"] == "d" {
            return Some(Content::Deleted(if path.is_empty() { Some(json.to_owned()) } else { part(path) }));
        }
    }
    None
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

/// `json` is the record as it was written. `None` means that it is the review itself, as Debezium's
/// are once Connect has flattened them.
pub fn open(record: &Value, json: &str, settings: &InputSettings) -> Result<Option<Content>, BadRecord> {
    let deletion = deletion(record, json, settings);
    let Some(envelope) = settings.envelope else { return Ok(deletion) };
    if deletion.is_some() || envelope == Envelope::Cloudevents {
        let is_event = deletion.is_none() && record.get("specversion").is_some();
        return Ok(deletion.or(is_event.then(|| attributes(record).content(&data(record, json)?)).transpose()?));
    }
    let (record, json) = match record.get("payload").filter(|_| likely(record).is_some()) {
        Some(payload) => (payload, as_written(json, "payload").unwrap_or(json)),
        None => (record, json),
    };
    let is_change = envelope == Envelope::Debezium && record["op"].is_string();
    Ok(Some(match record {
        Value::Null => Content::Deleted(None),
        Value::String(text) if !json.starts_with("\"{") => Content::Text(text.clone()),
        _ if is_change && ["before", "after", "source"].iter().any(|name| record.get(name).is_some()) => {
            let cause = "the change has no \"after\": it is a truncation, a message or a patch";
            let after = as_written(json, "after").filter(|after| *after != "null");
            Content::Json(after.ok_or_else(|| Code::InvalidEnvelope.because(cause))?.to_owned())
        }
        _ => Content::Json(json.to_owned()),
    }))
}

pub fn attributes(record: &Value) -> Attributes {
    let text = |name| record.get("specversion").and(record[name].as_str()).map(str::to_owned);
    Attributes { kind: text("type"), time: text("time"), content_type: text("datacontenttype") }
}

fn data(event: &Value, json: &str) -> Result<Vec<u8>, BadRecord> {
    match (&event["data"], event["data_base64"].as_str()) {
        (_, Some(encoded)) => {
            BASE64_STANDARD.decode(encoded).map_err(|_| Code::InvalidEnvelope.because("data_base64 is not Base64"))
        }
        (Value::String(data), _) => Ok(data.clone().into_bytes()),
        _ => Ok(as_written(json, "data").unwrap_or("null").into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_deletion_is_known_in_any_envelope_whichever_is_named() {
        let event = |kind| json!({"specversion": "1.0", "type": kind, "data": {"text": "a"}});
        let change = json!({"op": "d", "before": {"text": "a"}});
        for (record, is_deletion) in [
            (json!({"payload": change}), true),
            (json!({"specversion": "1.0", "iodebeziumop": "d", "data": {"before": {}}}), true),
            (json!({"text": "a", "__op": "d"}), true),
            (json!({"text": "a", "op": "d"}), false),
            (event("com.shop.review.deleted.v1"), true),
            (event("ReviewRemoved"), true),
            (event("gone"), true),
            (event("review.undeleted"), false),
            (event("review.reply.deleted"), false),
        ] {
            for envelope in [None, Some(Envelope::Connect), Some(Envelope::Debezium), Some(Envelope::Cloudevents)] {
                let settings =
                    InputSettings { envelope, deleting_types: vec!["gone".to_owned()], ..InputSettings::default() };
                let content = open(&record, &record.to_string(), &settings).unwrap();
                assert_eq!(matches!(content, Some(Content::Deleted(_))), is_deletion, "{record}");
            }
        }
    }
}
