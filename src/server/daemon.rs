//! Starts the daemon's parts, and hands each what it needs.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use aspectd_core::review::EventShape;
use aspectd_inference::Analyzer;
use aspectd_inference::engine::{self, Lane};
use aspectd_kafka::{Connection, Watchers};
use aspectd_registry::Registry;
use aspectd_store::Store;
use aspectd_store::keep::Retention;
use aspectd_system::metrics::Metrics;
use aspectd_system::{Health, Shutdown, threads};

use crate::handler::StreamHandler;
use crate::http::{self, Probes, Served};
use crate::keeper::Keeper;
use crate::metrics::{ContentMetrics, ModelMetrics};
use crate::scheduler::Scheduler;
use crate::settings::DaemonSettings;
use crate::{answering, signals};

/// Serves until `shutdown` is requested, as a signal does, or until it cannot go on.
pub fn run(settings: &DaemonSettings, shutdown: &Shutdown) -> Result<()> {
    http::check(&settings.http)?;
    run_with(settings, settings.http.api.then(|| answering::store_of_a_daemon(settings)).transpose()?, shutdown)
}

/// The store is that of its page.
pub(crate) fn run_with(
    settings: &DaemonSettings,
    store: Option<(Store, Retention)>,
    shutdown: &Shutdown,
) -> Result<()> {
    let DaemonSettings { stream, model, taxonomy, retrain, .. } = settings;
    let connection = Arc::new(Connection::new(stream)?);
    // A wrong recipe is an error now, and not at three in the morning.
    let evaluation = settings.plans()?.zip(settings.evaluate.schedule.clone());

    let (metrics, health) = (Metrics::default(), Arc::new(Health::default()));
    metrics.add_process()?;
    let build = metrics.gauges("aspectd_build_info", "This release of aspectd.", &["version"])?;
    build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
    let stages = metrics.stages()?;
    let model_metrics = ModelMetrics::new(&metrics, engine::Meters::new(&metrics, &stages)?)?;
    let content = Arc::new(ContentMetrics::new(&metrics, &settings.metrics, taxonomy)?);
    let meters = Arc::new(aspectd_kafka::Meters::new(&metrics, &stages)?);

    let started = store.map(|store| answering::start(settings, &connection, store, &metrics)).transpose()?;
    let ((collector, answering), of_the_api) = (started.unzip(), Arc::new(OnceLock::new()));
    let probes = Probes { metrics, health: health.clone(), shutdown: shutdown.clone() };
    http::listen(&settings.http, &stream.input, probes, Served { analyzer: Some(of_the_api.clone()), answering })?;
    signals::watch(shutdown.clone(), stream.kafka.drain_time())?;

    let keeper = Keeper::start(model.clone(), model_metrics)?;
    let analyzer = |lane, shape| Analyzer { router: keeper.router(lane), taxonomy: taxonomy.clone(), shape };
    let shape = stream.output.shape();
    of_the_api.get_or_init(|| analyzer(Lane::Api, shape));
    let quotes = collector.as_ref().filter(|_| !shape.quotes).map(|collector| collector.quotes.clone());
    let quoting = EventShape { quotes: shape.quotes || quotes.is_some(), ..shape };
    let handler = StreamHandler { analyzer: analyzer(Lane::Main, quoting), content, quotes };
    let (kept, until) = (collector.as_ref().map(|collector| collector.store.clone()), shutdown.clone());
    collector.map(|collector| threads::spawn("collect", move || collector.run(&until))).transpose()?;
    let until = shutdown.clone();
    threads::spawn("model", move || keeper.run(evaluation, &until))?;

    if let Some(schedule) = retrain.schedule.clone() {
        let scheduler = Scheduler {
            registry: Registry::open(model)?,
            brokers: stream.kafka.brokers.clone(),
            builtin: model.builtin,
            settings_file: settings.file.clone(),
            timeout: Duration::from_millis(retrain.timeout_ms.into()),
        };
        let until = shutdown.clone();
        threads::spawn("retrain", move || scheduler.run(&schedule, &until))?;
    }
    health.set_ready();
    aspectd_kafka::run(&connection, Arc::new(handler), &Watchers { meters, health, shutdown: shutdown.clone() })?;
    kept.map_or(Ok(()), |store| store.settle())
}
