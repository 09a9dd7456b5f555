//! `aspectd report`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Error, Result, ensure};
use clap::Args;

use crate::config::Settings;
use crate::format::encoding::as_utf8;
use crate::format::files::JsonValues;
use crate::report::{self, Counts};
use crate::taxonomy::Taxonomy;

const ERRORS_SHOWN: u64 = 20;
const LARGEST_EVENT_BYTES: usize = 64 << 20;

#[derive(Args)]
pub struct Report {
    /// Files of events, as JSON Lines or a JSON array; - is standard input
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
        super::flags::ensure_apart("--out", self.out.as_deref(), &self.files)?;
        let mut counts = Counts::new(Taxonomy::new(&settings.taxonomy)?, self.by);
        let mut bad = 0;
        for file in &self.files {
            read(file, &mut counts, &mut bad).with_context(|| format!("cannot read {}", file.display()))?;
        }
        ensure!(!counts.reviews.is_empty(), "there is no event to report on; it takes JSON Lines or a JSON array");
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
        ensure!(bad == 0, "the report leaves out {bad} records that could not be read");
        Ok(ExitCode::SUCCESS)
    }
}

fn read(file: &Path, counts: &mut Counts, bad: &mut u64) -> Result<()> {
    let input = if file == Path::new("-") { as_utf8(io::stdin(), None)? } else { as_utf8(File::open(file)?, None)? };
    for value in JsonValues::new(input, LARGEST_EVENT_BYTES) {
        let (line, value) = value?;
        let add = |event: Vec<u8>| counts.add(event.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&event));
        if let Err(error) = value.map_err(Error::msg).and_then(add) {
            *bad += 1;
            if *bad <= ERRORS_SHOWN {
                eprintln!("error: {}: line {line}: {error:#}", file.display());
            }
        }
    }
    Ok(())
}
