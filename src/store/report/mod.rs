//! One self-contained HTML page from events.

mod counts;
mod event;
mod page;
mod spool;
mod table;
mod timeline;

use std::path::Path;

use anyhow::{Result, ensure};
use aspectd_core::taxonomy::Taxonomy;
use aspectd_formats::files::json_records;
use aspectd_system::files;
use serde_json::Value;

use counts::Counts;
use event::Event;
use spool::Spool;

const ERRORS_SHOWN: u64 = 20;

pub struct Report {
    spool: Spool,
    bad: u64,
}

impl Report {
    pub fn new() -> Result<Self> {
        Ok(Self { spool: Spool::new()?, bad: 0 })
    }

    pub fn add_file(&mut self, file: &Path) -> Result<()> {
        let mut tombstones = 0;
        for record in json_records(file)? {
            match record? {
                // This is how Kafka's console consumer prints one.
                (_, Ok(Value::Null)) => tombstones += 1,
                (place, fields) => self.add(None, fields, || format!("{}: {place}", file.display()))?,
            }
        }
        if tombstones > 0 {
            let file = file.display();
            tracing::warn!("{file} does not say which reviews its {tombstones} tombstones delete; use --from-topic");
        }
        Ok(())
    }

    /// Events with one key must come in their order. A bad one is told of by its `place`, and left out.
    pub fn add(&mut self, key: Option<&[u8]>, fields: Result<Value>, place: impl Fn() -> String) -> Result<()> {
        match fields.and_then(Event::parse) {
            Ok(event) => event.map_or(Ok(()), |event| self.spool.add(key, &event)),
            Err(error) => {
                self.bad += 1;
                if self.bad <= ERRORS_SHOWN {
                    eprintln!("error: {}: {error:#}", place());
                }
                Ok(())
            }
        }
    }

    pub fn delete(&mut self, key: &[u8]) {
        self.spool.delete(key);
    }

    /// `by` names fields of `meta`. Records that could not be read fail the call, after the page is written.
    pub fn write(self, out: Option<&Path>, taxonomy: Taxonomy, by: Vec<String>) -> Result<()> {
        let mut counts = Counts::new(taxonomy, by);
        counts.left_out = self.spool.current(|event| counts.add(&event))?;
        ensure!(
            !counts.reviews.is_empty() || counts.left_out.deleted > 0,
            "there is no event to report on; it takes JSON Lines or a JSON array"
        );
        for (field, _) in
            counts.meta.iter().filter(|(_, values)| values.as_ref().is_some_and(|values| values.is_empty()))
        {
            tracing::warn!("no event with an aspect has {field:?} in its meta");
        }
        files::write(out, page::html(&counts).as_bytes())?;
        ensure!(self.bad == 0, "the report leaves out {} records that could not be read", self.bad);
        Ok(())
    }
}
