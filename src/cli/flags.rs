//! Flags that several commands share. Each overrides a setting.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use encoding_rs::Encoding;

use crate::config::{Settings, UsageError};
use crate::format::Mapping;
use crate::format::files::{FileFormat, FileReader};
use crate::model::Device;
use crate::model::generator::Constraint;

/// Refuses an output that would overwrite an input.
pub fn ensure_apart(flag: &str, out: Option<&Path>, inputs: &[PathBuf]) -> Result<()> {
    let out = out.and_then(|out| out.canonicalize().ok());
    let is_overwritten = out.is_some() && inputs.iter().any(|file| file.canonicalize().ok() == out);
    ensure!(!is_overwritten, UsageError(format!("{flag} names one of the input files")));
    Ok(())
}

#[derive(Args)]
pub struct ModelFlags {
    /// A model bundle to use in place of the registry's live one, or the bundled one
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    /// Where the model runs
    #[arg(long)]
    device: Option<Device>,
    /// What a generator may write
    #[arg(long)]
    decoding: Option<Constraint>,
}

impl ModelFlags {
    pub fn apply(self, settings: &mut Settings) {
        settings.model.path = self.model.or(settings.model.path.take());
        settings.model.device = self.device.unwrap_or(settings.model.device);
        settings.model.decoding = self.decoding.unwrap_or(settings.model.decoding);
    }
}

#[derive(Args)]
pub struct KafkaFlags {
    /// The Kafka brokers, with commas between
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    brokers: Vec<String>,
}

impl KafkaFlags {
    pub fn apply(self, settings: &mut Settings) {
        if !self.brokers.is_empty() {
            settings.kafka.brokers = self.brokers;
        }
    }
}

#[derive(Args)]
pub struct FileFlags {
    /// The input's format; detected by default
    #[arg(long)]
    format: Option<FileFormat>,
    /// The column or field that holds the text; repeat it to join several
    #[arg(long, value_name = "NAME")]
    text_field: Vec<String>,
    /// The input's encoding, such as windows-1252, if it is neither UTF-8 nor UTF-16
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
}

fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .ok_or("not a known encoding; examples are windows-1252, shift_jis and gbk")
}

impl FileFlags {
    pub fn reader(self, settings: &Settings) -> FileReader {
        let mut input = settings.input.clone();
        if !self.text_field.is_empty() {
            input.text_fields = self.text_field;
        }
        FileReader {
            mapping: Mapping(input),
            format: self.format,
            encoding: self.encoding.filter(|&encoding| encoding != encoding_rs::UTF_8),
        }
    }
}
