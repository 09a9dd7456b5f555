//! One self-contained HTML page from files of events.

mod counts;
mod event;
mod page;
mod spool;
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
use event::Event;
use spool::Spool;

const ERRORS_SHOWN: u64 = 20;
const LARGEST_EVENT_BYTES: usize = 64 << 20;

/// `by` names fields of `meta`. Records that cannot be read fail the call, after the page is written.
pub fn write(events: &[PathBuf], out: Option<&Path>, taxonomy: Taxonomy, by: Vec<String>) -> Result<()> {
    files::ensure_apart("--out", out, events)?;
    let (mut spool, mut bad) = (Spool::new()?, 0);
    for file in events {
        read(file, &mut spool, &mut bad).with_context(|| format!("cannot read {}", file.display()))?;
    }
    let mut counts = Counts::new(taxonomy, by);
    counts.superseded = spool.newest(|event| counts.add(&event))?;
    ensure!(!counts.reviews.is_empty(), "there is no event to report on; it takes JSON Lines or a JSON array");
    for (field, _) in counts.meta.iter().filter(|(_, values)| values.as_ref().is_some_and(|values| values.is_empty())) {
        tracing::warn!("no event with an aspect has {field:?} in its meta");
    }
    files::write(out, page::html(&counts).as_bytes())?;
    ensure!(bad == 0, "the report leaves out {bad} records that could not be read");
    Ok(())
}

fn read(file: &Path, spool: &mut Spool, bad: &mut u64) -> Result<()> {
    let input = if file == Path::new("-") { as_utf8(io::stdin(), None)? } else { as_utf8(File::open(file)?, None)? };
    for value in JsonValues::new(input, LARGEST_EVENT_BYTES) {
        let (line, value) = value?;
        let parse = |json: Vec<u8>| Event::parse(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&json));
        match value.map_err(Error::msg).and_then(parse) {
            Ok(event) => event.map_or(Ok(()), |event| spool.add(&event))?,
            Err(error) => {
                *bad += 1;
                if *bad <= ERRORS_SHOWN {
                    eprintln!("error: {}: line {line}: {error:#}", file.display());
                }
            }
        }
    }
    Ok(())
}
