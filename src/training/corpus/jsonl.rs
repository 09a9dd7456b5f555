//! The product's own labelled format, `aspectd.labelled/1`.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use aspectd_core::review::{Aspect, ByteSpan, OffsetCounter, OffsetUnit, Polarity};
use aspectd_core::text::language;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::example::{Example, is_whole_words, span_of_code_points};

const SCHEMA: &str = "aspectd.labelled/1";

#[derive(Serialize, Deserialize)]
struct Record {
    schema: Option<String>,
    /// As written, since a number past 64 bits would be rounded into another review's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lang: Option<String>,
    text: String,
    #[serde(default, skip_serializing)]
    offset_unit: Option<OffsetUnit>,
    aspects: Vec<RecordAspect>,
    #[serde(skip_serializing_if = "Option::is_none")]
    implicit: Option<Vec<RecordAspect>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    translation_of: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct RecordAspect {
    #[serde(flatten)]
    place: Place,
    polarity: String,
    /// A name, or a list where a set gives one label several.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    category: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    opinions: Option<Vec<Place>>,
    /// The start and end, in `translation_of`, of the term that this one translates.
    #[serde(skip_serializing_if = "Option::is_none")]
    original: Option<(usize, usize)>,
}

#[derive(Serialize, Deserialize)]
struct Place {
    term: Option<String>,
    start: Option<usize>,
    end: Option<usize>,
}

pub fn parse(content: &str) -> Result<Vec<Example>> {
    let lines = content.lines().enumerate().filter(|(_, line)| !line.trim().is_empty());
    lines.map(|(index, line)| parse_line(line).with_context(|| format!("line {}", index + 1))).collect()
}

pub fn parse_line(line: &str) -> Result<Example> {
    let record: Record = serde_json::from_str(line)?;
    let schema = record.schema.as_deref().unwrap_or(SCHEMA);
    ensure!(schema == SCHEMA, "the schema is {schema}, and this release reads {SCHEMA}");
    let read = |aspects: &[RecordAspect], name: &str| -> Result<Vec<Aspect>> {
        let numbered = |(number, aspect)| label(&record, aspect).with_context(|| format!("{name} {number}"));
        (1..).zip(aspects).map(numbered).collect()
    };
    let labels = read(&record.aspects, "aspect")?;
    let mut opinions = BTreeMap::<_, Vec<_>>::new();
    for ((number, label), aspect) in (1..).zip(&labels).zip(&record.aspects) {
        let Some(places) = &aspect.opinions else { continue };
        let words = places.iter().map(|place| place.span(&record)).collect::<Result<Vec<_>>>();
        opinions
            .entry((label.span, label.polarity))
            .or_default()
            .extend(words.with_context(|| format!("an opinion of aspect {number}"))?);
    }
    let implicit = record.implicit.as_deref().map(|implicit| read(implicit, "implicit opinion")).transpose()?;
    let original_span = |(label, aspect): (&Aspect, &RecordAspect)| {
        let (start, end) = aspect.original?;
        Some((label.span, span_of_code_points(record.translation_of.as_deref()?, start, end)?))
    };
    let written = record.aspects.iter().chain(record.implicit.iter().flatten());
    let mut example = Example::default();
    for (label, RecordAspect { category, .. }) in labels.iter().chain(implicit.iter().flatten()).zip(written) {
        for name in category.as_array().map_or(std::slice::from_ref(category), Vec::as_slice) {
            example.add_category(Some(label.span), label.polarity, name.as_str());
        }
    }
    Ok(Example {
        original_spans: labels.iter().zip(&record.aspects).filter_map(original_span).collect(),
        labels,
        opinions,
        implicit,
        translation_of: record.translation_of,
        id: record
            .id
            .map(|id| serde_json::from_str(id.get()).unwrap_or_else(|_| id.get().to_owned()))
            .filter(|id: &String| !id.trim().is_empty()),
        lang: record.lang.map(|typed| language::tag(&typed).unwrap_or(typed)),
        text: record.text,
        ..example
    })
}

fn label(record: &Record, aspect: &RecordAspect) -> Result<Aspect> {
    let polarity = Polarity::parse(&aspect.polarity).context("the polarity must be positive, negative or neutral")?;
    Ok(Aspect::label(aspect.place.span(record)?, polarity))
}

impl Place {
    fn new(text: &str, span: ByteSpan) -> Self {
        let (start, end) = in_code_points(text, span);
        Self { term: Some(span.of(text).to_owned()), start: Some(start), end: Some(end) }
    }

    fn span(&self, Record { text, offset_unit, .. }: &Record) -> Result<ByteSpan> {
        Ok(match (self.start, self.end, self.term.as_deref()) {
            (Some(start), Some(end), term) => {
                let (span, as_utf16) = (
                    span_in(offset_unit.unwrap_or_default(), text, start, end),
                    span_in(OffsetUnit::Utf16, text, start, end),
                );
                let fits =
                    |span: ByteSpan| term.map_or_else(|| is_whole_words(text, span), |term| term == span.of(text));
                ensure!(
                    offset_unit.is_some() || span.is_some_and(fits) || !as_utf16.is_some_and(fits),
                    "{start} to {end} cuts a word, and fits if counted in UTF-16; say so with \"offset_unit\": \"utf16\""
                );
                let span = span.with_context(|| format!("{start} to {end} is not a span of the text"))?;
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
        })
    }
}

fn span_in(unit: OffsetUnit, text: &str, start: usize, end: usize) -> Option<ByteSpan> {
    let edge = |wanted| {
        let mut counter = OffsetCounter::new(text, unit);
        text.char_indices().map(|(at, _)| at).chain([text.len()]).find(|&at| counter.convert(at) == wanted)
    };
    Some(ByteSpan::new(edge(start)?, edge(end)?)).filter(|_| start < end)
}

fn in_code_points(text: &str, span: ByteSpan) -> (usize, usize) {
    let mut offsets = OffsetCounter::new(text, OffsetUnit::Codepoint);
    (offsets.convert(span.start), offsets.convert(span.end))
}

pub fn write(example: &Example, out: &mut impl Write) -> Result<()> {
    let place = |span: &ByteSpan| Place::new(&example.text, *span);
    let aspect = |label: &Aspect| {
        let original = example.translation_of.as_deref().zip(example.original_spans.get(&label.span));
        RecordAspect {
            place: place(&label.span),
            polarity: label.polarity.name().to_owned(),
            category: match example.categories_of(label) {
                [] => Value::Null,
                [name] => name.as_str().into(),
                names => names.into(),
            },
            opinions: example.opinions_of(label).map(|words| words.iter().map(place).collect()),
            original: original.map(|(text, &span)| in_code_points(text, span)),
        }
    };
    let record = Record {
        schema: Some(SCHEMA.to_owned()),
        id: example.id.as_ref().map(to_raw_value).transpose()?,
        lang: example.lang.clone(),
        text: example.text.clone(),
        offset_unit: None,
        aspects: example.labels.iter().map(aspect).collect(),
        implicit: example.implicit.as_ref().map(|implicit| implicit.iter().map(aspect).collect()),
        translation_of: example.translation_of.clone(),
    };
    Ok(writeln!(out, "{}", serde_json::to_string(&record)?)?)
}
