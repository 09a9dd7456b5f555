//! Finds the reviews in a record that holds several: an array under a key, or the columns of pandas.

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::exports;
use crate::json::{as_written, lookup};

const DEEPEST_ARRAY: usize = 4;
/// The first reviews may have only stars.
const ITEMS_SEARCHED: usize = 100;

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
    // One review may have replies or tags, and may keep its text in a list, as Google Play's does.
    let is_own_text = |path: &String| is_text(path) && !path.ends_with(".0") && !exports::is_answer(path);
    let is_review =
        fields.keys().any(|name| exports::is_of_a_review(name)) || exports::paths(record).iter().any(is_own_text);
    let has_text = |item: &Value| item.is_object() && exports::paths(item).iter().any(|path| is_text(path));
    let holds_reviews = |(path, items): &(String, &Vec<Value>)| match path.to_lowercase() {
        name if name.ends_with("reviews") => !fields.get("text").is_some_and(Value::is_string),
        name if is_review
            || ["repl", "respon", "answer"]
                .iter()
                .any(|part| name.rsplit('.').next().is_some_and(|last| last.contains(part))) =>
        {
            false
        }
        _ => {
            items.iter().take(ITEMS_SEARCHED).any(has_text) || (fields.len() == 1 && items.iter().all(Value::is_string))
        }
    };
    match &Vec::from_iter(arrays(fields, DEEPEST_ARRAY).into_iter().filter(holds_reviews).map(|(path, _)| path))[..] {
        // As pandas writes them by their index.
        [] if !is_review
            && !fields.is_empty()
            && fields.iter().all(|(key, row)| key.parse::<u64>().is_ok() && has_text(row)) =>
        {
            Ok(Some(fields.values().map(Value::to_string).collect()))
        }
        [] => Ok(None),
        [path] => Ok(items(path)),
        [first, second, ..] => {
            Err(format!("both {first:?} and {second:?} could hold the reviews; name one with --each"))
        }
    }
}

/// Each with its path.
fn arrays(fields: &Map<String, Value>, depth: usize) -> Vec<(String, &Vec<Value>)> {
    let mut found = Vec::new();
    for (name, value) in fields {
        found.extend(value.as_array().map(|items| (name.clone(), items)));
        let inner = value.as_object().filter(|_| depth > 1 && name != "meta").map(|inner| arrays(inner, depth - 1));
        found.extend(inner.into_iter().flatten().map(|(path, items)| (format!("{name}.{path}"), items)));
    }
    found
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
