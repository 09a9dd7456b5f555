//! The sample reviews inside the binary.

use aspectd_formats::InputSettings;
use aspectd_formats::files::{Entries, FileReader};

const SAMPLES: &str = include_str!("builtin/sample-reviews.jsonl");

pub fn entries() -> Entries {
    FileReader::new(InputSettings::default()).read(SAMPLES.as_bytes(), "samples.jsonl")
}
