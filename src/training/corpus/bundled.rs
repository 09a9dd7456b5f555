//! The parts of the project's corpus that are in the binary, so that retraining needs no download.

use std::io;

use anyhow::Result;
use aspectd_formats::encoding::as_utf8;
use serde::{Deserialize, Serialize};

use super::{Example, jsonl};

static TRAIN: [&[u8]; 2] =
    [include_bytes!("../builtin/posts.jsonl.gz"), include_bytes!("../builtin/everyday.jsonl.gz")];
static DEV: [&[u8]; 2] =
    [include_bytes!("../builtin/posts-dev.jsonl.gz"), include_bytes!("../builtin/dev-plain.jsonl.gz")];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Train,
    Dev,
}

impl Part {
    pub fn files(self) -> [&'static [u8]; 2] {
        match self {
            Self::Train => TRAIN,
            Self::Dev => DEV,
        }
    }
}

pub fn read(file: &'static [u8]) -> Result<Vec<Example>> {
    let mut examples = jsonl::parse(&io::read_to_string(as_utf8(file, None)?)?)?;
    examples.iter_mut().for_each(Example::tidy);
    Ok(examples)
}
