//! The product's own labelled format, `aspectd.labelled/1`.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Example, Label, span_of_code_points};
use crate::review::{ByteSpan, Polarity};

const SCHEMA: &str = "aspectd.labelled/1";

#[derive(Serialize, Deserialize)]
struct Record {
    schema: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lang: Option<String>,
    text: String,
    aspects: Vec<RecordAspect>,
}

#[derive(Serialize, Deserialize)]
struct RecordAspect {
    term: Option<String>,
    start: Option<usize>,
    end: Option<usize>,
    polarity: String,
}

pub(super) fn parse(content: &str) -> Result<Vec<Example>> {
    let lines = content.lines().enumerate().filter(|(_, line)| !line.trim().is_empty());
    lines.map(|(index, line)| parse_line(line).with_context(|| format!("line {}", index + 1))).collect()
}

fn parse_line(line: &str) -> Result<Example> {
    let record: Record = serde_json::from_str(line)?;
    let schema = record.schema.as_deref().unwrap_or(SCHEMA);
    ensure!(schema == SCHEMA, "the schema is {schema}, and this release reads {SCHEMA}");
    let labels = record
        .aspects
        .iter()
        .enumerate()
        .map(|(index, aspect)| label(&record.text, aspect).with_context(|| format!("aspect {}", index + 1)));
    Ok(Example {
        labels: labels.collect::<Result<_>>()?,
        id: record.id.map(|id| id.as_str().map_or_else(|| id.to_string(), str::to_owned)),
        lang: record.lang,
        text: record.text,
        ..Example::default()
    })
}

fn label(text: &str, aspect: &RecordAspect) -> Result<Label> {
    let polarity = Polarity::parse(&aspect.polarity).context("the polarity must be positive, negative or neutral")?;
    let span = match (aspect.start, aspect.end, aspect.term.as_deref()) {
        (Some(start), Some(end), term) => {
            let span = span_of_code_points(text, start, end)
                .with_context(|| format!("{start} to {end} is not a span of the text"))?;
            ensure!(
                term.is_none_or(|term| term == span.of(text)),
                "the term is not the text from {start} to {end}; offsets count code points"
            );
            span
        }
        (None, None, Some(term)) if !term.is_empty() => match text.match_indices(term).collect::<Vec<_>>()[..] {
            [(start, _)] => ByteSpan::new(start, start + term.len()),
            [] => bail!("the term is not in the text"),
            _ => bail!("the term occurs more than once, so it needs start and end"),
        },
        _ => bail!("give start and end, or a term"),
    };
    Ok(Label { span, polarity })
}
