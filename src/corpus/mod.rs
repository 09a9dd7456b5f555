//! Labelled data: reading it, keeping held-out sentences apart, and making more of it.

pub mod augment;
mod hold_out;
pub mod jsonl;
mod mabsa;
mod semeval;
pub mod words;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

pub use hold_out::HoldOut;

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
    /// Labels that could not be placed in the text. Such an example is scored but not taught.
    pub lost_labels: usize,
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
        ensure!(
            files.len() > before,
            "no file matches {pattern} in {}; --data names the folder that holds the data",
            root.display()
        );
    }
    Ok(files)
}

/// A two-letter code in the file's name (`restaurants-fr-test.xml`) or as its folder (`fr/dev.txt`).
fn language_in_path(path: &Path) -> Option<String> {
    let stem = path.file_stem()?.to_str()?.trim_start_matches("cs_");
    let folder = path.parent().and_then(Path::file_name).and_then(|name| name.to_str());
    stem.split(['-', '_', '.'])
        .chain(folder)
        .find(|part| isolang::Language::from_639_1(part).is_some())
        .map(str::to_owned)
}

/// The bytes between two code-point offsets, if they lie in order within the text.
fn span_of_code_points(text: &str, start: usize, end: usize) -> Option<ByteSpan> {
    let mut edges = text.char_indices().map(|(at, _)| at).chain([text.len()]);
    Some(ByteSpan::new(edges.nth(start)?, edges.nth(end.checked_sub(start)?.checked_sub(1)?)?))
}
