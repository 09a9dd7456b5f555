//! Writes examples in any of the formats that are read.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use aspectd_system::files;

use super::{Example, jsonl, mabsa, semeval, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum LabelledFormat {
    /// aspectd's own JSON Lines
    Jsonl,
    /// SemEval-2016 XML
    Semeval,
    /// One word a line, with B- and I- tags
    Words,
    /// M-ABSA's text and triples
    Mabsa,
}

/// Gives the number of labels that the format could not hold.
pub fn write(examples: &[Example], format: LabelledFormat, out: &mut impl Write) -> Result<usize> {
    match format {
        LabelledFormat::Jsonl => examples.iter().try_for_each(|example| jsonl::write(example, out))?,
        LabelledFormat::Semeval => semeval::write(examples, out)?,
        LabelledFormat::Mabsa => examples.iter().try_for_each(|example| mabsa::write(example, out))?,
        LabelledFormat::Words => return examples.iter().map(|example| words::write(example, out)).sum(),
    }
    Ok(0)
}

/// To standard output if there is no file.
pub fn save(examples: &[Example], format: LabelledFormat, file: Option<&Path>) -> Result<()> {
    if format != LabelledFormat::Jsonl
        && examples.iter().any(|example| !example.opinions.is_empty() || example.implicit.is_some())
    {
        tracing::warn!("this format holds no opinion words and no implicit opinions, so they were left out");
    }
    let mut content = Vec::new();
    let overlapping = write(examples, format, &mut content)?;
    if overlapping > 0 {
        tracing::warn!("{overlapping} labels overlap others, which this format cannot hold, and were left out");
    }
    files::write(file, &content)
}
