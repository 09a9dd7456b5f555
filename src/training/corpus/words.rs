//! One word a line with its tag, and a blank line between sentences.

use std::io::Write;

use anyhow::{Context, Result};
use aspectd_core::review::{Aspect, ByteSpan, Polarity};
use unicode_segmentation::UnicodeSegmentation;

use super::{Example, Matching};

/// `None` for `O`; else whether the tag opens a new term, and its polarity.
fn parse_tag(tag: &str) -> Result<Option<(bool, Polarity)>> {
    if tag == "O" {
        return Ok(None);
    }
    let parsed = tag.split_once('-').filter(|(place, _)| ["T", "B", "I", "E", "S"].contains(place));
    let parsed = parsed.and_then(|(place, polarity)| Some((matches!(place, "B" | "S"), Polarity::parse(polarity)?)));
    parsed.map(Some).with_context(|| format!("unknown tag {tag:?}; expected O, or a tag such as T-POS or B-NEG"))
}

fn word_and_tag(line: &str) -> Option<(&str, &str)> {
    let mut columns = line.split(if line.contains('\t') { '\t' } else { ' ' }).map(str::trim);
    let (word, mut others) = (columns.next()?, columns.filter(|column| !column.is_empty()));
    // CoNLL-2003, as Label Studio writes it, has two more columns before the tag.
    Some((word, others.clone().next().filter(|tag| parse_tag(tag).is_ok()).or(others.next_back())?))
}

pub fn is_tagged_word(line: &str) -> bool {
    let is_of_columns = line.contains('\t')
        || line.contains(" -X- ")
        || line.split(' ').nth(1).is_some_and(|tag| parse_tag(tag).is_ok());
    is_of_columns && word_and_tag(line).is_some_and(|(_, tag)| parse_tag(tag).is_ok())
}

pub fn parse(content: &str) -> Result<Vec<Example>> {
    let mut examples = Vec::new();
    let blank = Example { matching: Matching::Words, ..Example::default() };
    let mut example = blank.clone();
    let mut is_in_term = false;
    for (index, line) in content.lines().chain([""]).enumerate() {
        if line.trim().is_empty() || line.starts_with("-DOCSTART-") {
            if !example.text.is_empty() {
                example.text.pop();
                examples.push(std::mem::replace(&mut example, blank.clone()));
            }
            is_in_term = false;
            continue;
        }
        let (word, tag) =
            word_and_tag(line).with_context(|| format!("line {}: expected a word, a tab and a tag", index + 1))?;
        let tag = parse_tag(tag).with_context(|| format!("line {}", index + 1))?;
        if word.is_empty() {
            continue;
        }
        let span = ByteSpan::new(example.text.len(), example.text.len() + word.len());
        example.text.extend([word, " "]);
        match (tag, example.labels.last_mut()) {
            (Some((false, _)), Some(label)) if is_in_term => {
                *label = Aspect::label(ByteSpan::new(label.span.start, span.end), label.polarity)
            }
            (Some((_, polarity)), _) => example.labels.push(Aspect::label(span, polarity)),
            (None, _) => {}
        }
        is_in_term = tag.is_some();
    }
    Ok(examples)
}

/// Words also break at the ends of each term.
pub fn write(example: &Example, out: &mut impl Write) -> Result<()> {
    let labels = example.disjoint_labels();
    let mut written = 0;
    let mut write_words = |span: ByteSpan, polarity: Option<Polarity>| {
        let words = span.of(&example.text).split_word_bounds().flat_map(str::split_whitespace);
        words.enumerate().try_for_each(|(index, word)| match polarity {
            Some(polarity) => {
                writeln!(out, "{word}\t{}-{}", if index == 0 { "B" } else { "I" }, polarity.name()[..3].to_uppercase())
            }
            None => writeln!(out, "{word}\tO"),
        })
    };
    for label in &labels {
        write_words(ByteSpan::new(written, label.span.start), None)?;
        write_words(label.span, Some(label.polarity))?;
        written = label.span.end;
    }
    write_words(ByteSpan::new(written, example.text.len()), None)?;
    Ok(writeln!(out)?)
}
