//! One self-contained HTML page from files of events.

mod counts;
mod page;
mod table;
mod timeline;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, ensure};
use aspectd_core::taxonomy::Taxonomy;
use aspectd_formats::encoding::as_utf8;
use aspectd_formats::files::JsonValues;
use aspectd_system::files;

use counts::Counts;

const ERRORS_SHOWN: u64 = 20;
const LARGEST_EVENT_BYTES: usize = 64 << 20;

/// `by` names fields of `meta`. Records that cannot be read fail the call, after the page is written.
pub fn write(events: &[PathBuf], out: Option<&Path>, taxonomy: Taxonomy, by: Vec<String>) -> Result<()> {
    files::ensure_apart("--out", out, events)?;
    let (mut counts, mut bad) = (Counts::new(taxonomy, by), 0);
    for file in events {
        read(file, &mut counts, &mut bad).with_context(|| format!("cannot read {}", file.display()))?;
    }
    ensure!(!counts.reviews.is_empty(), "there is no event to report on; it takes JSON Lines or a JSON array");
    for (field, _) in counts.meta.iter().filter(|(_, values)| values.as_ref().is_some_and(|values| values.is_empty())) {
        tracing::warn!("no event with an aspect has {field:?} in its meta");
    }
    files::write(out, page::html(&counts).as_bytes())?;
    ensure!(bad == 0, "the report leaves out {bad} records that could not be read");
    Ok(())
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
