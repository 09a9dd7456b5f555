//! Finds labelled files, tells their formats, and reads them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use aspectd_formats::InputSettings;
use aspectd_formats::encoding::read_text;
use aspectd_formats::files::FileReader;

use super::example::Example;
use super::{jsonl, mabsa, quads, semeval, sheet, structured, tools, triplets, words};

pub fn read_all(files: &[PathBuf]) -> Result<Vec<Example>> {
    let examples = files.iter().map(|file| read(file)).collect::<Result<Vec<_>>>()?.concat();
    let lost: usize = examples.iter().map(|example| example.lost_labels).sum();
    if lost > 0 {
        tracing::warn!("{lost} labels are malformed or name a term that is not in their text, and were left out");
    }
    Ok(examples)
}

/// For writing out again. A sentence that has lost a label would look fully labelled, and teach a
/// model to miss its aspect.
pub fn read_complete(files: &[PathBuf]) -> Result<Vec<Example>> {
    let mut examples = read_all(files)?;
    let incomplete = examples.extract_if(.., |example| example.lost_labels > 0).count();
    if incomplete > 0 {
        tracing::warn!("the {incomplete} sentences that had those labels were left out too");
    }
    Ok(examples)
}

enum Format {
    Jsonl,
    Semeval,
    Words,
    Mabsa,
    Triplets,
    Quads,
    Structured,
    Tools,
}

fn format_of(content: &str) -> Option<Format> {
    let first_line = content.lines().map(str::trim).find(|line| !line.is_empty())?;
    Some(match first_line {
        _ if first_line.starts_with(['{', '[']) && tools::is_export(content) => Format::Tools,
        _ if structured::is_structured(content, first_line) && !first_line.contains("\"aspects\"") => {
            Format::Structured
        }
        _ if first_line.contains("####[") && !first_line.starts_with("{\"") => match content {
            _ if content.lines().take(100).any(triplets::is_triplets) => Format::Triplets,
            _ if quads::is_quads(content) => Format::Quads,
            _ => Format::Mabsa,
        },
        _ if words::is_tagged_word(first_line) => Format::Words,
        _ if first_line.starts_with('<') => Format::Semeval,
        _ if first_line.starts_with('{') => Format::Jsonl,
        _ => return None,
    })
}

/// Whether the file looks like labelled data, as opposed to plain reviews.
pub fn is_labelled(path: &Path) -> Result<bool> {
    // A workbook, a Parquet file or a folder is no text, and whoever reads its reviews finds any fault.
    let (false, Ok(content)) = (sheet::is_sheet(path), read_text(path)) else { return Ok(sheet::is_sheet(path)) };
    Ok(match format_of(&content) {
        Some(Format::Jsonl) => content.lines().any(|line| jsonl::parse_line(line).is_ok()),
        Some(Format::Semeval) => content.contains("<sentence"),
        Some(Format::Tools) => tools::parse(&content).is_ok(),
        format => format.is_some(),
    })
}

/// Reads any file that `analyze` reads, as examples without labels.
pub fn read_reviews(path: &Path, input: &InputSettings) -> Result<Vec<Example>> {
    let mut examples = Vec::new();
    for entry in FileReader::new(input.clone()).files(&[path.to_owned()]) {
        let example = Example::from(entry.context("cannot read reviews")?.review);
        examples.push(Example { lang: example.lang.or_else(|| language_in_path(path)), ..example });
    }
    Ok(examples)
}

/// Reads a labelled file of any known format.
pub fn read(path: &Path) -> Result<Vec<Example>> {
    let parse = || {
        if sheet::is_sheet(path) {
            return sheet::read(path);
        }
        let content = read_text(path)?;
        ensure!(!content.trim().is_empty(), "the file is empty");
        match format_of(&content) {
            Some(Format::Mabsa) => mabsa::parse(&content, path),
            Some(Format::Words) => words::parse(&content),
            Some(Format::Semeval) => semeval::parse(&content),
            Some(Format::Jsonl) => jsonl::parse(&content),
            Some(Format::Triplets) => triplets::parse(&content),
            Some(Format::Quads) => quads::parse(&content),
            Some(Format::Structured) => structured::parse(&content),
            Some(Format::Tools) => tools::parse(&content),
            None => bail!(
                "not SemEval XML, JSON Lines, M-ABSA, triplets, quads, one word a line, a labelling tool's export or a sheet of labels; docs/training.md describes each"
            ),
        }
    };
    let mut examples = parse().with_context(|| format!("cannot read labelled data from {}", path.display()))?;
    let lang = language_in_path(path);
    for example in &mut examples {
        example.lang = example.lang.take().or_else(|| lang.clone());
        example.tidy();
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
