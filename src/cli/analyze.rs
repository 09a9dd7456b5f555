//! `aspectd analyze`: files in, events out, in order.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use crossbeam_channel::{Receiver, SendError, Sender, bounded};

use super::flags::{FileFlags, ModelFlags};
use crate::config::{EventKind, Settings};
use crate::engine::{Engine, EngineError, Lane, Outcome, Router};
use crate::format::files::{FileReader, FileRecord};
use crate::format::wire::Encoder;
use crate::registry::chosen_bundle;
use crate::review::{OffsetUnit, Origin, ReviewEvent};
use crate::taxonomy::Taxonomy;
use crate::threads;

/// A record takes a slot for each of these, so memory is bounded however long reviews are.
const SLOT_BYTES: usize = 1024;
const SLOTS: usize = 4096;

#[derive(Args)]
pub struct Analyze {
    /// Files of reviews; standard input if there are none, or for -
    files: Vec<PathBuf>,
    /// One review to analyse
    #[arg(long, conflicts_with = "files", allow_hyphen_values = true)]
    text: Option<String>,
    #[command(flatten)]
    file: FileFlags,
    /// What offsets count
    #[arg(long)]
    offset_unit: Option<OffsetUnit>,
    /// What there is one event for
    #[arg(long)]
    events: Option<EventKind>,
    #[command(flatten)]
    model: ModelFlags,
}

enum Slot {
    Review { place: String, origin: Origin, outcome: Receiver<Outcome> },
    Problem(String),
    Filler,
}

impl Analyze {
    pub fn run(self, mut settings: Settings) -> Result<ExitCode> {
        self.model.apply(&mut settings);
        let reader = self.file.reader(&settings);
        let taxonomy = Taxonomy::new(&settings.taxonomy)?;
        let engine = Engine::start(&chosen_bundle(&settings.model)?, &settings)?;
        let (sender, slots) = bounded(SLOTS);
        let mut routed = Vec::new();
        for (key, route, settings) in settings.routes().filter(|(_, route, _)| route.topics.is_empty()) {
            let engine = chosen_bundle(&settings.model).and_then(|bundle| Engine::start(&bundle, &settings));
            routed.push((route.clone(), engine.with_context(|| format!("route {key}"))?));
        }
        let routes = routed.iter().map(|(route, engine)| (route.clone(), engine.intake(Lane::Main))).collect();
        let mut feeder = Feeder { router: Router::new(engine.intake(Lane::Main), routes), slots: sender, records: 0 };
        threads::spawn("read", move || match self.text {
            Some(text) => {
                let review = reader.mapping.plain_text(text.as_bytes()).map_err(|error| error.message);
                feeder.feed("--text", FileRecord { line: 1, bytes: text.into_bytes(), review })
            }
            None if self.files.is_empty() => feeder.feed_file(&reader, Path::new("-")),
            None => self.files.iter().try_for_each(|file| feeder.feed_file(&reader, file)),
        })?;
        let encoder = Encoder::json(self.events.unwrap_or(settings.output.events));
        let is_clean =
            write_events(&slots, &encoder, &taxonomy, self.offset_unit.unwrap_or(settings.output.offset_unit))?;
        routed.iter().map(|(_, engine)| engine).chain([&engine]).for_each(super::log_discards);
        Ok(super::status(is_clean))
    }
}

struct Feeder {
    router: Router,
    slots: Sender<Slot>,
    records: u64,
}

impl Feeder {
    fn feed_file(&mut self, reader: &FileReader, file: &Path) -> Result<(), SendError<Slot>> {
        let name = if file == Path::new("-") { "standard input".into() } else { file.to_string_lossy() };
        let records = match reader.open(file) {
            Ok(records) => records,
            Err(error) => return self.slots.send(Slot::Problem(format!("{name}: {error:#}"))),
        };
        for record in records {
            match record {
                Ok(record) => self.feed(&name, record)?,
                Err(error) => {
                    return self.slots.send(Slot::Problem(format!("{name}: the rest cannot be read: {error}")));
                }
            }
        }
        Ok(())
    }

    fn feed(&mut self, name: &str, record: FileRecord) -> Result<(), SendError<Slot>> {
        self.records += 1;
        let place = format!("{name}: line {}", record.line);
        self.slots.send(match record.review {
            Ok(mut review) => Slot::Review {
                place,
                origin: Origin::numbered(self.records, &record.bytes),
                outcome: self.router.choose(None, &mut review).enqueue(review),
            },
            Err(cause) => Slot::Problem(format!("{place}: {cause}")),
        })?;
        (0..record.bytes.len() / SLOT_BYTES).try_for_each(|_| self.slots.send(Slot::Filler))
    }
}

/// Says whether every record was good.
fn write_events(
    slots: &Receiver<Slot>,
    encoder: &Encoder,
    taxonomy: &Taxonomy,
    offset_unit: OffsetUnit,
) -> Result<bool> {
    let mut out = BufWriter::new(io::stdout().lock());
    let mut is_clean = true;
    for slot in slots {
        let problem = match slot {
            Slot::Filler => None,
            Slot::Problem(problem) => Some(problem),
            Slot::Review { place, origin, outcome } => match outcome.recv()? {
                Ok((review, analysis)) => {
                    let event = taxonomy.categorise(ReviewEvent::new(review, analysis, origin, offset_unit));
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
