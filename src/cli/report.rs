//! `aspectd report`.

use std::fs::File;
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::config::{Settings, UsageError};
use crate::format::encoding::as_utf8;
use crate::report::{self, Counts};
use crate::taxonomy::Taxonomy;

const ERRORS_SHOWN: u64 = 20;

#[derive(Args)]
pub struct Report {
    /// Files with one event a line, as `analyze` or a Kafka consumer prints them; - is standard input
    #[arg(required = true, value_name = "EVENTS")]
    files: Vec<PathBuf>,
    /// Where to write the page; standard output by default
    #[arg(long, short, value_name = "FILE.html")]
    out: Option<PathBuf>,
    /// A field of meta to count by; repeat it for several. By default, every field with few values
    #[arg(long, value_name = "FIELD")]
    by: Vec<String>,
}

impl Report {
    pub fn run(self, settings: &Settings) -> Result<ExitCode> {
        let out = self.out.as_ref().and_then(|out| out.canonicalize().ok());
        let is_overwritten = out.is_some() && self.files.iter().any(|file| file.canonicalize().ok() == out);
        ensure!(!is_overwritten, UsageError("--out names one of the input files".to_owned()));
        let mut counts = Counts::new(Taxonomy::new(&settings.taxonomy)?, self.by);
        let mut bad = 0;
        for file in &self.files {
            read(file, &mut counts, &mut bad).with_context(|| format!("cannot read {}", file.display()))?;
        }
        ensure!(!counts.reviews.is_empty(), "there is no event to report on; it takes JSON Lines, one event a line");
        for (field, _) in
            counts.meta.iter().filter(|(_, values)| values.as_ref().is_some_and(|values| values.is_empty()))
        {
            tracing::warn!("no event with an aspect has {field:?} in its meta");
        }
        let page = report::html(&counts);
        match &self.out {
            Some(file) => std::fs::write(file, page).with_context(|| format!("cannot write {}", file.display()))?,
            None => io::stdout().write_all(page.as_bytes())?,
        }
        ensure!(bad == 0, "the report leaves out {bad} lines that could not be read");
        Ok(ExitCode::SUCCESS)
    }
}

fn read(file: &Path, counts: &mut Counts, bad: &mut u64) -> Result<()> {
    let input = if file == Path::new("-") { as_utf8(io::stdin(), None)? } else { as_utf8(File::open(file)?, None)? };
    for (number, line) in (1_u64..).zip(input.split(b'\n')) {
        // JSON has no bare carriage return, so one is a line's end.
        for event in line?.split(|&byte| byte == b'\r').filter(|event| !event.trim_ascii().is_empty()) {
            if let Err(error) = counts.add(event.strip_prefix("\u{feff}".as_bytes()).unwrap_or(event)) {
                *bad += 1;
                if *bad <= ERRORS_SHOWN {
                    eprintln!("error: {}: line {number}: {error:#}", file.display());
                }
            }
        }
    }
    Ok(())
}
