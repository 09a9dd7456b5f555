//! Flags that several commands share. Each overrides a setting.

use std::io::{self, Stdout, Write};
use std::path::PathBuf;

use anyhow::Result;
use aspectd_formats::Mapping;
use aspectd_formats::files::{FileFormat, FileReader};
use aspectd_inference::{Constraint, Device};
use clap::Args;
use encoding_rs::Encoding;
use serde::Serialize;

use crate::settings::Settings;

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

/// As `--json` asks, or else with `for_people`.
pub fn print<T: Serialize>(
    figures: &T,
    as_json: bool,
    for_people: impl FnOnce(&mut Stdout, &T) -> io::Result<()>,
) -> Result<()> {
    if as_json {
        return Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(figures)?)?);
    }
    Ok(for_people(&mut io::stdout(), figures)?)
}
