//! Reads files of events, and loads them into a store.

use std::path::PathBuf;

use anyhow::{Context, Result};
use aspectd_formats::files::json_records;
use crossbeam_channel::bounded;
use serde_json::Value;

use crate::event::Event;
use crate::keep::{Change, Loaded, Retention};
use crate::store::Store;

const ERRORS_SHOWN: u64 = 20;
const EVENTS_AT_ONCE: usize = 10_000;
const BYTES_AT_ONCE: usize = 16 << 20;

/// Tells of each record that is no event, and gives their number.
pub fn read(files: &[PathBuf], mut visit: impl FnMut(Event) -> Result<()>) -> Result<u64> {
    let mut bad = 0;
    for file in files {
        let (mut tombstones, failed) = (0, || format!("cannot read {}", file.display()));
        for record in json_records(file).with_context(failed)? {
            match record.with_context(failed)? {
                // This is how Kafka's console consumer prints one.
                (_, Ok(Value::Null)) => tombstones += 1,
                (place, fields) => match fields.and_then(|fields| Event::parse(fields, None)) {
                    Ok(event) => visit(event)?,
                    Err(error) => {
                        bad += 1;
                        if bad <= ERRORS_SHOWN {
                            eprintln!("error: {}: {place}: {error:#}", file.display());
                        }
                    }
                },
            }
        }
        if tombstones > 0 {
            let file = file.display();
            tracing::warn!(
                "{file} does not say which reviews its {tombstones} tombstones delete; read the topic itself"
            );
        }
    }
    Ok(bad)
}

/// Also gives the number of records that could not be read. What came before an error is stored.
pub fn load(store: &Store, files: &[PathBuf], retention: Retention) -> Result<(Loaded, u64)> {
    let (sender, batches) = bounded::<Vec<Change>>(0);
    std::thread::scope(|scope| {
        let reader = scope.spawn(move || {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            let bad = read(files, |event| {
                bytes += event.size();
                batch.push(Change::Event(Box::new(event)));
                if batch.len() >= EVENTS_AT_ONCE || bytes >= BYTES_AT_ONCE {
                    bytes = 0;
                    sender.send(std::mem::take(&mut batch)).ok().context("the store has failed")?;
                }
                Ok(())
            });
            let _ = sender.send(batch);
            bad
        });
        let mut loaded = Loaded::default();
        for batch in batches {
            loaded.add(store.apply(batch, retention)?);
        }
        Ok((loaded, reader.join().ok().context("the reading of the files has crashed")??))
    })
}
