//! Starts what answers from a store: `collect`, `report --serve`, and the page of `run`.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use aspectd_core::checksum;
use aspectd_kafka::Connection;
use aspectd_store::Store;
use aspectd_store::keep::Retention;
use aspectd_system::metrics::Metrics;
use aspectd_system::{Health, Shutdown, threads};

use crate::collect::{Collector, CorrectionsTopic, Progress, keep_up};
use crate::http::{self, Answering, Probes, Served};
use crate::metrics::RisingMetrics;
use crate::settings::DaemonSettings;
use crate::signals;

/// What `run` keeps for its page when no store is named, so that its disk cannot fill.
const REVIEWS_OF_A_MIRROR: usize = 100_000;

/// Where that is.
fn mirror(settings: &DaemonSettings) -> PathBuf {
    let topic = checksum(format!("{} {}", settings.stream.kafka.brokers.join(","), settings.stream.output.topic));
    settings.model.cache_dir.join("stores").join(format!("{}.db", &topic[..16]))
}

/// The store of `run`'s page, and what it keeps.
pub fn store_of_a_daemon(settings: &DaemonSettings) -> Result<(Store, Retention)> {
    let retention = Retention { days: settings.store.retention_days, most_reviews: None };
    if settings.store.url.is_some() {
        return Ok((Store::open(settings.store.url())?, retention));
    }
    let file = mirror(settings);
    let made = file.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(Into::into);
    let store = made.and_then(|()| Store::open(&file.to_string_lossy()));
    let store = store.context("the page needs a store; set store.url, or a cache_dir that can be written")?;
    Ok((store, Retention { most_reviews: Some(REVIEWS_OF_A_MIRROR), ..retention }))
}

/// Those made on the page, as lines in the labelled format. With no `store.url`, both default places are read.
pub fn corrections(settings: &DaemonSettings) -> Result<Vec<String>> {
    let mirror = mirror(settings).to_string_lossy().into_owned();
    let urls = [settings.store.url()].into_iter().chain(settings.store.url.is_none().then_some(&*mirror));
    let mut lines = Vec::new();
    for store in urls.filter_map(|url| Store::existing(url).transpose()) {
        lines.extend(store?.labels()?.into_iter().map(|label| label.line));
    }
    Ok(lines)
}

/// A collector, and what the routes answer from. Rising complaints become metrics meanwhile.
pub fn start(
    settings: &DaemonSettings,
    connection: &Arc<Connection>,
    (store, retention): (Store, Retention),
    metrics: &Metrics,
) -> Result<(Collector, Answering)> {
    store.set_taxonomy(settings.taxonomy.settings())?;
    let answering = answering(settings, connection, store.clone(), metrics)?;
    let Answering { progress, corrections, .. } = answering.clone();
    let collector =
        Collector { connection: connection.clone(), store, retention, progress, quotes: Arc::default(), corrections };
    Ok((collector, answering))
}

fn answering(
    settings: &DaemonSettings,
    connection: &Arc<Connection>,
    store: Store,
    metrics: &Metrics,
) -> Result<Answering> {
    let (rising, watched) = (RisingMetrics::new(metrics, &settings.metrics)?, store.clone());
    threads::spawn("rising", move || rising.watch(&watched))?;
    let topic = |name| CorrectionsTopic { connection: connection.clone(), name };
    let corrections = settings.retrain.corrections_topic.clone().map(topic);
    Ok(Answering { store, progress: Arc::new(Progress::new(metrics)?), corrections })
}

/// Follows the output topic until a signal comes.
pub fn collect(settings: &DaemonSettings) -> Result<()> {
    let (connection, probes) = (Arc::new(Connection::new(&settings.stream)?), probes()?);
    let kept =
        (Store::open(settings.store.url())?, Retention { days: settings.store.retention_days, most_reviews: None });
    let (collector, answering) = start(settings, &connection, kept, &probes.metrics)?;
    listen(settings, &probes, answering)?;
    collector.run(&probes.shutdown)?;
    tracing::info!("stopped");
    Ok(())
}

/// Serves the page of a store that others fill, or nobody, until a signal comes.
pub fn serve(settings: &DaemonSettings, store: Store, retention: Option<Retention>) -> Result<()> {
    let (connection, probes) = (Arc::new(Connection::new(&settings.stream)?), probes()?);
    listen(settings, &probes, answering(settings, &connection, store.clone(), &probes.metrics)?)?;
    if let Some((retention, store)) = retention.zip(Some(store.clone())) {
        threads::spawn("upkeep", move || keep_up(&store, retention))?;
    }
    while !probes.shutdown.is_requested() {
        thread::sleep(Duration::from_millis(100));
    }
    store.settle()
}

fn probes() -> Result<Probes> {
    let metrics = Metrics::default();
    metrics.add_process()?;
    Ok(Probes { metrics, health: Arc::new(Health::default()), shutdown: Shutdown::default() })
}

/// The page stays up while Kafka is away, so the probes do not follow the collector.
fn listen(settings: &DaemonSettings, probes: &Probes, answering: Answering) -> Result<()> {
    signals::watch(probes.shutdown.clone(), Duration::ZERO)?;
    let served = Served { analyzer: None, answering: Some(answering) };
    http::listen(&settings.http, &settings.stream.input, probes.clone(), served)?;
    probes.health.set_ready();
    Ok(())
}
