//! Parses a JSON record, and finds fields in it.

use std::collections::HashMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::bad_record::{BadRecord, Code};

pub const PRINTED_PYTHON: &str = "this is printed Python, with single quotes, and not JSON; write it with json.dumps";
pub const NOT_A_NUMBER: &str =
    "JSON has no NaN or Infinity, which Python writes for a missing value; write null instead";

/// The record, and the text that it was parsed from. An object that was encoded twice is decoded twice.
pub fn parse(json: &str) -> Result<(Value, String), BadRecord> {
    let json = without_half_characters(json);
    let invalid = |error: serde_json::Error| {
        let line = json.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
        match line.as_bytes().get(error.column().saturating_sub(1)..).unwrap_or_default() {
            _ if error.to_string().starts_with("recursion limit") => {
                Code::TooDeep.because("the record nests too deeply")
            }
            [b'N', b'a', b'N', ..] | [b'I', b'n', b'f', ..] => Code::InvalidJson.because(NOT_A_NUMBER),
            [b'\'', ..] => Code::InvalidJson.because(PRINTED_PYTHON),
            _ => Code::InvalidJson.because(format!("not valid JSON: {error}")),
        }
    };
    match serde_json::from_str(&json).map_err(invalid)? {
        Value::String(inner) if inner.trim_start().starts_with('{') && inner.contains("\":") => parse(&inner),
        record => Ok((record, json)),
    }
}

/// JSON allows half of a surrogate pair, which a text cut inside an emoji has, and Rust's strings do not.
fn without_half_characters(json: &str) -> String {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut whole, mut next) = (json.to_owned(), 0);
    for (at, _) in json.match_indices('\\') {
        next = match unit(at) {
            _ if at < next => next,
            Some(0xd800..0xdc00) if matches!(unit(at + 6), Some(0xdc00..0xe000)) => at + 12,
            Some(0xd800..0xe000) => {
                whole.replace_range(at..at + 6, "\\ufffd");
                at + 6
            }
            _ => at + 2,
        };
    }
    whole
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
pub fn lookup<'a>(record: &'a Value, path: &str) -> Option<&'a Value> {
    let step = |value: &'a Value, name: &str| {
        if value.is_array() { value.get(name.parse::<usize>().ok()?) } else { value.get(name) }
    };
    record.get(path).or_else(|| path.split('.').try_fold(record, step))
}

/// A field's own JSON. A number past 64 bits is rounded when parsed, and a rounded id is another review's.
pub fn as_written<'a>(json: &'a str, path: &str) -> Option<&'a str> {
    let step = |json: &'a str, name: &str| {
        Some(serde_json::from_str::<HashMap<String, &RawValue>>(json).ok()?.remove(name)?.get())
    };
    step(json, path).or_else(|| path.split('.').try_fold(json, step))
}

/// What MongoDB's `{"$oid": …}`, `{"$date": …}` and their like stand for.
pub fn untyped(value: &Value) -> &Value {
    match value.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.iter().next()) {
        Some((name, inner)) if name.starts_with('$') => untyped(inner),
        _ => value,
    }
}

pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

pub fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Object(_) => "an object",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_an_emoji_costs_only_itself() {
        let (text, _) = parse(r#""a\ud83d \ud83d\ude00 \ude00 \\ud83d \ud83d""#).unwrap();
        assert_eq!(text, "a\u{fffd} 😀 \u{fffd} \\ud83d \u{fffd}");
    }
}
