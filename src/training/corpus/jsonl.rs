//! The product's own labelled format, `aspectd.labelled/1`.

use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use aspectd_core::review::{Aspect, ByteSpan, OffsetCounter, OffsetUnit, Polarity};
use aspectd_core::text::language;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::example::{Example, span_of_code_points};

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
    #[serde(skip_serializing_if = "Option::is_none")]
    translation_of: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct RecordAspect {
    term: Option<String>,
    start: Option<usize>,
    end: Option<usize>,
    polarity: String,
    /// The start and end, in `translation_of`, of the term that this one translates.
    #[serde(skip_serializing_if = "Option::is_none")]
    original: Option<(usize, usize)>,
}

pub fn parse(content: &str) -> Result<Vec<Example>> {
    let lines = content.lines().enumerate().filter(|(_, line)| !line.trim().is_empty());
    lines.map(|(index, line)| parse_line(line).with_context(|| format!("line {}", index + 1))).collect()
}

pub fn parse_line(line: &str) -> Result<Example> {
    let record: Record = serde_json::from_str(line)?;
    let schema = record.schema.as_deref().unwrap_or(SCHEMA);
    ensure!(schema == SCHEMA, "the schema is {schema}, and this release reads {SCHEMA}");
    let labels = record
        .aspects
        .iter()
        .enumerate()
        .map(|(index, aspect)| label(&record.text, aspect).with_context(|| format!("aspect {}", index + 1)));
    let labels: Vec<_> = labels.collect::<Result<_>>()?;
    let original_span = |(label, aspect): (&Aspect, &RecordAspect)| {
        let (start, end) = aspect.original?;
        Some((label.span, span_of_code_points(record.translation_of.as_deref()?, start, end)?))
    };
    Ok(Example {
        original_spans: labels.iter().zip(&record.aspects).filter_map(original_span).collect(),
        labels,
        translation_of: record.translation_of,
        id: record.id.map(|id| id.as_str().map_or_else(|| id.to_string(), str::to_owned)),
        lang: record.lang.map(|typed| language::tag(&typed).unwrap_or(typed)),
        text: record.text,
        ..Example::default()
    })
}

fn label(text: &str, aspect: &RecordAspect) -> Result<Aspect> {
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
    Ok(Aspect::label(span, polarity))
}

pub fn write(example: &Example, out: &mut impl Write) -> Result<()> {
    let in_code_points = |text: &str, span: ByteSpan| {
        let mut offsets = OffsetCounter::new(text, OffsetUnit::Codepoint);
        (offsets.convert(span.start), offsets.convert(span.end))
    };
    let aspect = |label: &Aspect| {
        let (start, end) = in_code_points(&example.text, label.span);
        let original = example.translation_of.as_deref().zip(example.original_spans.get(&label.span));
        RecordAspect {
            term: Some(label.span.of(&example.text).to_owned()),
            start: Some(start),
            end: Some(end),
            polarity: label.polarity.name().to_owned(),
            original: original.map(|(text, &span)| in_code_points(text, span)),
        }
    };
    let record = Record {
        schema: Some(SCHEMA.to_owned()),
        id: example.id.clone().map(Value::from),
        lang: example.lang.clone(),
        text: example.text.clone(),
        aspects: example.labels.iter().map(aspect).collect(),
        translation_of: example.translation_of.clone(),
    };
    Ok(writeln!(out, "{}", serde_json::to_string(&record)?)?)
}
