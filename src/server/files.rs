//! The daemon's work on files: reviews in, and their events out in order.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use anyhow::Result;
use aspectd_core::review::Lease;
use aspectd_core::taxonomy::Taxonomy;
use aspectd_formats::OutputSettings;
use aspectd_formats::files::{Entries, Entry};
use aspectd_formats::wire::Encoder;
use aspectd_inference::engine::{EngineError, Engines, Lane};
use aspectd_inference::{Analysed, Analyzer, ModelSettings};
use aspectd_registry::chosen_bundle;
use aspectd_system::threads;
use crossbeam_channel::{Receiver, SendError, Sender, bounded};

/// A record takes a slot for each of these, so memory is bounded however long reviews are.
const SLOT_BYTES: usize = 1024;
const SLOTS: usize = 4096;

enum Slot {
    Review { place: String, outcome: Receiver<Result<Analysed, EngineError>> },
    Problem(String),
    Filler,
}

/// Says whether every record was good.
pub fn analyze(entries: Entries, model: &ModelSettings, taxonomy: Taxonomy, output: &OutputSettings) -> Result<bool> {
    let engines = Engines::start(model, chosen_bundle)?;
    let analyzer = Analyzer { router: engines.router(Lane::Main), taxonomy: Arc::new(taxonomy), shape: output.shape() };
    let (sender, slots) = bounded(SLOTS);
    threads::spawn("read", move || feed(entries, &analyzer, &sender))?;
    let is_clean = write_events(&slots, &Encoder::json(output))?;
    engines.log_discards();
    Ok(is_clean)
}

fn feed(mut entries: Entries, analyzer: &Analyzer, slots: &Sender<Slot>) -> Result<(), SendError<Slot>> {
    entries.try_for_each(|entry| match entry {
        Ok(Entry { review, origin, place, bytes }) => {
            let (reply, outcome) = bounded(1);
            analyzer.submit(review, origin, Lease::default(), move |outcome| drop(reply.send(outcome)));
            slots.send(Slot::Review { place, outcome })?;
            (0..bytes / SLOT_BYTES).try_for_each(|_| slots.send(Slot::Filler))
        }
        Err(problem) => slots.send(Slot::Problem(problem.to_string())),
    })
}

fn write_events(slots: &Receiver<Slot>, encoder: &Encoder) -> Result<bool> {
    let mut out = BufWriter::new(io::stdout().lock());
    let mut is_clean = true;
    for slot in slots {
        let problem = match slot {
            Slot::Filler => None,
            Slot::Problem(problem) => Some(problem),
            Slot::Review { place, outcome } => match outcome.recv()? {
                Ok(Analysed { event, .. }) => {
                    for line in encoder.encode(&event) {
                        out.write_all(&line?)?;
                        out.write_all(b"\n")?;
                    }
                    None
                }
                Err(EngineError::Review(cause)) => Some(format!("{place}: {cause}")),
                Err(device) => return Err(device.into()),
            },
        };
        if let Some(problem) = problem {
            eprintln!("error: {problem}");
            is_clean = false;
        }
        // Someone may be typing, or piping a live stream.
        if slots.is_empty() {
            out.flush()?;
        }
    }
    out.flush()?;
    Ok(is_clean)
}
