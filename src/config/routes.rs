//! Routes: other models than the default, for some topics or languages.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::Deserialize;

use super::load::list;
use super::{ModelSettings, Settings};
use crate::model::generator::Constraint;
use crate::text::language;

/// What takes the reviews that match no route.
pub const DEFAULT_ROUTE: &str = "default";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Route {
    #[serde(deserialize_with = "list")]
    pub topics: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub languages: Vec<String>,
    pub path: Option<PathBuf>,
    pub name: Option<String>,
    pub workers: Option<NonZeroUsize>,
    pub decoding: Option<Constraint>,
}

impl Route {
    pub fn primary_languages(&self) -> impl Iterator<Item = &str> {
        self.languages.iter().map(|lang| language::primary(lang))
    }
}

impl Settings {
    /// Whether each input topic is held to its own share of the records in flight.
    pub fn topics_share_room(&self) -> bool {
        !self.model.routes.is_empty() && self.input.topics.len() > 1
    }

    /// Each route, with the settings under which its model would be the default one.
    pub fn routes(&self) -> impl Iterator<Item = (&str, &Route, Self)> {
        self.model.routes.iter().map(|(key, route)| {
            let model = ModelSettings {
                path: route.path.clone(),
                name: route.name.as_ref().unwrap_or(key).clone(),
                workers: route.workers.or(self.model.workers),
                decoding: route.decoding.unwrap_or(self.model.decoding),
                routes: Default::default(),
                ..self.model.clone()
            };
            (key.as_str(), route, Self { model, ..self.clone() })
        })
    }
}

fn meet<T: PartialEq>(one: &[T], other: &[T]) -> bool {
    one == other || one.iter().any(|item| other.contains(item))
}

pub(super) fn problem(Settings { model, input, .. }: &Settings) -> Option<String> {
    let is_code = |lang: &String| (2..=3).contains(&lang.len()) && lang.bytes().all(|byte| byte.is_ascii_lowercase());
    model.routes.iter().find_map(|(key, route)| {
        let rival = model.routes.iter().find(|(other_key, other)| {
            let [ours, theirs]: [Vec<_>; 2] = [route, other].map(|route| route.primary_languages().collect());
            *other_key != key && meet(&route.topics, &other.topics) && meet(&ours, &theirs)
        });
        let problem = if key == DEFAULT_ROUTE {
            "has the name of the model that takes the other reviews".to_owned()
        } else if route.topics.is_empty() && route.languages.is_empty() {
            "needs topics or languages".to_owned()
        } else if route.path.is_none() && model.registry.is_none() {
            "needs a path, or model.registry".to_owned()
        } else if let Some(topic) = route.topics.iter().find(|topic| !input.topics.contains(topic)) {
            format!("names the topic {topic:?}, which is not among input.topics")
        } else if let Some(lang) = route.languages.iter().find(|lang| !is_code(lang)) {
            format!("names the language {lang:?}; write a code such as \"pt\", with no region")
        } else {
            format!("and model.routes.{} would take the same reviews", rival?.0)
        };
        Some(format!("model.routes.{key} {problem}"))
    })
}

#[cfg(test)]
mod tests {
    use crate::config::from_toml;

    #[test]
    fn a_route_that_could_never_match_or_that_ties_with_another_is_refused() {
        let load = |routes: &str| from_toml(&format!("[model]\nregistry = 'r'\n[model.routes]\n{routes}"));
        load("a.languages = 'fr'\nb.topics = 'reviews'\nc = { topics = 'reviews', languages = 'fr' }").unwrap();
        for (routes, cause) in [
            ("a.path = 'x'", "needs topics or languages"),
            ("a.topics = 'other'", "not among input.topics"),
            ("a.languages = 'pt-BR'", "no region"),
            ("a.languages = ['fr', 'es']\nb.languages = 'spa'", "the same reviews"),
        ] {
            assert!(load(routes).unwrap_err().0.contains(cause), "{routes}");
        }
    }
}
