//! Flags that several commands share. Each overrides a setting.

use std::io::{self, Stdout, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use aspectd_core::taxonomy::Preset;
use aspectd_formats::files::{FileFormat, FileReader, Selection};
use aspectd_formats::{DateOrder, Envelope};
use aspectd_inference::{Builtin, Constraint, Device};
use aspectd_system::{Secret, UsageError};
use clap::{Args, ValueEnum};
use encoding_rs::Encoding;
use serde::Serialize;

use crate::settings::Settings;

#[derive(Args)]
#[command(next_help_heading = "The model")]
pub struct ModelFlags {
    /// A model bundle to use in place of the registry's live one, or the bundled one
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    #[command(flatten)]
    builtin: BuiltinFlag,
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
        self.builtin.apply(settings);
        settings.model.device = self.device.unwrap_or(settings.model.device);
        settings.model.decoding = self.decoding.unwrap_or(settings.model.decoding);
    }
}

#[derive(Args)]
pub struct BuiltinFlag {
    /// Which bundled model serves where there is no other. Only `open` may be used commercially
    #[arg(long)]
    builtin: Option<Builtin>,
}

impl BuiltinFlag {
    pub fn apply(self, settings: &mut Settings) {
        settings.model.builtin = self.builtin.unwrap_or(settings.model.builtin);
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
pub struct StoreFlag {
    /// The store: a SQLite file's path, or postgres://…
    #[arg(long, value_name = "URL")]
    store: Option<String>,
}

impl StoreFlag {
    pub fn apply(self, settings: &mut Settings) {
        settings.store.url = self.store.map(Secret::new).or(settings.store.url.take());
    }
}

#[derive(Args)]
pub struct TaxonomyFlag {
    /// The categories: restaurant, hotel, shop, app, or a file
    #[arg(long, value_name = "NAME|FILE")]
    taxonomy: Option<PathBuf>,
}

impl TaxonomyFlag {
    pub fn apply(self, settings: &mut Settings) -> Result<(), UsageError> {
        let Some(given) = self.taxonomy else { return Ok(()) };
        let preset = given.to_str().and_then(|name| Preset::from_str(name, true).ok());
        if preset.is_none() && !given.exists() {
            let given = given.display();
            return Err(UsageError(format!(
                "--taxonomy {given} is no file, nor one of restaurant, hotel, shop and app"
            )));
        }
        let taxonomy = &mut settings.taxonomy;
        (taxonomy.preset, taxonomy.file, taxonomy.categories) =
            (preset, preset.is_none().then_some(given), Default::default());
        Ok(())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Reading files")]
pub struct FileFlags {
    /// The format of the input, if it is text; detected by default. That of the output is --to
    #[arg(long)]
    format: Option<FileFormat>,
    /// The column or field that holds the text; repeat it to join several. The usual ones are known
    #[arg(long, value_name = "NAME")]
    text_field: Vec<String>,
    /// One that says what the customer liked
    #[arg(long, value_name = "NAME")]
    liked_field: Vec<String>,
    /// One that says what the customer disliked
    #[arg(long, value_name = "NAME")]
    disliked_field: Vec<String>,
    /// The one that holds the review's id
    #[arg(long, value_name = "NAME")]
    id_field: Option<String>,
    /// The one that holds its date
    #[arg(long, value_name = "NAME")]
    timestamp_field: Option<String>,
    /// The one that holds its language
    #[arg(long, value_name = "NAME")]
    lang_field: Option<String>,
    /// The one that holds its stars
    #[arg(long, value_name = "NAME")]
    rating_field: Option<String>,
    /// One to copy into meta; repeat it for several
    #[arg(long, value_name = "NAME")]
    meta_field: Vec<String>,
    /// How to read a date such as 03/01/2026, if the file does not show it
    #[arg(long)]
    date_order: Option<DateOrder>,
    /// The table has no header, so fields are column numbers, from 1
    #[arg(long)]
    no_header: bool,
    /// Each record holds an array of reviews in this field
    #[arg(long, value_name = "FIELD", conflicts_with = "envelope")]
    each: Option<String>,
    /// What each record is wrapped in
    #[arg(long)]
    envelope: Option<Envelope>,
    /// Read only the first N records
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Draw N reviews at random, the same ones on every run
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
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
        let (mut input, is_text_named) = (settings.input.clone(), !self.text_field.is_empty());
        let lists = [
            (&mut input.text_fields, self.text_field),
            (&mut input.liked_fields, self.liked_field),
            (&mut input.disliked_fields, self.disliked_field),
            (&mut input.meta_fields, self.meta_field),
        ];
        lists.into_iter().filter(|(_, flag)| !flag.is_empty()).for_each(|(setting, flag)| *setting = flag);
        input.id_field = self.id_field.unwrap_or(input.id_field);
        input.timestamp_field = self.timestamp_field.unwrap_or(input.timestamp_field);
        input.lang_field = self.lang_field.unwrap_or(input.lang_field);
        input.rating_field = self.rating_field.or(input.rating_field);
        input.date_order = self.date_order.or(input.date_order);
        input.envelope = self.envelope.or(input.envelope);
        let mut reader = FileReader::new(input);
        reader.choices.is_text_given |= is_text_named;
        (reader.choices.has_no_header, reader.choices.each) = (self.no_header, self.each);
        FileReader {
            format: self.format,
            encoding: self.encoding.filter(|&encoding| encoding != encoding_rs::UTF_8),
            selection: Selection { limit: self.limit, sample: self.sample },
            ..reader
        }
    }
}

/// The format that a file's extension names.
pub fn format_of<T: ValueEnum>(file: Option<&Path>) -> Option<T> {
    T::from_str(file?.extension()?.to_str()?, true).ok()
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
