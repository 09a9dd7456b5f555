//! Puts the daemon together: signals, HTTP, the engine and the stream.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use crate::config::Settings;
use crate::engine::Engine;
use crate::metrics::{Health, Metrics};
use crate::{http, stream, threads};

/// After the drain, for leaving the group. A library call that blocks longer is not waited for.
const TIME_TO_CLOSE: Duration = Duration::from_secs(15);

/// What the daemon's threads share.
pub struct Daemon {
    pub settings: Settings,
    pub metrics: Metrics,
    pub health: Health,
    stop_requested: OnceLock<Instant>,
}

impl Daemon {
    pub fn new(settings: Settings) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            settings,
            metrics: Metrics::new()?,
            health: Health::new(),
            stop_requested: OnceLock::new(),
        }))
    }

    /// Serves until it is stopped, or until it cannot go on.
    pub fn run(self: &Arc<Self>) -> Result<()> {
        let connection = stream::Connection::new(&self.settings)?;
        self.start_listening()?;
        let engine = Engine::start(&self.settings)?;
        let (version, device) = (engine.model_version(), engine.device().name());
        tracing::info!(version, device, "the model is warm");
        self.metrics.model.with_label_values(&[version, device]).set(1);
        self.health.set_ready(!self.is_stopping());
        stream::run(self, &connection, &engine.intake())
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
