//! Writes examples in any of the formats that are read.

use std::path::Path;

use anyhow::Result;
use aspectd_formats::tables::TableFormat;
use aspectd_system::files;

use super::{Example, jsonl, mabsa, semeval, sheet, tools, words};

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
    /// Tasks for Label Studio
    LabelStudio,
    /// Tasks for doccano
    Doccano,
    /// A spreadsheet, a sentence a row
    Csv,
    /// The same as an Excel workbook
    Xlsx,
}

/// To standard output if there is no file.
pub fn save(examples: &[Example], format: LabelledFormat, file: Option<&Path>) -> Result<()> {
    if format != LabelledFormat::Jsonl
        && examples.iter().any(|example| !example.opinions.is_empty() || example.implicit.is_some())
    {
        tracing::warn!("this format holds no opinion words and no implicit opinions, so they were left out");
    }
    let (mut content, mut overlapping) = (Vec::new(), 0);
    let out = &mut content;
    match format {
        LabelledFormat::Jsonl => examples.iter().try_for_each(|example| jsonl::write(example, out))?,
        LabelledFormat::Semeval => semeval::write(examples, out)?,
        LabelledFormat::Mabsa => examples.iter().try_for_each(|example| mabsa::write(example, out))?,
        LabelledFormat::Words => examples.iter().try_for_each(|example| words::write(example, out))?,
        LabelledFormat::LabelStudio => tools::write_label_studio(examples, out)?,
        LabelledFormat::Doccano => examples.iter().try_for_each(|example| tools::write_doccano(example, out))?,
        LabelledFormat::Csv | LabelledFormat::Xlsx => {}
    }
    if !matches!(format, LabelledFormat::Jsonl | LabelledFormat::Semeval | LabelledFormat::Mabsa) {
        overlapping = examples.iter().map(|example| example.labels.len() - example.disjoint_labels().len()).sum();
        if examples.iter().any(|example| !example.categories.is_empty()) {
            tracing::warn!("this format holds no categories, so they were left out");
        }
    }
    if overlapping > 0 {
        tracing::warn!("{overlapping} labels overlap others, which this format cannot hold, and were left out");
    }
    match format {
        LabelledFormat::Csv => sheet::save(examples, TableFormat::Csv, file),
        LabelledFormat::Xlsx => sheet::save(examples, TableFormat::Xlsx, file),
        _ => files::write(file, &content),
    }
}
