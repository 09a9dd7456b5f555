//! Labelled data: getting, reading and writing it, keeping held-out sentences apart, and making more of it.

pub mod augment;
pub mod fetch;
mod hold_out;
mod jsonl;
mod mabsa;
mod semeval;
mod words;
mod write;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

pub use hold_out::{HoldOut, likeness};
pub use jsonl::parse_line;
pub use write::{LabelledFormat, write};

use crate::config::InputSettings;
use crate::format::Mapping;
use crate::format::encoding::read_text;
use crate::format::files::{FileReader, FileRecord};
use crate::review::{ByteSpan, Polarity, Review};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    pub span: ByteSpan,
    pub polarity: Polarity,
}

/// How exact a file's labels are, which decides what counts as a match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Matching {
    /// The same first and last character.
    #[default]
    Characters,
    /// The same first and last word.
    Words,
    /// The same term in lower case, anywhere in the text.
    Terms,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Example {
    pub id: Option<String>,
    pub text: String,
    pub lang: Option<String>,
    /// Public sets hold overlapping spans, and spans with two polarities.
    pub labels: Vec<Label>,
    pub matching: Matching,
    /// The sentence that this one translates, where the set says.
    pub translation_of: Option<String>,
    /// For each projected label's span, its span in `translation_of`.
    pub original_spans: BTreeMap<ByteSpan, ByteSpan>,
    /// Labels that could not be placed in the text. Such an example is scored but not taught.
    pub lost_labels: usize,
    /// Whether a term was both praised and blamed. That label is dropped.
    pub has_conflict: bool,
}

impl Example {
    /// Of labels that overlap, only the first.
    pub fn disjoint_labels(&self) -> Vec<Label> {
        let mut labels = self.labels.clone();
        labels.dedup_by(|next, kept| next.span.start < kept.span.end);
        labels
    }
}

pub fn read_all(files: &[PathBuf]) -> Result<Vec<Example>> {
    let examples = files.iter().map(|file| read(file)).collect::<Result<Vec<_>>>()?.concat();
    let lost: usize = examples.iter().map(|example| example.lost_labels).sum();
    if lost > 0 {
        tracing::warn!("{lost} labels are malformed or name a term that is not in their text, and were left out");
    }
    Ok(examples)
}

fn format_of(content: &str) -> Option<LabelledFormat> {
    let first_line = content.lines().map(str::trim).find(|line| !line.is_empty())?;
    if first_line.contains("####[") && !first_line.starts_with("{\"") {
        Some(LabelledFormat::Mabsa)
    } else if words::is_tagged_word(first_line) {
        Some(LabelledFormat::Words)
    } else if first_line.starts_with('<') {
        Some(LabelledFormat::Semeval)
    } else {
        first_line.starts_with('{').then_some(LabelledFormat::Jsonl)
    }
}

/// Whether the file looks like labelled data, as opposed to plain reviews.
pub fn is_labelled(path: &Path) -> Result<bool> {
    let content = read_text(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(match format_of(&content) {
        Some(LabelledFormat::Jsonl) => content.lines().any(|line| parse_line(line).is_ok()),
        Some(LabelledFormat::Semeval) => content.contains("<sentence"),
        format => format.is_some(),
    })
}

/// Reads any file that `analyze` reads, as examples without labels.
pub fn read_reviews(path: &Path, input: &InputSettings) -> Result<Vec<Example>> {
    let reader = FileReader { mapping: Mapping(input.clone()), format: None, encoding: None };
    let example = |record: io::Result<FileRecord>| {
        let FileRecord { line, review, .. } = record?;
        let Review { id, text, lang, .. } = review.map_err(|cause| anyhow!("line {line}: {cause}"))?;
        Ok(Example { id, text, lang: lang.or_else(|| language_in_path(path)), ..Example::default() })
    };
    let examples = reader.open(path).and_then(|records| records.map(example).collect());
    examples.with_context(|| format!("cannot read reviews from {}", path.display()))
}

/// Reads a labelled file of any known format.
pub fn read(path: &Path) -> Result<Vec<Example>> {
    let parse = || {
        let content = read_text(path)?;
        ensure!(!content.trim().is_empty(), "the file is empty");
        match format_of(&content) {
            Some(LabelledFormat::Mabsa) => mabsa::parse(&content, path),
            Some(LabelledFormat::Words) => words::parse(&content),
            Some(LabelledFormat::Semeval) => semeval::parse(&content),
            Some(LabelledFormat::Jsonl) => jsonl::parse(&content),
            None => bail!("not SemEval XML, JSON Lines, M-ABSA or one word a line; docs/training.md describes each"),
        }
    };
    let mut examples = parse().with_context(|| format!("cannot read labelled data from {}", path.display()))?;
    let lang = language_in_path(path);
    for example in &mut examples {
        example.lang = example.lang.take().or_else(|| lang.clone());
        example.labels.sort();
        example.labels.dedup();
    }
    Ok(examples)
}

/// The files that the patterns match below `root`, in order. Each pattern must match something.
pub fn find(root: &Path, patterns: &[String]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for pattern in patterns {
        let full = Path::new(&glob::Pattern::escape(&root.to_string_lossy())).join(pattern);
        let matched = glob::glob(&full.to_string_lossy()).with_context(|| format!("bad file pattern {pattern}"))?;
        let before = files.len();
        files.extend(matched.collect::<Result<Vec<_>, _>>()?);
        ensure!(files.len() > before || Path::new(pattern).is_relative(), "no file matches {pattern}");
        ensure!(
            files.len() > before,
            "no file matches {pattern} in {}; `aspectd data fetch` gets the public sets, and --data or train.data_dir names their folder",
            root.display()
        );
    }
    Ok(files)
}

/// A two-letter code that ends the name or comes before the split: `labels.fr.jsonl`,
/// `restaurants-fr-test.xml`, `fr/dev.txt`. Elsewhere, as in `my-labels`, it is likelier a word.
fn language_in_path(path: &Path) -> Option<String> {
    let mut parts = path.file_stem()?.to_str()?.rsplit(['-', '_', '.']);
    let mut code = parts.next()?;
    if ["train", "dev", "val", "test"].contains(&code) {
        code = parts.next().or_else(|| path.parent()?.file_name()?.to_str())?;
    }
    isolang::Language::from_639_1(code).map(|_| code.to_owned())
}

/// The bytes between two code-point offsets, if they lie in order within the text.
fn span_of_code_points(text: &str, start: usize, end: usize) -> Option<ByteSpan> {
    let mut edges = text.char_indices().map(|(at, _)| at).chain([text.len()]);
    Some(ByteSpan::new(edges.nth(start)?, edges.nth(end.checked_sub(start)?.checked_sub(1)?)?))
}
