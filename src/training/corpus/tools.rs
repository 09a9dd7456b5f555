//! The exports of Label Studio, doccano, Argilla and Prodigy, and tasks for the first two.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use aspectd_core::review::{Aspect, OffsetCounter, OffsetUnit};
use serde_json::{Value, json};

use super::example::Example;
use super::jsonl;

/// Keys that only a tool's record has, unless it is in the project's own format.
const MARKS: [&str; 11] = [
    "annotations",
    "predictions",
    "annotation_id",
    "label",
    "labels",
    "entities",
    "spans",
    "answer",
    "responses",
    "annotation",
    "status",
];

fn records(content: &str) -> impl Iterator<Item = Result<Value>> {
    let values = serde_json::Deserializer::from_str(content).into_iter::<Value>();
    values.flat_map(|value| match value {
        Ok(Value::Array(items)) => items.into_iter().map(Ok).collect(),
        other => vec![other.map_err(Into::into)],
    })
}

pub fn is_export(content: &str) -> bool {
    let Some(Ok(first)) = records(content).next() else { return false };
    let has = |key: &str| first.get(key).is_some();
    // A review's own `label` or `status` is a word, and not a list.
    let is_marked = |key: &&str| {
        first[key].is_array() || first[key].is_object() || (has(key) && ["answer", "annotation_id"].contains(key))
    };
    let is_flat_argilla = first.as_object().is_some_and(|fields| fields.keys().any(|key| key.ends_with(".responses")));
    !has("aspects") && !has("opinions") && (MARKS.iter().any(is_marked) || is_flat_argilla)
}

pub fn parse(content: &str) -> Result<Vec<Example>> {
    let (mut examples, mut unanswered) = (Vec::new(), 0);
    for (number, record) in (1..).zip(records(content)) {
        match record.and_then(|record| example(&record)).with_context(|| format!("record {number}"))? {
            Some(example) => examples.push(example),
            None => unanswered += 1,
        }
    }
    ensure!(!examples.is_empty(), "nobody has answered any of its {unanswered} tasks");
    if unanswered > 0 {
        tracing::warn!("{unanswered} tasks were not answered, or were skipped, and are left out");
    }
    Ok(examples)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The marks of the last answer that stands. A model's suggestion is no answer.
fn marks(record: &Value) -> Option<Vec<&Value>> {
    let is_spans = |value: &&Value| value.as_array().is_some_and(|spans| spans.iter().all(|span| !span.is_string()));
    if let Some(annotations) = record.get("annotations").or(record.get("predictions").map(|_| &Value::Null)) {
        let last = items(annotations).iter().rfind(|answer| answer["was_cancelled"] != true)?;
        return Some(
            items(&last["result"]).iter().map(|mark| &mark["value"]).filter(|it| it.get("start").is_some()).collect(),
        );
    }
    if record["answer"].as_str().is_some_and(|answer| answer != "accept") {
        return None;
    }
    let fields = record.as_object()?;
    let is_kept = |status: &Value| status != "discarded" && status != "draft";
    let nested = record["responses"].as_object().into_iter().flat_map(|questions| questions.values()).flat_map(items);
    let nested = nested.filter(|answer| is_kept(&answer["status"])).map(|answer| &answer["value"]);
    let flat = fields.iter().filter(|(key, _)| key.ends_with(".responses")).flat_map(|(key, answers)| {
        let statuses = &record[format!("{key}.status")];
        items(answers).iter().enumerate().filter(move |(index, _)| is_kept(&statuses[index])).map(|(_, answer)| answer)
    });
    let own = ["label", "labels", "entities", "spans", "annotation"].into_iter().filter_map(|key| fields.get(key));
    // Label Studio's short form and Prodigy leave the list out of an answer with no marks.
    let is_answered = record["answer"] == "accept" || !record["annotation_id"].is_null();
    let answer = own.chain(nested).chain(flat).rfind(is_spans);
    answer.map(|spans| items(spans).iter().collect()).or(is_answered.then(Vec::new))
}

fn example(record: &Value) -> Result<Option<Example>> {
    let Some(marks) = marks(record) else { return Ok(None) };
    let holders = [record, &record["data"], &record["fields"], &record["meta"], &record["metadata"]];
    let field =
        |key: &str| holders.iter().map(|holder| &holder[key]).find(|value| value.is_string() || value.is_number());
    let only_text = || {
        holders[1..3].iter().find_map(|holder| {
            holder.as_str().map(|_| *holder).or_else(|| {
                let mut texts = holder.as_object()?.values().filter(|value| value.is_string());
                texts.next().filter(|_| texts.next().is_none())
            })
        })
    };
    let text = field("text").or_else(only_text).context("it has no text; name that field `text` in the tool")?;
    let aspect = |mark: &Value| {
        let first =
            |keys: &[&str], index: usize| keys.iter().find_map(|key| mark.get(key)).or(mark.get(index)).cloned();
        // Argilla's first version puts the label before the offsets.
        let [start, end, label] = if mark[0].is_string() { [1, 2, 0] } else { [0, 1, 2] };
        json!({
            "start": first(&["start", "start_offset"], start),
            "end": first(&["end", "end_offset"], end),
            "term": mark["text"].as_str().filter(|term| text.as_str().is_some_and(|text| text.contains(term))),
            "polarity": first(&["label"], label).unwrap_or_else(|| mark["labels"][0].clone()),
        })
    };
    // A tool numbers each project's tasks from 1, so its own id would make two exports correct each other.
    let aspects = Vec::from_iter(marks.into_iter().map(aspect));
    let mut own = json!({"id": field("review_id"), "lang": field("lang"), "text": text, "aspects": aspects});
    // What runs in a browser may count as JavaScript does.
    let example = jsonl::parse_line(&own.to_string()).or_else(|error| {
        own["offset_unit"] = "utf16".into();
        jsonl::parse_line(&own.to_string()).map_err(|_| error)
    });
    example.map(Some)
}

fn with_offsets(example: &Example) -> impl Iterator<Item = (usize, usize, Aspect)> {
    let mut offsets = OffsetCounter::new(&example.text, OffsetUnit::Codepoint);
    example
        .disjoint_labels()
        .into_iter()
        .map(move |label| (offsets.convert(label.span.start), offsets.convert(label.span.end), label))
}

/// The labels become predictions, which count only once somebody has submitted them.
pub fn write_label_studio(examples: &[Example], out: &mut impl Write) -> Result<()> {
    let task = |example: &Example| {
        let mark = |(start, end, label): (usize, usize, Aspect)| {
            let value =
                json!({"start": start, "end": end, "text": label.span.of(&example.text), "labels": [label.polarity]});
            json!({"id": format!("at{start}"), "from_name": "label", "to_name": "text", "type": "labels", "value": value})
        };
        json!({
            "data": {"text": example.text, "review_id": example.id, "lang": example.lang},
            "predictions": [{"model_version": "aspectd", "result": Vec::from_iter(with_offsets(example).map(mark))}],
        })
    };
    Ok(writeln!(out, "{:#}", Value::from_iter(examples.iter().map(task)))?)
}

pub fn write_doccano(example: &Example, out: &mut impl Write) -> Result<()> {
    let label = Vec::from_iter(with_offsets(example).map(|(start, end, label)| json!([start, end, label.polarity])));
    Ok(writeln!(
        out,
        "{}",
        json!({"text": example.text, "label": label, "review_id": example.id, "lang": example.lang})
    )?)
}
