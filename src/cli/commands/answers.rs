//! `collect`, `report` and `taxonomy`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use aspectd_core::taxonomy::{Taxonomy, TaxonomySettings};
use aspectd_formats::tables::TableFormat;
use aspectd_server::{answering, collect};
use aspectd_store::ask::Question;
use aspectd_store::keep::{Loaded, Retention};
use aspectd_store::suggest::Suggester;
use aspectd_store::{Store, view};
use aspectd_system::{UsageError, files};
use clap::{Args, Subcommand};
use jiff::civil::Date;

use super::flags::{KafkaFlags, StoreFlag, TaxonomyFlag};
use crate::settings::Settings;

#[derive(Args)]
pub struct Collect {
    /// Files of events to load; - is standard input. With none, it follows output.topic
    #[arg(value_name = "EVENTS")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    store: StoreFlag,
    #[command(flatten)]
    taxonomy: TaxonomyFlag,
    #[command(flatten)]
    kafka: KafkaFlags,
    /// Serve the page and the API, as http.api does
    #[arg(long)]
    serve: bool,
    /// Where to serve them, the metrics and the probes; http.listen, or else 127.0.0.1:9465
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
}

/// The default is the port after that of `run`, which may be on the same machine.
fn listen(settings: &mut Settings, flag: Option<String>) {
    let is_default = settings.http.listen == aspectd_server::HttpSettings::default().listen;
    settings.http.listen =
        flag.or(is_default.then(|| "127.0.0.1:9465".to_owned())).unwrap_or(settings.http.listen.clone());
}

fn check_records(bad: u64, what: &str) -> Result<()> {
    ensure!(bad == 0, "{what} leaves out {bad} records that could not be read");
    Ok(())
}

fn warn_of_edits(count: u64) {
    if count > 0 {
        let advice = "if these are no edits, analyse with another --id-field";
        tracing::warn!("{count} events have the id of another review, and only the newest counts; {advice}");
    }
}

impl Collect {
    pub fn run(self, mut settings: Settings) -> Result<()> {
        self.kafka.apply(&mut settings);
        self.store.apply(&mut settings);
        self.taxonomy.apply(&mut settings)?;
        listen(&mut settings, self.listen);
        settings.http.api |= self.serve;
        let settings = settings.daemon()?;
        if self.files.is_empty() {
            return answering::collect(&settings);
        }
        let (store, retention) =
            (Store::open(settings.store.url())?, Retention { days: settings.store.retention_days, most_reviews: None });
        if *settings.taxonomy.settings() != TaxonomySettings::default() {
            store.set_taxonomy(settings.taxonomy.settings())?;
        }
        store.regroup_all()?;
        let (Loaded { stored, repeated, superseded, expired, .. }, bad) =
            aspectd_store::files::load(&store, &self.files, retention)?;
        let expired = expired + store.expire(retention)? as u64;
        tracing::info!(stored, repeated, superseded, expired, "the events are in the store");
        warn_of_edits(superseded);
        check_records(bad, "the store")?;
        if self.serve { answering::serve(&settings, store, Some(retention)) } else { Ok(()) }
    }
}

#[derive(Args)]
pub struct Report {
    /// Files of events, as JSON Lines or a JSON array; - is standard input. With none, it reads the store
    #[arg(value_name = "EVENTS", conflicts_with = "store")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    store: StoreFlag,
    /// Read all of output.topic instead, which leaves deleted reviews out
    #[arg(long, conflicts_with_all = ["files", "store"])]
    from_topic: bool,
    #[command(flatten)]
    kafka: KafkaFlags,
    #[command(flatten)]
    taxonomy: TaxonomyFlag,
    /// Where to write: a page, or by its name .csv, .xlsx, .parquet or .json; standard output by default
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Write the answers as JSON
    #[arg(long)]
    json: bool,
    /// Serve the live page instead, with its filters and its reviews
    #[arg(long, conflicts_with_all = ["out", "json", "Narrowing"])]
    serve: bool,
    /// Where --serve listens; http.listen, or else 127.0.0.1:9465
    #[arg(long, value_name = "HOST:PORT", requires = "serve")]
    listen: Option<String>,
    /// A term, category or complaint to leave out, besides taxonomy.ignore; repeat it for several
    #[arg(long, value_name = "WORDS")]
    ignore: Vec<String>,
    #[command(flatten)]
    narrowing: Narrowing,
}

#[derive(Args)]
#[command(next_help_heading = "Which reviews")]
struct Narrowing {
    /// A field of meta to count by; repeat it for several. By default, every field with few values
    #[arg(long, value_name = "FIELD")]
    by: Vec<String>,
    /// The first day, in UTC
    #[arg(long, value_name = "YYYY-MM-DD")]
    from: Option<Date>,
    /// The last day
    #[arg(long, value_name = "YYYY-MM-DD")]
    to: Option<Date>,
    /// Only reviews in this language
    #[arg(long)]
    lang: Option<String>,
    /// Only opinions of this category
    #[arg(long)]
    category: Option<String>,
    /// Only reviews with this value in meta; repeat it for several fields
    #[arg(long = "where", value_name = "FIELD=VALUE", value_parser = field_and_value)]
    meta: Vec<(String, String)>,
    /// Only reviews whose quotes have these words
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    /// Count reviews with one text, such as automatic notices, once
    #[arg(long)]
    skip_repeats: bool,
}

fn field_and_value(typed: &str) -> Result<(String, String), &'static str> {
    typed.split_once('=').map(|(field, value)| (field.to_owned(), value.to_owned())).ok_or("write it as store=lyon-2")
}

enum Written {
    Page,
    Json,
    Table(TableFormat),
}

fn written(out: Option<&Path>, is_json: bool) -> Result<Written> {
    let extension = out.and_then(|out| out.extension()?.to_str()).unwrap_or_default().to_lowercase();
    Ok(match (&*extension, is_json) {
        ("csv" | "xlsx" | "parquet" | "html", true) => {
            bail!(UsageError(format!("--json does not write a .{extension} file")))
        }
        ("json", _) | (_, true) => Written::Json,
        ("csv", _) => Written::Table(TableFormat::Csv),
        ("xlsx", _) => Written::Table(TableFormat::Xlsx),
        ("parquet", _) => Written::Table(TableFormat::Parquet),
        ("tsv" | "xls" | "ods" | "pdf" | "docx" | "jsonl", _) => {
            bail!(UsageError("--out writes .html, .csv, .xlsx, .parquet or .json".to_owned()))
        }
        _ => Written::Page,
    })
}

impl Report {
    pub fn run(self, mut settings: Settings) -> Result<()> {
        self.kafka.apply(&mut settings);
        self.store.apply(&mut settings);
        self.taxonomy.apply(&mut settings)?;
        let Narrowing { by, from, to, lang, category, meta, search, skip_repeats } = self.narrowing;
        let question = Question { by, from, to, lang, category, meta, search, skip_repeats, ..Question::default() };
        question.check()?;
        let (out, written) = (self.out.as_deref(), written(self.out.as_deref(), self.json)?);
        files::ensure_apart("--out", out, &[&self.files[..], &[settings.store.url().into()]].concat())?;
        listen(&mut settings, self.listen);
        settings.http.api = true;
        let settings = settings.daemon()?;
        let with_ignored = |mut taxonomy: TaxonomySettings| {
            taxonomy.ignore.extend(self.ignore.iter().cloned());
            Taxonomy::new(taxonomy)
                .map(|it| it.settings().clone())
                .map_err(|cause| UsageError(format!("--ignore: {cause}")))
        };
        let given = settings.taxonomy.settings().clone();
        let (store, loaded, bad) = if self.files.is_empty() && !self.from_topic {
            let advice = "there is no store; name files of events, or a --store that `aspectd collect` has filled";
            let store = Store::existing(settings.store.url())?.ok_or(UsageError(advice.to_owned()))?;
            let stored = store.taxonomy()?;
            let wanted = with_ignored(if given == TaxonomySettings::default() { stored.clone() } else { given })?;
            // Corrections to a copy would be lost.
            let advice = "the store has another taxonomy; `aspectd collect` sets that of its page";
            ensure!(wanted == stored || !self.serve, UsageError(advice.to_owned()));
            (if wanted == stored { store } else { store.grouped_by(&wanted)? }, Loaded::default(), 0)
        } else {
            let store = Store::temporary()?;
            store.set_taxonomy(&with_ignored(given)?)?;
            let (loaded, bad) = match self.from_topic {
                true => collect::read_all(&store, &settings.stream)?,
                false => aspectd_store::files::load(&store, &self.files, Retention::default())?,
            };
            ensure!(
                loaded.stored + loaded.deleted > 0,
                "there is no event to report on; it takes JSON Lines or a JSON array"
            );
            warn_of_edits(loaded.superseded);
            (store, loaded, bad)
        };
        if self.serve {
            if store.is_temporary() {
                tracing::info!("corrections last until this ends; `aspectd collect EVENTS --serve` keeps them");
            }
            return answering::serve(&settings, store, None);
        }
        let answers = store.answers(&question)?;
        for field in answers.places.iter().filter(|field| field.values.is_empty() && !question.by.is_empty()) {
            tracing::warn!("no review has {:?} in its meta", field.field);
        }
        if answers.reviews == 0 && !question.meta.is_empty() {
            tracing::warn!("no review matches; --where must spell a field and its value as the events do");
        }
        match written {
            Written::Page => files::write(out, view::report(&answers, &question, &loaded).as_bytes())?,
            Written::Json => files::write(out, (serde_json::to_string_pretty(&answers)? + "\n").as_bytes())?,
            Written::Table(format) => view::sheet(&answers, format)?.save(out)?,
        }
        check_records(bad, "the report")
    }
}

#[derive(Subcommand)]
pub enum TaxonomyCommand {
    /// Print a taxonomy file that groups what these events talk about
    Suggest {
        /// Files of events; - is standard input
        #[arg(value_name = "EVENTS", required = true)]
        files: Vec<PathBuf>,
    },
}

impl TaxonomyCommand {
    pub fn run(self, settings: Settings) -> Result<()> {
        let (Self::Suggest { files }, mut suggester) = (self, Suggester::default());
        let bad = aspectd_store::files::read(&files, |event| {
            suggester.add(&event);
            Ok(())
        })?;
        io::stdout().write_all(suggester.toml(&settings.taxonomy()?)?.as_bytes())?;
        check_records(bad, "the suggestion")
    }
}
