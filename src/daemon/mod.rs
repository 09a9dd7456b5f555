//! Puts the daemon together: signals, HTTP, the model, retraining and the stream.

mod follower;
mod health;
mod keeper;
mod scheduler;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use crate::config::Settings;
use crate::engine::{Lane, Router};
use crate::insights::Insights;
use crate::metrics::Metrics;
use crate::registry::Registry;
use crate::retrain::Plan;
use crate::taxonomy::Taxonomy;
use crate::{http, stream, threads};
use health::Health;
use keeper::Keeper;

/// After the drain, for leaving the group. A library call that blocks longer is not waited for.
const TIME_TO_CLOSE: Duration = Duration::from_secs(15);

/// What the daemon's threads share.
pub struct Daemon {
    pub settings: Settings,
    pub metrics: Metrics,
    pub health: Health,
    pub taxonomy: Taxonomy,
    pub insights: Insights,
    /// Set once the model is warm.
    pub api_router: OnceLock<Router>,
    stop_requested: OnceLock<Instant>,
}

impl Daemon {
    pub fn new(settings: Settings) -> Result<Arc<Self>> {
        let taxonomy = Taxonomy::new(&settings.taxonomy)?;
        Ok(Arc::new(Self {
            metrics: Metrics::new(&settings.metrics, &taxonomy)?,
            settings,
            taxonomy,
            insights: Insights::default(),
            api_router: OnceLock::new(),
            health: Health::new(),
            stop_requested: OnceLock::new(),
        }))
    }

    /// Serves until it is stopped, or until it cannot go on.
    pub fn run(self: &Arc<Self>) -> Result<()> {
        let connection = stream::Connection::new(&self.settings)?;
        let Settings { retrain, evaluate, model, .. } = &self.settings;
        // A wrong recipe is an error now, and not at three in the morning.
        let plan =
            retrain.schedule.as_ref().or(evaluate.schedule.as_ref()).map(|_| Plan::new(&self.settings)).transpose()?;
        self.start_listening()?;
        let keeper = Keeper::start(self.clone())?;
        let router = keeper.router(Lane::Main);
        self.api_router.get_or_init(|| keeper.router(Lane::Api));
        threads::spawn("model", move || keeper.run(plan))?;
        if let Some(schedule) = retrain.schedule.clone() {
            let (daemon, registry) = (self.clone(), Registry::open(model)?);
            threads::spawn("retrain", move || scheduler::run(&daemon, &registry, &schedule))?;
        }
        self.health.set_ready(!self.is_stopping());
        stream::run(self, &connection, &router)
    }

    pub fn stop(&self) {
        self.stop_requested.get_or_init(Instant::now);
        self.health.set_ready(false);
    }

    pub fn is_stopping(&self) -> bool {
        self.stop_requested.get().is_some()
    }

    /// Whether a stop has used up its time for draining.
    pub fn is_out_of_time(&self) -> bool {
        self.stop_requested.get().is_some_and(|requested| requested.elapsed() > self.drain_time())
    }

    fn drain_time(&self) -> Duration {
        Duration::from_millis(self.settings.kafka.drain_timeout_ms.into())
    }

    fn start_listening(self: &Arc<Self>) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let _entered = runtime.enter();
        runtime.spawn(http::bind(self.clone())?);
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let daemon = self.clone();
        let watch = async move {
            loop {
                // Offsets are committed only behind delivered events, so leaving at once is safe.
                let is_interrupt = tokio::select! {
                    _ = terminate.recv() => false,
                    _ = interrupt.recv() => true,
                    () = tokio::time::sleep(daemon.drain_time() + TIME_TO_CLOSE), if daemon.is_stopping() => {
                        tracing::error!("did not stop in time; the reviews in hand will be read again");
                        threads::exit(1)
                    }
                };
                if is_interrupt && daemon.is_stopping() {
                    threads::exit(1);
                }
                tracing::info!("stopping: finishing the reviews in hand");
                daemon.stop();
            }
        };
        threads::spawn("http", move || runtime.block_on(watch))?;
        Ok(())
    }
}
