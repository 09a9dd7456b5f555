//! Starts the daemon's parts, and hands each what it needs.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use aspectd_inference::Analyzer;
use aspectd_inference::engine::{self, Lane};
use aspectd_kafka::{Connection, Watchers};
use aspectd_registry::Registry;
use aspectd_store::insights::Insights;
use aspectd_system::metrics::Metrics;
use aspectd_system::{Health, Shutdown, threads};
use tokio::signal::unix::{SignalKind, signal};

use crate::handler::StreamHandler;
use crate::http::{self, Probes, Served};
use crate::keeper::Keeper;
use crate::metrics::{ContentMetrics, ModelMetrics};
use crate::scheduler::Scheduler;
use crate::settings::DaemonSettings;

/// After the drain, for leaving the group. A library call that blocks longer is not waited for.
const TIME_TO_CLOSE: Duration = Duration::from_secs(15);

/// Serves until `shutdown` is requested, as a signal does, or until it cannot go on.
pub fn run(settings: &DaemonSettings, shutdown: &Shutdown) -> Result<()> {
    let DaemonSettings { stream, model, taxonomy, retrain, .. } = settings;
    let connection = Arc::new(Connection::new(stream)?);
    // A wrong recipe is an error now, and not at three in the morning.
    let evaluation = settings.plan()?.zip(settings.evaluate.schedule.clone());

    let (metrics, health) = (Metrics::default(), Arc::new(Health::default()));
    metrics.add_process()?;
    let build = metrics.gauges("aspectd_build_info", "This release of aspectd.", &["version"])?;
    build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
    let stages = metrics.stages()?;
    let model_metrics = ModelMetrics::new(&metrics, engine::Meters::new(&metrics, &stages)?)?;
    let content = Arc::new(ContentMetrics::new(&metrics, &settings.metrics, taxonomy)?);
    let meters = Arc::new(aspectd_kafka::Meters::new(&metrics, &stages)?);

    let served = Served { analyzer: Arc::new(OnceLock::new()), insights: Arc::new(Insights::default()) };
    let probes = Probes { metrics, health: health.clone(), shutdown: shutdown.clone() };
    http::listen(&settings.http, &stream.input, probes, served.clone())?;
    watch_signals(shutdown.clone(), stream.kafka.drain_time())?;

    let keeper = Keeper::start(model.clone(), model_metrics)?;
    let analyzer =
        |lane| Analyzer { router: keeper.router(lane), taxonomy: taxonomy.clone(), shape: stream.output.shape() };
    served.analyzer.get_or_init(|| analyzer(Lane::Api));
    let insights = settings.http.api.then_some(served.insights);
    let handler = StreamHandler { analyzer: analyzer(Lane::Main), content, insights };
    let until = shutdown.clone();
    threads::spawn("model", move || keeper.run(evaluation, &until))?;

    if let Some(schedule) = retrain.schedule.clone() {
        let scheduler = Scheduler {
            registry: Registry::open(model)?,
            brokers: stream.kafka.brokers.clone(),
            settings_file: settings.file.clone(),
            timeout: Duration::from_millis(retrain.timeout_ms.into()),
        };
        let until = shutdown.clone();
        threads::spawn("retrain", move || scheduler.run(&schedule, &until))?;
    }
    health.set_ready();
    aspectd_kafka::run(&connection, Arc::new(handler), &Watchers { meters, health, shutdown: shutdown.clone() })
}

fn watch_signals(shutdown: Shutdown, drain_time: Duration) -> Result<()> {
    let _entered = threads::runtime().enter();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::spawn(async move {
        loop {
            // Offsets are committed only behind delivered events, so leaving at once is safe.
            let is_interrupt = tokio::select! {
                _ = terminate.recv() => false,
                _ = interrupt.recv() => true,
                () = tokio::time::sleep(drain_time + TIME_TO_CLOSE), if shutdown.is_requested() => {
                    tracing::error!("did not stop in time; the reviews in hand will be read again");
                    threads::exit(1)
                }
            };
            if is_interrupt && shutdown.is_requested() {
                threads::exit(1);
            }
            tracing::info!("stopping: finishing the reviews in hand");
            shutdown.request();
        }
    });
    Ok(())
}
