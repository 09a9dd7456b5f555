//! Finds the reviews in a record that holds several: an array under a key, or the columns of pandas.

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::exports;
use crate::json::{as_written, lookup};

/// Each review's JSON, or `None` if the record is one review. `is_text` knows the text's field.
pub fn reviews(
    record: &Value,
    json: &str,
    each: Option<&str>,
    is_text: impl Fn(&str) -> bool,
) -> Result<Option<Vec<String>>, String> {
    let items = |path: &str| {
        let items: Option<Vec<&RawValue>> = as_written(json, path).and_then(|array| serde_json::from_str(array).ok());
        items.map(|items| items.iter().map(|item| item.get().to_owned()).collect())
    };
    if let Some(each) = each {
        let found = items(each).or(lookup(record, each).filter(|value| value.is_null()).map(|_| Vec::new()));
        return found.map(Some).ok_or_else(|| format!("the record has no array in {each:?}, which --each names"));
    }
    let Some(fields) = record.as_object() else { return Ok(None) };
    if let Some(rows) = rows_of_columns(fields, &is_text) {
        return Ok(Some(rows));
    }
    if fields.iter().any(|(name, value)| is_text(name) && (value.is_string() || value.is_null())) {
        return Ok(None);
    }
    let inner = fields.iter().filter_map(|(name, value)| Some((name, value.as_object()?)));
    let inner =
        inner.flat_map(|(outer, fields)| fields.iter().map(move |(name, value)| (format!("{outer}.{name}"), value)));
    let all = fields.iter().map(|(name, value)| (name.clone(), value)).chain(inner);
    let holds_reviews = |(path, value): &(String, &Value)| match value.as_array().map(|items| items.first()) {
        Some(Some(item)) if item.is_object() => exports::paths(item).iter().any(|path| is_text(path)),
        // Strings, or none at all, are likelier a review's tags.
        Some(first) => {
            first.is_none_or(Value::is_string) && (fields.len() == 1 || path.to_lowercase().ends_with("reviews"))
        }
        None => false,
    };
    match &Vec::from_iter(all.filter(holds_reviews).map(|(path, _)| path))[..] {
        // One review may keep its text in a list, as Google Play's does.
        _ if exports::paths(record).iter().any(|path| {
            is_text(path) && lookup(record, path).is_some() && path.contains('.') && !path.ends_with(".0")
        }) =>
        {
            Ok(None)
        }
        [] => Ok(None),
        [path] => Ok(items(path)),
        [first, second, ..] => {
            Err(format!("both {first:?} and {second:?} could hold the reviews; name one with --each"))
        }
    }
}

/// `{"text": {"0": …, "1": …}}`, or the same with arrays, or with `columns` and `data` apart.
fn rows_of_columns(fields: &Map<String, Value>, is_text: impl Fn(&str) -> bool) -> Option<Vec<String>> {
    let json = |row: Map<String, Value>| Value::from(row).to_string();
    if let (Some(Value::Array(names)), Some(Value::Array(rows))) = (fields.get("columns"), fields.get("data")) {
        let names: Vec<_> = names.iter().map(|name| name.as_str().map(str::to_owned)).collect::<Option<_>>()?;
        return rows
            .iter()
            .map(|row| Some(json(names.iter().cloned().zip(row.as_array()?.clone()).collect())))
            .collect();
    }
    let (_, texts) = fields.iter().find(|(name, _)| is_text(name))?;
    let row = |cell: &dyn Fn(&Value) -> Option<&Value>| {
        fields.iter().map(|(name, column)| Some((name.clone(), cell(column)?.clone()))).collect::<Option<_>>().map(json)
    };
    match texts {
        Value::Array(texts) if texts.iter().all(|text| !text.is_object()) => {
            (0..texts.len()).map(|index| row(&|column| column.get(index))).collect()
        }
        Value::Object(texts) if fields.len() > 1 || texts.keys().all(|key| key.parse::<u64>().is_ok()) => {
            texts.keys().map(|key| row(&|column| column.get(key))).collect()
        }
        _ => None,
    }
}
