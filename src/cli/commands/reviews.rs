//! `analyze` and `categorize`.

use std::io::{self, BufRead, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use aspectd_core::review::OffsetUnit;
use aspectd_core::taxonomy::NO_CATEGORY;
use aspectd_core::text::{harmless, language};
use aspectd_formats::EventKind;
use aspectd_formats::encoding::as_utf8;
use aspectd_formats::tables::TableFormat;
use aspectd_server::files::Destination;
use aspectd_system::{UsageError, files};
use clap::{Args, ValueEnum};

use super::flags::{FileFlags, ModelFlags, TaxonomyFlag, format_of};
use super::status::Status;
use crate::settings::Settings;

#[derive(Args)]
pub struct Analyze {
    /// Files or folders of reviews; standard input if there are none, or for -
    files: Vec<PathBuf>,
    /// One review to analyse
    #[arg(long, conflicts_with = "files", allow_hyphen_values = true)]
    text: Option<String>,
    /// What to write: events, or a table with a row for each opinion; by default as --out is named, else jsonl
    #[arg(long, value_name = "FORMAT")]
    to: Option<Written>,
    /// Where to write; standard output by default
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// What offsets count
    #[arg(long)]
    offset_unit: Option<OffsetUnit>,
    /// Put each aspect's sentence into its event
    #[arg(long)]
    quotes: bool,
    /// What there is one event for
    #[arg(long)]
    events: Option<EventKind>,
    #[command(flatten)]
    taxonomy: TaxonomyFlag,
    #[command(flatten)]
    file: FileFlags,
    #[command(flatten)]
    model: ModelFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Written {
    Jsonl,
    Csv,
    Xlsx,
    Parquet,
}

impl Analyze {
    pub fn run(self, mut settings: Settings) -> Result<Status> {
        self.model.apply(&mut settings);
        self.taxonomy.apply(&mut settings)?;
        settings.output.events = self.events.unwrap_or(settings.output.events);
        settings.output.offset_unit = self.offset_unit.unwrap_or(settings.output.offset_unit);
        settings.output.quotes |= self.quotes;
        files::ensure_apart("--out", self.out.as_deref(), &self.files)?;
        let table = match self.to.or_else(|| format_of(self.out.as_deref())) {
            None | Some(Written::Jsonl) => None,
            Some(Written::Csv) => Some(TableFormat::Csv),
            Some(Written::Xlsx) => Some(TableFormat::Xlsx),
            Some(Written::Parquet) => Some(TableFormat::Parquet),
        };
        let extension = self.out.as_deref().and_then(|out| out.extension()?.to_str()).unwrap_or_default();
        let is_misnamed = self.to.is_none() && ["tsv", "xls", "ods"].contains(&&*extension.to_lowercase());
        ensure!(!is_misnamed, UsageError("--out writes tables as .csv, .xlsx or .parquet".to_owned()));
        let is_unreadable =
            table.is_some_and(|table| table != TableFormat::Csv) && self.out.is_none() && io::stdout().is_terminal();
        ensure!(!is_unreadable, UsageError("this format is not for a terminal; name a file with --out".to_owned()));
        let mut reader = self.file.reader(&settings);
        reader.choices.keeps_columns = table.is_some();
        let entries = match self.text {
            Some(text) => reader.text(text, "--text"),
            None if self.files.is_empty() => reader.files(&["-".into()]),
            None => reader.files(&self.files),
        };
        let to = Destination { table, file: self.out.as_deref() };
        aspectd_server::files::analyze(entries, &settings.model, settings.taxonomy()?, &settings.output, to)
            .map(Status::of)
    }
}

#[derive(Args)]
pub struct Categorize {
    /// The terms; by default one a line on standard input
    terms: Vec<String>,
    /// The language of the review that they would be in
    #[arg(long, default_value = "und", value_parser = |typed: &str| language::tag(typed).ok_or("not a language's code"))]
    lang: String,
    #[command(flatten)]
    taxonomy: TaxonomyFlag,
}

impl Categorize {
    pub fn run(self, mut settings: Settings) -> Result<()> {
        self.taxonomy.apply(&mut settings)?;
        let taxonomy = settings.taxonomy()?;
        ensure!(!taxonomy.is_empty(), UsageError("there is no taxonomy; try --taxonomy restaurant".to_owned()));
        let show = |term: &str| {
            let category = taxonomy.category(term, &self.lang).unwrap_or(NO_CATEGORY);
            writeln!(io::stdout(), "{}\t{}", harmless(category), harmless(term))
        };
        if self.terms.is_empty() {
            as_utf8(io::stdin(), None)?.lines().try_for_each(|line| show(&line?))?;
        }
        self.terms.iter().try_for_each(|term| show(term))?;
        Ok(())
    }
}
