//! One route's engine, which follows the live version of its model in the registry.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use aspectd_inference::engine::Engine;
use aspectd_inference::{Bundle, Device, ModelSettings};
use aspectd_registry::{Catalogue, Registry, StoreError};

use crate::metrics::ModelMetrics;

/// A refusal may have been the device's passing fault, or the bundle may have been mended.
const RETRY_REFUSED: Duration = Duration::from_secs(300);

pub struct Follower {
    pub route: String,
    pub engine: Engine,
    pub registry: Option<Registry>,
    /// The registry's version that serves; `None` is the bundled model.
    pub serving: Option<String>,
    settings: ModelSettings,
    refused: Option<(Option<String>, Instant)>,
    changes_seen: u64,
}

impl Follower {
    /// A replica that starts while the live version is damaged serves what its peers still serve.
    pub fn start(route: &str, settings: ModelSettings, metrics: &ModelMetrics) -> Result<Self> {
        let registry = Registry::followed(&settings)?;
        let mut catalogue = registry.as_ref().map(Registry::catalogue).transpose()?.unwrap_or_default();
        let mut refused = None;
        let engine = loop {
            match load(&settings, metrics, registry.as_ref(), &catalogue) {
                Err(error) if catalogue.live().is_some() && !error.is::<StoreError>() => {
                    note_refusal(route, metrics, &error, refused.is_none());
                    let version = catalogue.promoted.pop();
                    refused.get_or_insert((version, Instant::now()));
                }
                loaded => break loaded?,
            }
        };
        let serving = catalogue.promoted.pop();
        Ok(Self { route: route.to_owned(), engine, registry, serving, settings, refused, changes_seen: 0 })
    }

    pub fn has_refused(&self) -> bool {
        self.refused.is_some()
    }

    /// Says whether another version serves now.
    pub fn follow(&mut self, metrics: &ModelMetrics) -> Result<bool> {
        let Some(registry) = &self.registry else { return Ok(false) };
        let (changes, catalogue) = registry.latest()?;
        // A volume that has lost its mount reads as an empty registry.
        ensure!(
            changes >= self.changes_seen,
            "the registry's log has lost entries, so the model stays; restore them, or restart to accept it"
        );
        self.changes_seen = changes;
        let live = catalogue.live().map(str::to_owned);
        self.refused.take_if(|(version, _)| *version != live);
        if live == self.serving || self.refused.as_ref().is_some_and(|(_, at)| at.elapsed() < RETRY_REFUSED) {
            return Ok(false);
        }
        // A swap that finds no room on the GPU is refused and tried again, rather than moved to the CPU.
        if self.engine.device() != Device::Cpu {
            self.settings.device = self.engine.device();
        }
        match load(&self.settings, metrics, Some(registry), &catalogue) {
            Ok(engine) => {
                self.engine.hand_over(engine);
                (self.serving, self.refused) = (live, None);
                metrics.swaps.with_label_values(&["swapped"]).inc();
            }
            Err(error) if error.is::<StoreError>() => return Err(error),
            Err(error) => {
                note_refusal(&self.route, metrics, &error, self.refused.is_none());
                self.refused = Some((live, Instant::now()));
            }
        }
        return_free_memory();
        Ok(self.refused.is_none())
    }
}

fn load(
    settings: &ModelSettings,
    metrics: &ModelMetrics,
    registry: Option<&Registry>,
    catalogue: &Catalogue,
) -> Result<Engine> {
    let bundle = match registry {
        Some(registry) => registry.bundle(catalogue, catalogue.live())?,
        None => Bundle::named_by(settings)?,
    };
    settings.unmet_terms(&bundle.manifest).iter().for_each(|warning| tracing::warn!("{warning}"));
    Engine::start_metered(&bundle, settings, &metrics.engine)
}

fn note_refusal(route: &str, metrics: &ModelMetrics, error: &anyhow::Error, is_new: bool) {
    tracing::error!(route, "a promoted model is refused, and the one before it serves: {error:#}");
    metrics.swaps.with_label_values(&["refused"]).inc_by(is_new.into());
}

/// glibc would keep the old model's memory in the arenas of threads that have ended.
fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `malloc_trim` has no preconditions.
    unsafe {
        libc::malloc_trim(0)
    };
}
