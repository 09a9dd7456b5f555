//! Holds events on disk until all are read, since a later one may edit or delete any earlier one.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, BufWriter, Seek};

use anyhow::{Context, Result};
use aspectd_core::checksum;

use super::event::Event;

const NO_ROOM: &str = "cannot keep the events in a temporary file; set TMPDIR to a folder with room for them";

pub struct Spool {
    file: BufWriter<File>,
    length: u64,
    newest: HashMap<String, i64>,
    /// By the hash of a key, how many events came before its last tombstone.
    deleted: HashMap<String, u64>,
}

#[derive(Default)]
pub struct LeftOut {
    pub superseded: u64,
    pub deleted: u64,
}

impl Spool {
    pub fn new() -> Result<Self> {
        let file = BufWriter::new(tempfile::tempfile().context(NO_ROOM)?);
        Ok(Self { file, length: 0, newest: HashMap::new(), deleted: HashMap::new() })
    }

    pub fn add(&mut self, key: Option<&[u8]>, event: &Event) -> Result<()> {
        if let Some(version) = event.version() {
            let newest = self.newest.entry(version.review).or_insert(version.offset);
            *newest = version.offset.max(*newest);
        }
        self.length += 1;
        serde_json::to_writer(&mut self.file, &(key.map(checksum), event)).context(NO_ROOM)
    }

    pub fn delete(&mut self, key: &[u8]) {
        self.deleted.insert(checksum(key), self.length);
    }

    /// Visits all but the events of deleted reviews and of earlier versions.
    pub fn current(self, mut visit: impl FnMut(Event)) -> Result<LeftOut> {
        let (mut file, mut left_out) = (self.file.into_inner().context(NO_ROOM)?, LeftOut::default());
        file.rewind()?;
        for (place, entry) in (0..).zip(serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter()) {
            let (key, event): (Option<String>, Event) = entry?;
            // A replay comes late, and must not bring a deleted review back.
            if key.and_then(|key| self.deleted.get(&key)).is_some_and(|&end| place < end || event.is_replay()) {
                left_out.deleted += 1;
            } else if event.version().is_some_and(|version| self.newest.get(&version.review) > Some(&version.offset)) {
                left_out.superseded += 1;
            } else {
                visit(event);
            }
        }
        Ok(left_out)
    }
}
