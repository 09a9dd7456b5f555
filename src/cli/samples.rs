//! The sample reviews inside the binary.

use std::path::Path;

use anyhow::Result;

use crate::config::InputSettings;
use crate::format::Mapping;
use crate::format::files::{FileReader, Records};

const SAMPLES: &str = include_str!("../../config/sample-reviews.jsonl");

pub fn records() -> Result<Records> {
    let reader = FileReader { mapping: Mapping(InputSettings::default()), format: None, encoding: None };
    reader.read(SAMPLES.as_bytes(), Path::new("samples.jsonl"))
}
