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

use super::example::{Example, occurrences};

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
    if is_term_a_row && !text("span").is_empty() {
        let polarity = Polarity::parse(&text("label")).context("the label must be positive, negative or neutral")?;
        let mut places: Vec<_> =
            example.text.match_indices(&text("span")).map(|(at, term)| ByteSpan::new(at, at + term.len())).collect();
        places.extend(occurrences(&example.text, &text("span")));
        let span = places.get(text("ordinal").parse().unwrap_or(0)).context("the span is not in the text")?;
        example.labels.push(Aspect::label(*span, polarity));
    }
    for polarity in Polarity::ALL.into_iter().filter(|_| !is_term_a_row) {
        for term in text(polarity.name()).split([';', '\n']).map(str::trim).filter(|term| !term.is_empty()) {
            let span = place(example, term).with_context(|| format!("under {}", polarity.name()))?;
            example.labels.push(Aspect::label(span, polarity));
        }
    }
    Ok(())
}

/// `soup` is the first that has no label yet, and `soup (2)` the second of all.
fn place(example: &Example, term: &str) -> Result<ByteSpan> {
    let is_free = |span: &ByteSpan| example.labels.iter().all(|label| !label.span.overlaps(*span));
    let numbered = term.strip_suffix(')').and_then(|term| term.rsplit_once('('));
    let nth = numbered.and_then(|(term, number)| {
        occurrences(&example.text, term.trim()).get(number.parse::<usize>().ok()?.checked_sub(1)?).copied()
    });
    let places = occurrences(&example.text, term);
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
                    [_] => Some(term.to_owned()),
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
