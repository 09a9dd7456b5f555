//! Maps a record of any shape onto a review.

use std::collections::HashMap;

use aspectd_core::review::Review;
use aspectd_core::text::language;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::bad_record::{BadRecord, Code, utf8};
use crate::settings::InputSettings;
use crate::timestamp;

#[derive(Clone, Debug)]
pub struct Mapping(pub InputSettings);

impl Mapping {
    pub fn plain_text(&self, bytes: &[u8]) -> Result<Review, BadRecord> {
        self.within_limit(Review::from_text(utf8(bytes)?))
    }

    pub fn json(&self, bytes: &[u8]) -> Result<Review, BadRecord> {
        let json = utf8(bytes)?;
        let record: Value = serde_json::from_str(json).map_err(|error| {
            if error.to_string().starts_with("recursion limit") {
                self.too_deep()
            } else {
                Code::InvalidJson.because(format!("not valid JSON: {error}"))
            }
        })?;
        let mut review = self.value(&record)?;
        // A number past 64 bits is rounded when parsed, and a rounded id is another review's.
        if lookup(&record, &self.0.id_field).is_some_and(Value::is_f64) {
            review.id = as_written(json, &self.0.id_field).map(str::to_owned).or(review.id);
        }
        Ok(review)
    }

    pub fn value(&self, record: &Value) -> Result<Review, BadRecord> {
        if depth(record) > self.0.max_depth {
            return Err(self.too_deep());
        }
        let field = |path: &str| lookup(record, path).filter(|value| !value.is_null() && *value != "");
        let mut review = Review::from_text(self.text(record)?);
        match field("meta") {
            Some(Value::Object(meta)) => review.meta = meta.clone(),
            Some(other) => review.meta = Map::from_iter([("meta".to_owned(), other.clone())]),
            None => {}
        }
        review.meta.extend(self.0.meta_fields.iter().filter_map(|path| Some((path.clone(), field(path)?.clone()))));
        // An odd optional field is no reason to refuse a review. It travels on in `meta`.
        let mut optional = |path: &String, read: fn(&Value) -> Option<String>| {
            let value = field(path)?;
            read(value).or_else(|| {
                review.meta.entry(path).or_insert_with(|| value.clone());
                None
            })
        };
        review.id = optional(&self.0.id_field, id);
        review.lang = optional(&self.0.lang_field, |value| language::tag(value.as_str()?));
        review.timestamp = optional(&self.0.timestamp_field, timestamp::parse);
        self.within_limit(review)
    }

    fn text(&self, record: &Value) -> Result<String, BadRecord> {
        let mut parts = Vec::new();
        for path in &self.0.text_fields {
            match lookup(record, path) {
                None | Some(Value::Null) => {}
                Some(Value::String(part)) => parts.push(part.as_str()),
                Some(other) => {
                    return Err(
                        Code::InvalidText.because(format!("the field {path:?} is {}, not a string", kind(other)))
                    );
                }
            }
        }
        if parts.is_empty() {
            let advice = if record.is_object() {
                "input.text_fields or --text-field names the right field".to_owned()
            } else {
                format!("it is {}, not an object", kind(record))
            };
            return Err(Code::MissingText
                .because(format!("the record has no text in {:?}; {advice}", self.0.text_fields.join(", "))));
        }
        parts.retain(|part| !part.is_empty());
        Ok(parts.join("\n"))
    }

    fn within_limit(&self, review: Review) -> Result<Review, BadRecord> {
        let limit = self.0.max_chars;
        if review.text.len() > limit && review.text.chars().count() > limit {
            return Err(Code::TextTooLong.because(format!(
                "the text has {} characters, and input.max_chars is {limit}",
                review.text.chars().count()
            )));
        }
        Ok(review)
    }

    fn too_deep(&self) -> BadRecord {
        Code::TooDeep.because(format!("the record nests deeper than input.max_depth, which is {}", self.0.max_depth))
    }
}

/// A string, number or boolean in `meta`, as text. `path` is a name, or names with dots between.
pub fn meta_value(meta: &Map<String, Value>, path: &str) -> Option<String> {
    let nested = || path.split_once('.').and_then(|(first, rest)| lookup(meta.get(first)?, rest));
    match meta.get(path).or_else(nested)? {
        Value::String(text) => Some(text.clone()),
        value @ (Value::Number(_) | Value::Bool(_)) => Some(value.to_string()),
        _ => None,
    }
}

/// A field by its name, or else by a path of names and array indexes with dots between.
fn lookup<'a>(record: &'a Value, path: &str) -> Option<&'a Value> {
    let step = |value: &'a Value, name: &str| {
        if value.is_array() { value.get(name.parse::<usize>().ok()?) } else { value.get(name) }
    };
    record.get(path).or_else(|| path.split('.').try_fold(record, step))
}

fn as_written<'a>(json: &'a str, path: &str) -> Option<&'a str> {
    let step = |json: &'a str, name: &str| {
        Some(serde_json::from_str::<HashMap<String, &RawValue>>(json).ok()?.remove(name)?.get())
    };
    step(json, path).or_else(|| path.split('.').try_fold(json, step))
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Object(_) => "an object",
    }
}

fn id(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(json: &str) -> Result<Review, BadRecord> {
        Mapping(InputSettings { max_chars: 10, ..InputSettings::default() }).json(json.as_bytes())
    }

    #[test]
    fn settings_reach_into_any_shape() {
        let mapping = Mapping(InputSettings {
            text_fields: ["review.title", "review.subtitle", "review.parts.0.body"].map(String::from).into(),
            id_field: "review.no".into(),
            lang_field: "user.locale".into(),
            timestamp_field: "created.at".into(),
            meta_fields: ["user.stars", "absent"].map(String::from).into(),
            ..InputSettings::default()
        });
        let record = r#"{"review": {"no": 123456789012345678901234, "title": "Hi", "subtitle": "", "parts": [{"body": "Bom"}]},
            "user": {"locale": "PT_br", "stars": 4, "email": "x"}, "created.at": 1772393400, "meta": {"store": 2}}"#;
        let expected = Review {
            id: Some("123456789012345678901234".into()),
            text: "Hi\nBom".into(),
            lang: Some("pt-BR".into()),
            timestamp: Some("2026-03-01T19:30:00Z".into()),
            meta: json!({"store": 2, "user.stars": 4}).as_object().unwrap().clone(),
        };
        assert_eq!(mapping.json(record.as_bytes()).unwrap(), expected);
    }

    #[test]
    fn odd_optional_fields_move_to_meta() {
        let review = read(r#"{"text": "", "id": [1], "lang": "English!", "timestamp": "today"}"#).unwrap();
        assert_eq!((review.id, review.lang, review.timestamp), (None, None, None));
        assert_eq!(Value::from(review.meta), json!({"id": [1], "lang": "English!", "timestamp": "today"}));
    }

    #[test]
    fn each_fault_has_its_code_and_quotes_no_text() {
        let nested =
            |levels: usize| format!(r#"{{"text": "secret", "x": {}{}}}"#, "[".repeat(levels), "]".repeat(levels));
        for (json, code) in [
            (r#"{"text": "secret"#.to_owned(), Code::InvalidJson),
            (r#"{"body": "secret"}"#.to_owned(), Code::MissingText),
            (r#"{"text": null}"#.to_owned(), Code::MissingText),
            (r#""secret""#.to_owned(), Code::MissingText),
            (r#"{"text": ["secret"]}"#.to_owned(), Code::InvalidText),
            (r#"{"text": "secret secret"}"#.to_owned(), Code::TextTooLong),
            (nested(32), Code::TooDeep),
            (nested(100_000), Code::TooDeep),
        ] {
            let error = read(&json).unwrap_err();
            assert_eq!(error.code, code);
            assert!(!error.message.contains("secret"), "{error}");
        }
        assert!(read(&nested(31)).is_ok() && read(r#"{"text": "éééééééééé"}"#).is_ok());
    }
}
