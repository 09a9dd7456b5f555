//! The daemon's work on files: reviews in, and their events out in order.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use aspectd_core::review::{EventShape, Lease, ReviewEvent};
use aspectd_core::taxonomy::Taxonomy;
use aspectd_formats::OutputSettings;
use aspectd_formats::files::{Entries, Entry};
use aspectd_formats::tables::{Table, TableFormat, rows_of_opinions};
use aspectd_formats::wire::Encoder;
use aspectd_inference::engine::{EngineError, Engines, Lane};
use aspectd_inference::{Analyzer, ModelSettings};
use aspectd_registry::chosen_bundle;
use aspectd_system::{files, threads};
use crossbeam_channel::{Receiver, SendError, Sender, bounded};
use serde_json::{Map, Value};

/// A record takes a slot for each of these, so memory is bounded however long reviews are.
const SLOT_BYTES: usize = 1024;
const SLOTS: usize = 4096;

enum Slot {
    Review { place: String, columns: Map<String, Value>, outcome: Receiver<Result<ReviewEvent, EngineError>> },
    Problem(String),
    Filler,
}

pub struct Destination<'a> {
    /// Events as JSON Lines, if there is none.
    pub table: Option<TableFormat>,
    /// Standard output, if there is none.
    pub file: Option<&'a Path>,
}

/// Says whether every record was good.
pub fn analyze(
    entries: Entries,
    model: &ModelSettings,
    taxonomy: Taxonomy,
    output: &OutputSettings,
    to: Destination,
) -> Result<bool> {
    let engines = Engines::start(model, chosen_bundle)?;
    let shape = EventShape { quotes: output.quotes || to.table.is_some(), ..output.shape() };
    let analyzer = Analyzer { router: engines.router(Lane::Main), taxonomy: Arc::new(taxonomy), shape };
    let (sender, slots) = bounded(SLOTS);
    threads::spawn("read", move || feed(entries, &analyzer, &sender).is_ok())?;
    // A run that gives nothing but errors leaves an earlier result alone.
    let is_worth_saving = |(events, problems): (u64, u64)| events > 0 || problems == 0;
    let counts = match (to.table, to.file) {
        (Some(format), file) => {
            let mut table = Table::new(format)?;
            let counts = in_order(&slots, |event, columns| {
                rows_of_opinions(event, columns).try_for_each(|row| table.add(&row))
            })?;
            is_worth_saving(counts).then(|| table.save(file)).transpose()?;
            counts
        }
        (None, Some(file)) => {
            let draft = files::temporary()?;
            let counts = write_events(&slots, output, &draft)?;
            is_worth_saving(counts).then(|| files::copy(draft, Some(file))).transpose()?;
            counts
        }
        (None, None) => write_events(&slots, output, io::stdout().lock())?,
    };
    engines.log_discards();
    Ok(counts.1 == 0)
}

fn feed(mut entries: Entries, analyzer: &Analyzer, slots: &Sender<Slot>) -> Result<(), SendError<()>> {
    let send = |slot| slots.send(slot).map_err(|_| SendError(()));
    entries.try_for_each(|entry| match entry {
        Ok(Entry { review, origin, place, bytes, columns }) => {
            let (reply, outcome) = bounded(1);
            analyzer.submit(review, origin, Lease::default(), move |outcome| drop(reply.send(outcome)));
            send(Slot::Review { place, columns, outcome })?;
            (0..bytes / SLOT_BYTES).try_for_each(|_| send(Slot::Filler))
        }
        Err(problem) => send(Slot::Problem(problem.to_string())),
    })
}

fn write_events(slots: &Receiver<Slot>, output: &OutputSettings, out: impl Write) -> Result<(u64, u64)> {
    let (encoder, mut out) = (Encoder::json(output), BufWriter::new(out));
    let counts = in_order(slots, |event, _| {
        for line in encoder.encode(event) {
            out.write_all(&line?)?;
            out.write_all(b"\n")?;
        }
        // Someone may be typing, or piping a live stream.
        if slots.len() < SLOTS / 2 {
            out.flush()?;
        }
        Ok(())
    })?;
    out.flush()?;
    Ok(counts)
}

/// Gives the numbers of events and of problems.
fn in_order(
    slots: &Receiver<Slot>,
    mut write: impl FnMut(&ReviewEvent, &Map<String, Value>) -> Result<()>,
) -> Result<(u64, u64)> {
    let (mut events, mut problems) = (0, 0);
    for slot in slots {
        let problem = match slot {
            Slot::Filler => continue,
            Slot::Problem(problem) => problem,
            Slot::Review { place, columns, outcome } => match outcome.recv()? {
                Ok(event) => {
                    write(&event, &columns)?;
                    events += 1;
                    continue;
                }
                Err(EngineError::Review(cause)) => format!("{place}: {cause}"),
                Err(device) => return Err(device.into()),
            },
        };
        eprintln!("error: {problem}");
        problems += 1;
    }
    Ok((events, problems))
}
