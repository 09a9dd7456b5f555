//! `demo`, `run`, `check` and `replay`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use aspectd_core::taxonomy::Preset;
use aspectd_server::{check, daemon, demo, samples};
use aspectd_system::Shutdown;
use clap::Args;

use super::flags::{FileFlags, KafkaFlags, ModelFlags, StoreFlag, TaxonomyFlag};
use super::status::Status;
use crate::settings::Settings;

#[derive(Args)]
pub struct Demo {
    /// A file of your own reviews, in any format that `analyze` reads
    #[arg(long, value_name = "FILE")]
    reviews: Option<PathBuf>,
    /// Keep running until interrupted, with the page and the HTTP API
    #[arg(long)]
    serve: bool,
    /// Where --serve listens
    #[arg(long, value_name = "HOST:PORT", requires = "serve")]
    listen: Option<String>,
    #[command(flatten)]
    store: StoreFlag,
    #[command(flatten)]
    taxonomy: TaxonomyFlag,
    #[command(flatten)]
    file: FileFlags,
    #[command(flatten)]
    model: ModelFlags,
}

impl Demo {
    pub fn run(self, mut settings: Settings) -> Result<Status> {
        self.model.apply(&mut settings);
        self.store.apply(&mut settings);
        self.taxonomy.apply(&mut settings)?;
        settings.http.listen = self.listen.unwrap_or(settings.http.listen);
        // The sample reviews are of restaurants. A user's own may be of anything.
        if settings.taxonomy.sources() == 0 && (self.reviews.is_none() || !self.serve) {
            settings.taxonomy.preset = Some(Preset::Restaurant);
        }
        let reviews = self.reviews.map_or_else(samples::entries, |file| self.file.reader(&settings).files(&[file]));
        demo::run(reviews, settings.daemon()?, self.serve).map(Status::of)
    }
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    store: StoreFlag,
    #[command(flatten)]
    taxonomy: TaxonomyFlag,
    #[command(flatten)]
    kafka: KafkaFlags,
    #[command(flatten)]
    model: ModelFlags,
    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
}

impl Run {
    pub fn run(self, mut settings: Settings) -> Result<()> {
        self.kafka.apply(&mut settings);
        self.model.apply(&mut settings);
        self.store.apply(&mut settings);
        self.taxonomy.apply(&mut settings)?;
        settings.http.listen = self.listen.unwrap_or(settings.http.listen);
        daemon::run(&settings.daemon()?, &Shutdown::default())
    }
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    store: StoreFlag,
    #[command(flatten)]
    taxonomy: TaxonomyFlag,
    #[command(flatten)]
    kafka: KafkaFlags,
    #[command(flatten)]
    model: ModelFlags,
}

impl Check {
    pub fn run(self, mut settings: Settings) -> Result<Status> {
        self.kafka.apply(&mut settings);
        self.model.apply(&mut settings);
        self.store.apply(&mut settings);
        self.taxonomy.apply(&mut settings)?;
        check::run(&settings.daemon()?).map(Status::of)
    }
}

#[derive(Args)]
pub struct Replay {
    /// Write to this topic, not to the one that each record came from
    #[arg(long, value_name = "TOPIC")]
    to: Option<String>,
    /// Only count the waiting letters by code
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    kafka: KafkaFlags,
}

impl Replay {
    pub fn run(self, mut settings: Settings) -> Result<Status> {
        self.kafka.apply(&mut settings);
        let replayed =
            aspectd_kafka::Replay { settings: &settings.stream(), to: self.to.as_deref(), is_dry_run: self.dry_run }
                .run()?;
        let mut out = io::stdout().lock();
        for (code, count) in &replayed.by_code {
            writeln!(out, "{count:>8} {code}")?;
        }
        writeln!(
            out,
            "{:>8} {}",
            replayed.by_code.values().sum::<u64>(),
            if self.dry_run { "waiting" } else { "replayed" }
        )?;
        Ok(Status::of(replayed.skipped == 0))
    }
}
