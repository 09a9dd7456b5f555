//! The exports of Label Studio, doccano, Argilla and Prodigy, and tasks for the first two.

use std::collections::HashMap;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use aspectd_core::review::{Aspect, ByteSpan, OffsetCounter, OffsetUnit};
use serde_json::{Value, json};

use super::example::{Example, is_whole_words};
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
    let (mut answers, mut places, mut unanswered) = (Vec::new(), HashMap::new(), 0);
    for (number, record) in (1..).zip(records(content)) {
        let place = || format!("record {number}");
        let record = record.with_context(place)?;
        let Some(example) = example(&record).with_context(place)? else {
            unanswered += 1;
            continue;
        };
        // Prodigy, and Label Studio's short form, give a record for each answer to a task.
        let task = record.get("_task_hash").or(record.get("annotation_id").and(record.get("id")));
        let place = *places.entry(task.map_or(Err(number), |task| Ok(task.to_string()))).or_insert(answers.len());
        match answers.get_mut(place) {
            None => answers.push((time(&record), example)),
            Some(earlier) if earlier.0 <= time(&record) => *earlier = (time(&record), example),
            Some(_) => {}
        }
    }
    ensure!(!answers.is_empty(), "nobody has answered any of its {unanswered} tasks");
    ensure!(
        answers.iter().any(|(_, example)| !example.labels.is_empty()),
        "no answer marks a span; mark each target as positive, negative or neutral"
    );
    if unanswered > 0 {
        tracing::warn!("{unanswered} tasks were not answered, or were skipped, and are left out");
    }
    Ok(answers.into_iter().map(|(_, example)| example).collect())
}

/// Each tool writes all its times alike, so their text is in their order.
fn time(answer: &Value) -> Option<String> {
    ["updated_at", "created_at", "_timestamp"].iter().find_map(|key| answer.get(key)).map(Value::to_string)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn is_span(mark: &Value) -> bool {
    ["start", "start_offset"].iter().any(|key| mark[key].is_number()) || (items(mark).len() == 3 && mark[1].is_number())
}

/// The marks of the newest answer that stands. A model's suggestion is no answer.
fn marks(record: &Value) -> Option<Vec<&Value>> {
    let is_kept = |status: &Value| {
        !status
            .as_str()
            .is_some_and(|it| ["discarded", "draft", "pending", "reject", "ignore"].contains(&&*it.to_lowercase()))
    };
    let annotations = record.get("annotations").or(record.get("predictions").map(|_| &Value::Null));
    if let Some(annotations) = annotations.map(items).filter(|answers| !answers.iter().any(is_span)) {
        let last =
            annotations.iter().filter(|answer| answer["was_cancelled"] != true).max_by_key(|answer| time(answer))?;
        return Some(items(&last["result"]).iter().map(|mark| &mark["value"]).filter(|mark| is_span(mark)).collect());
    }
    let fields = record.as_object().filter(|_| is_kept(&record["answer"]) && is_kept(&record["status"]))?;
    let nested = record["responses"].as_object().into_iter().flat_map(|questions| questions.values()).flat_map(items);
    let nested = nested.filter(|answer| is_kept(&answer["status"])).map(|answer| &answer["value"]);
    let flat = fields.iter().filter(|(key, _)| key.ends_with(".responses")).flat_map(|(key, answers)| {
        let statuses = &record[format!("{key}.status")];
        items(answers).iter().enumerate().filter(move |(index, _)| is_kept(&statuses[index])).map(|(_, answer)| answer)
    });
    // Label Studio's short form names the list after the interface's control, and has none without marks.
    let is_short_form = !record["annotation_id"].is_null();
    let is_own = |key: &str| {
        is_short_form || ["label", "labels", "entities", "spans", "annotation", "annotations"].contains(&key)
    };
    let own = fields.iter().filter(|(key, _)| is_own(key)).map(|(_, value)| value);
    let lists = own.chain(nested).chain(flat).filter_map(Value::as_array).filter(|marks| marks.iter().all(is_span));
    let answer = lists.max_by_key(|marks| !marks.is_empty());
    let marks = answer.map(|marks| marks.iter().filter(|mark| is_kept(&mark["answer"])).collect());
    marks.or((is_short_form || record["answer"] == "accept").then(Vec::new))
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
            "polarity": first(&["label"], label).unwrap_or_else(|| mark["labels"][0].clone()).as_str().unwrap_or_default(),
        })
    };
    // A tool numbers each project's tasks from 1, so its own id would make two exports correct each other.
    let aspects = Vec::from_iter(marks.iter().copied().map(aspect));
    let mut own = json!({"id": field("review_id"), "lang": field("lang"), "text": text, "aspects": aspects});
    // doccano counts as JavaScript does, and some versions of Label Studio do too.
    let is_doccano = marks.iter().any(|mark| mark[0].is_number() || mark["start_offset"].is_number());
    let [usual, other] = if is_doccano { ["utf16", "codepoint"] } else { ["codepoint", "utf16"] }.map(|unit| {
        own["offset_unit"] = unit.into();
        jsonl::parse_line(&own.to_string()).map(trimmed)
    });
    let is_sound = |read: &Result<Example>| {
        read.as_ref().is_ok_and(|it| it.labels.iter().all(|label| is_whole_words(&it.text, label.span)))
    };
    if is_sound(&other) && !is_sound(&usual) { other } else { usual }.map(Some)
}

/// A mouse easily takes a space along.
fn trimmed(mut example: Example) -> Example {
    for label in &mut example.labels {
        let (span, term) = (label.span, label.span.of(&example.text));
        let start = span.end - term.trim_start().len();
        *label = Aspect::label(ByteSpan::new(start, start + term.trim().len()), label.polarity);
    }
    example.labels.retain(|label| !label.span.is_empty());
    example
}

fn with_offsets(example: &Example, unit: OffsetUnit) -> impl Iterator<Item = (usize, usize, Aspect)> {
    let mut offsets = OffsetCounter::new(&example.text, unit);
    let labels = example.disjoint_labels().into_iter();
    labels.map(move |label| (offsets.convert(label.span.start), offsets.convert(label.span.end), label))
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
            "predictions": [{"model_version": "aspectd", "result": Vec::from_iter(with_offsets(example, OffsetUnit::Codepoint).map(mark))}],
        })
    };
    Ok(writeln!(out, "{:#}", Value::from_iter(examples.iter().map(task)))?)
}

pub fn write_doccano(example: &Example, out: &mut impl Write) -> Result<()> {
    let label = Vec::from_iter(
        with_offsets(example, OffsetUnit::Utf16).map(|(start, end, label)| json!([start, end, label.polarity])),
    );
    Ok(writeln!(
        out,
        "{}",
        json!({"text": example.text, "label": label, "review_id": example.id, "lang": example.lang})
    )?)
}
