//! Labels in a spreadsheet, where nobody counts offsets: a sentence a row with its terms under
//! `positive`, `negative` and `neutral`, or a term a row as SetFit has them.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use aspectd_core::review::{Aspect, ByteSpan, Polarity};
use aspectd_core::text::sentence_spans;
use aspectd_formats::InputSettings;
use aspectd_formats::files::{Entry, FileReader};
use aspectd_formats::tables::{Table, TableFormat, without_guard};
use serde_json::{Map, Value};

use super::example::{Example, is_whole_words, occurrences};

fn rows(path: &Path) -> impl Iterator<Item = Result<Entry>> + use<> {
    let mut reader = FileReader::new(InputSettings::default());
    (reader.choices.is_text_given, reader.choices.keeps_columns) = (true, true);
    reader.files(&[path.to_owned()]).map(|entry| Ok(entry?))
}

fn cell(entry: &Entry, name: &str) -> Option<String> {
    let (_, cell) = entry.columns.iter().find(|(column, _)| column.eq_ignore_ascii_case(name))?;
    Some(cell.as_str().map_or_else(
        || cell.as_number().map(ToString::to_string).unwrap_or_default(),
        |it| without_guard(it).to_owned(),
    ))
}

fn has_columns(entry: &Entry, names: [&str; 2]) -> bool {
    names.iter().all(|name| cell(entry, name).is_some())
}

pub fn is_sheet(path: &Path) -> bool {
    let is_table =
        |extension: &str| ["csv", "tsv", "xlsx", "xls"].iter().any(|known| extension.eq_ignore_ascii_case(known));
    let is_labelled =
        |first: Entry| has_columns(&first, ["positive", "negative"]) || has_columns(&first, ["span", "label"]);
    path.extension().and_then(|it| it.to_str()).is_some_and(is_table)
        && rows(path).take(20).flatten().next().is_some_and(is_labelled)
}

pub fn read(path: &Path) -> Result<Vec<Example>> {
    let mut examples = Vec::<Example>::new();
    for entry in rows(path) {
        let entry = entry?;
        let example =
            Example { text: without_guard(&entry.review.text).to_owned(), ..Example::from(entry.review.clone()) };
        let is_term_a_row = has_columns(&entry, ["span", "label"]);
        let earlier = examples.iter().rposition(|earlier| is_term_a_row && earlier.text == example.text);
        let index = earlier.unwrap_or(examples.len());
        examples.extend(earlier.is_none().then_some(example));
        add_labels(&mut examples[index], &entry, is_term_a_row).with_context(|| entry.place.clone())?;
    }
    examples.retain(|example| !example.text.trim().is_empty());
    Ok(examples)
}

fn add_labels(example: &mut Example, row: &Entry, is_term_a_row: bool) -> Result<()> {
    let text = |name| cell(row, name).unwrap_or_default().trim().to_owned();
    if is_term_a_row {
        if text("span").is_empty() || text("label") == "conflict" {
            return Ok(());
        }
        let polarity = Polarity::parse(&text("label")).context("the label must be positive, negative or neutral")?;
        let (term, ordinal) = (text("span"), text("ordinal").parse::<f64>().unwrap_or(0.0) as usize);
        let (start, _) =
            example.text.match_indices(&term).nth(ordinal).context("the span is not in the text so often")?;
        example.labels.push(Aspect::label(ByteSpan::new(start, start + term.len()), polarity));
        return Ok(());
    }
    let cells = Polarity::ALL.map(|polarity| (text(polarity.name()), polarity));
    let mut all = Vec::from_iter(
        cells
            .iter()
            .flat_map(|(cell, polarity)| terms(cell, &example.text).into_iter().map(move |term| (term, *polarity))),
    );
    // `room service` takes its place before `room` looks for one.
    all.sort_by_key(|(term, _)| std::cmp::Reverse(term.len()));
    for (term, polarity) in all {
        let span = place(example, term).with_context(|| format!("under {}", polarity.name()))?;
        example.labels.push(Aspect::label(span, polarity));
    }
    Ok(())
}

/// A term may itself hold a separator, as `fish &amp; chips` does, so the longest that the text has is taken.
fn terms<'a>(cell: &'a str, text: &str) -> Vec<&'a str> {
    let (mut found, mut rest) = (Vec::new(), cell);
    while !rest.trim().is_empty() {
        let mut ends = Vec::from_iter(
            rest.match_indices([';', '\n']).flat_map(|(at, _)| [at, at + 1]).chain([rest.len()]).take(16),
        );
        let is_entity = |end: usize| !rest[..end].ends_with(';') || rest[..end].contains('&');
        let first = ends[0];
        ends.retain(|&end| is_entity(end) && text.contains(rest[..end].trim()));
        let end = ends.pop().unwrap_or(first);
        found.extend(Some(rest[..end].trim()).filter(|term| !term.is_empty()));
        rest = rest[end..].trim_start_matches([';', '\n', ' ']);
    }
    found
}

/// `soup` is the first that has no label yet, and `soup (2)` the second of all.
fn place(example: &Example, term: &str) -> Result<ByteSpan> {
    let is_free = |span: &ByteSpan| example.labels.iter().all(|label| !label.span.overlaps(*span));
    let numbered = term.strip_suffix(')').and_then(|term| term.rsplit_once('('));
    let nth = numbered.and_then(|(term, number)| {
        occurrences(&example.text, term.trim()).get(number.parse::<usize>().ok()?.checked_sub(1)?).copied()
    });
    let mut places = occurrences(&example.text, term);
    places.retain(|&span| is_whole_words(&example.text, span));
    ensure!(
        !places.is_empty() || nth.is_some(),
        "a term is not in the text; copy each as it stands, with ; between them"
    );
    let Some(span) = places.into_iter().chain(nth).find(is_free) else {
        bail!("a term is given twice, or overlaps another")
    };
    Ok(span)
}

pub fn save(examples: &[Example], format: TableFormat, file: Option<&Path>) -> Result<()> {
    let mut table = Table::new(format)?;
    for example in examples {
        let (labels, mut sentences) = (example.disjoint_labels(), sentence_spans(&example.text));
        // What cleaning passes over may hold a label too.
        let starts = Vec::from_iter(sentences.iter().skip(1).map(|next| next.start).chain([example.text.len()]));
        let mut start = 0;
        for (sentence, next) in sentences.iter_mut().zip(starts) {
            *sentence = ByteSpan::new(start, start + example.text[start..next].trim_end().len());
            start = next;
        }
        // A row is never cut within a term.
        sentences.dedup_by(|next, kept| {
            let is_joined = labels.iter().any(|label| label.span.overlaps(*kept) && label.span.overlaps(*next));
            kept.end = if is_joined { next.end } else { kept.end };
            is_joined
        });
        for (number, sentence) in (1..).zip(&sentences) {
            let text = sentence.of(&example.text);
            let written = |label: &Aspect| {
                let own = ByteSpan::new(label.span.start.checked_sub(sentence.start)?, label.span.end - sentence.start);
                let term = text.get(own.start..own.end)?;
                match occurrences(text, term)[..] {
                    [only] if is_whole_words(text, only) => Some(term.to_owned()),
                    ref all => Some(format!("{term} ({})", 1 + all.iter().position(|span| *span == own)?)),
                }
            };
            let terms = |polarity| {
                Vec::from_iter(labels.iter().filter(|it| it.polarity == polarity).filter_map(written)).join("; ")
            };
            let id =
                example.id.as_ref().map(|id| if sentences.len() == 1 { id.clone() } else { format!("{id}#{number}") });
            let mut row = Map::from_iter([("text".to_owned(), Value::from(text))]);
            row.extend(Polarity::ALL.map(|polarity| (polarity.name().to_owned(), terms(polarity).into())));
            row.extend([("id".to_owned(), id.into()), ("lang".to_owned(), example.lang.clone().into())]);
            table.add(&row)?;
        }
    }
    table.save(file)
}
