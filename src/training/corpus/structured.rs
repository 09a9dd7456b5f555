//! Opinions by character offsets: the JSON of NoReC and SemEval-2022, and the same with offsets as numbers.

use anyhow::{Context, Result};
use aspectd_core::review::{ByteSpan, Polarity};
use serde::Deserialize;

use super::example::{Example, span_of_code_points};

#[derive(Deserialize)]
struct Record {
    #[serde(alias = "sent_id")]
    id: Option<String>,
    text: String,
    lang: Option<String>,
    opinions: Vec<Opinion>,
}

#[derive(Deserialize)]
struct Opinion {
    #[serde(alias = "Target")]
    target: Option<Place>,
    #[serde(alias = "Polar_expression")]
    expression: Option<Place>,
    #[serde(alias = "Polarity")]
    polarity: Option<String>,
    #[serde(default)]
    category: serde_json::Value,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected [start, end], or [[words…], [\"start:end\"…]]")]
enum Place {
    Offsets(usize, usize),
    /// The words of each part, and its offsets. All the parts and what lies between them are the span.
    Parts(serde::de::IgnoredAny, Vec<String>),
}

impl Place {
    /// The inner `None` is a place that the text does not have.
    fn span(&self, text: &str) -> Option<Option<ByteSpan>> {
        let offsets: Vec<usize> = match self {
            Self::Offsets(start, end) => vec![*start, *end],
            Self::Parts(_, parts) => {
                parts.iter().flat_map(|part| part.split(':')).filter_map(|offset| offset.parse().ok()).collect()
            }
        };
        Some(span_of_code_points(text, *offsets.iter().min()?, *offsets.iter().max()?))
    }
}

pub fn is_structured(content: &str, first_line: &str) -> bool {
    (first_line.starts_with('[') && content.contains("\"opinions\""))
        || serde_json::from_str::<Record>(first_line).is_ok()
}

/// An array of records, or one a line.
pub fn parse(content: &str) -> Result<Vec<Example>> {
    let records: Vec<Record> = match content.trim_start().starts_with('[') {
        true => serde_json::from_str(content)?,
        false => serde_json::Deserializer::from_str(content).into_iter().collect::<Result<_, _>>()?,
    };
    let examples =
        (1..).zip(records).map(|(number, record)| example(record).with_context(|| format!("record {number}")));
    let mut examples = examples.collect::<Result<Vec<_>>>()?;
    // What a file never gives, its makers did not look for.
    let has_words = examples.iter().any(|example| example.opinions.values().any(|words| !words.is_empty()));
    let has_implicit = examples.iter().any(|example| example.implicit.is_some());
    for example in &mut examples {
        example.opinions.retain(|_, _| has_words);
        example.implicit = has_implicit.then(|| example.implicit.take().unwrap_or_default());
    }
    Ok(examples)
}

fn example(Record { id, text, lang, opinions }: Record) -> Result<Example> {
    let mut example = Example { id, text, lang, ..Example::default() };
    for Opinion { target, expression, polarity, category } in opinions {
        let [target, words] = [target, expression].map(|place| place?.span(&example.text));
        match (polarity.as_deref(), target, words) {
            (Some("conflict"), ..) => example.has_conflict = true,
            (None, ..) | (_, Some(None), _) | (_, _, Some(None)) => example.lost_labels += 1,
            (Some(spelling), ..) => {
                let polarity = Polarity::parse(spelling).with_context(|| format!("unknown polarity {spelling:?}"))?;
                example.add_opinion(target.flatten(), words.flatten(), polarity);
                example.add_category(target.or(words).flatten(), polarity, category.as_str());
            }
        }
    }
    Ok(example)
}
