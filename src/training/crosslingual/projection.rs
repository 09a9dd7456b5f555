//! Translates labelled examples, and carries their labels over.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use aspectd_core::text::language::primary;
use aspectd_system::UsageError;

use super::marks::{Dropped, Marked};
use super::translation::Translator;
use crate::corpus::Example;

/// `marks` holds pairs of symbols. With no `from`, the examples name their language.
pub fn project(
    mut examples: Vec<Example>,
    from: Option<&str>,
    languages: &[String],
    marks: &str,
    translator: &Translator,
) -> Result<Vec<Example>> {
    let marks: Vec<char> = marks.chars().collect();
    let is_distinct =
        marks.iter().enumerate().all(|(index, mark)| !marks[..index].contains(mark) && !mark.is_whitespace());
    ensure!(
        is_distinct && marks.len().is_multiple_of(2),
        UsageError("--marks takes pairs of symbols, all different".to_owned())
    );
    let pairs: Vec<_> = marks.chunks(2).map(|pair| (pair[0], pair[1])).collect();
    examples.retain(|example| !example.text.trim().is_empty());
    let from = from.map_or_else(|| language_of(&examples), Ok)?;
    let marked: Vec<_> = examples.iter().map(|example| Marked::new(example, &pairs)).collect();
    let lines: Vec<&str> = marked.iter().flatten().map(|marked| &*marked.text).collect();
    let mut projected = Vec::new();
    for to in languages {
        let translations = translator.translate(&lines, from, to)?;
        let mut dropped = BTreeMap::from([(Dropped::MarksLost, 0), (Dropped::TooFewMarks, 0)]);
        let before = projected.len();
        for marked in &marked {
            match marked
                .as_ref()
                .map_err(|&reason| reason)
                .and_then(|marked| marked.recover(&translations[&marked.text], to))
            {
                Ok(example) => projected.push(example),
                Err(reason) => *dropped.entry(reason).or_default() += 1,
            }
        }
        let with_aspects = |examples: &[Example]| examples.iter().filter(|example| !example.labels.is_empty()).count();
        let kept = &projected[before..];
        tracing::info!(
            "{to}: kept {} of {} sentences, and {} of the {} with aspects; {} lost their marks and {} had too many aspects to mark",
            kept.len(),
            examples.len(),
            with_aspects(kept),
            with_aspects(&examples),
            dropped[&Dropped::MarksLost],
            dropped[&Dropped::TooFewMarks],
        );
        ensure!(
            with_aspects(kept) > 0 || (with_aspects(&examples) == 0 && !kept.is_empty()),
            "no sentence kept its marks in {to}; try other --marks, or another translator"
        );
    }
    Ok(projected)
}

fn language_of(examples: &[Example]) -> Result<&str> {
    let languages: BTreeSet<_> = examples.iter().filter_map(|example| example.lang.as_deref()).map(primary).collect();
    ensure!(
        languages.len() <= 1,
        UsageError(format!("the files hold the languages {languages:?}; project each by itself, or give --from"))
    );
    Ok(languages.first().unwrap_or(&"en"))
}
