//! Holds events on disk until all are read, since a later one may be an edit of any earlier one.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, BufWriter, Seek};

use anyhow::{Context, Result};

use super::event::Event;

const NO_ROOM: &str = "cannot keep the events in a temporary file; set TMPDIR to a folder with room for them";

pub struct Spool {
    file: BufWriter<File>,
    newest: HashMap<String, i64>,
}

impl Spool {
    pub fn new() -> Result<Self> {
        Ok(Self { file: BufWriter::new(tempfile::tempfile().context(NO_ROOM)?), newest: HashMap::new() })
    }

    pub fn add(&mut self, event: &Event) -> Result<()> {
        if let Some(version) = event.version() {
            let newest = self.newest.entry(version.review).or_insert(version.offset);
            *newest = version.offset.max(*newest);
        }
        serde_json::to_writer(&mut self.file, event).context(NO_ROOM)
    }

    /// Visits all but the events of earlier versions, and says how many those were.
    pub fn newest(self, mut visit: impl FnMut(Event)) -> Result<u64> {
        let (mut file, mut superseded) = (self.file.into_inner().context(NO_ROOM)?, 0);
        file.rewind()?;
        for event in serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter() {
            let event: Event = event?;
            match event.version().is_some_and(|version| self.newest.get(&version.review) > Some(&version.offset)) {
                true => superseded += 1,
                false => visit(event),
            }
        }
        Ok(superseded)
    }
}
