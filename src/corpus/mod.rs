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
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

pub use hold_out::{HoldOut, likeness};
pub use jsonl::parse_line;
pub use write::{LabelledFormat, write};

use crate::format::encoding::read_text;
use crate::review::{ByteSpan, Polarity};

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
    Ok(files.iter().map(|file| read(file)).collect::<Result<Vec<_>>>()?.concat())
}

/// Reads a labelled file of any known format.
pub fn read(path: &Path) -> Result<Vec<Example>> {
    let parse = || {
        let content = read_text(path)?;
        let first_line = content.lines().map(str::trim).find(|line| !line.is_empty()).context("the file is empty")?;
        if first_line.contains("####[") && !first_line.starts_with("{\"") {
            mabsa::parse(&content, path)
        } else if words::is_tagged_word(first_line) {
            words::parse(&content)
        } else if first_line.starts_with('<') {
            semeval::parse(&content)
        } else if first_line.starts_with('{') {
            jsonl::parse(&content)
        } else {
            bail!("not SemEval XML, JSON Lines, M-ABSA or one word a line; docs/training.md describes each")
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
