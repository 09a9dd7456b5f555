//! Chooses the model for a review, by its topic and its language.

use anyhow::{Context, Result};
use aspectd_core::review::{Analysis, Review};
use aspectd_core::text::language;

use super::backlog::Lane;
use super::intake::Intake;
use super::pool::Engine;
use crate::bundle::Bundle;
use crate::routes::Route;
use crate::settings::ModelSettings;

#[derive(Clone)]
pub struct Router {
    default: Intake,
    routes: Vec<(Route, Intake)>,
}

impl Router {
    pub fn new(default: Intake, mut routes: Vec<(Route, Intake)>) -> Self {
        routes.sort_by_key(|(route, _)| (route.topics.is_empty(), route.languages.is_empty()));
        Self { default, routes }
    }

    /// For reviews that come from no topic.
    pub fn analyze_all(&self, reviews: impl IntoIterator<Item = Review>) -> Result<Vec<Analysis>> {
        let pending: Vec<_> =
            reviews.into_iter().map(|mut review| self.choose(None, &mut review).enqueue(review)).collect();
        pending.into_iter().map(|outcome| Ok(outcome.recv()??.1)).collect()
    }

    /// A route that names a topic goes before one that names only a language. If the choice
    /// needs the language, the review keeps the one that was detected.
    pub fn choose(&self, topic: Option<&str>, review: &mut Review) -> &Intake {
        let matches = |(route, _): &&(Route, Intake)| {
            (route.topics.is_empty() || route.topics.iter().any(|named| topic == Some(named)))
                && (route.languages.is_empty() || {
                    let lang = language::primary(language::of(review));
                    route.primary_languages().any(|named| named == lang)
                })
        };
        self.routes.iter().find(matches).map_or(&self.default, |(_, intake)| intake)
    }
}

impl Engine {
    /// A router with no routes.
    pub fn alone(&self, lane: Lane) -> Router {
        Router::new(self.intake(lane), Vec::new())
    }
}

/// The default model and the routes by language, for reviews that come from no topic.
pub struct Engines {
    pub default: Engine,
    routed: Vec<(Route, Engine)>,
}

impl Engines {
    /// `open` finds the bundle that some settings name.
    pub fn start(settings: &ModelSettings, open: impl Fn(&ModelSettings) -> Result<Bundle>) -> Result<Self> {
        let start = |settings: &ModelSettings| Engine::start(&open(settings)?, settings);
        let (default, mut routed) = (start(settings)?, Vec::new());
        for (key, route, settings) in settings.routes().filter(|(_, route, _)| route.topics.is_empty()) {
            routed.push((route.clone(), start(&settings).with_context(|| format!("route {key}"))?));
        }
        Ok(Self { default, routed })
    }

    pub fn router(&self, lane: Lane) -> Router {
        let routes = self.routed.iter().map(|(route, engine)| (route.clone(), engine.intake(lane)));
        Router::new(self.default.intake(lane), routes.collect())
    }

    fn all(&self) -> impl Iterator<Item = &Engine> {
        self.routed.iter().map(|(_, engine)| engine).chain([&self.default])
    }

    /// Whether the model of this version looks for opinion words.
    pub fn has_opinions(&self, version: &str) -> bool {
        self.all().any(|engine| engine.model_version() == version && engine.manifest().has_opinions())
    }

    pub fn log_discards(&self) {
        self.all().for_each(Engine::log_discards);
    }
}
