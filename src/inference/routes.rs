//! Routes: other models than the default, for some topics or languages.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use aspectd_core::text::language;
use aspectd_system::settings::list;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::decoding::Constraint;

/// What takes the reviews that match no route.
pub const DEFAULT_ROUTE: &str = "default";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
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

fn meet<T: PartialEq>(one: &[T], other: &[T]) -> bool {
    one == other || one.iter().any(|item| other.contains(item))
}

pub(crate) fn problem(routes: &BTreeMap<String, Route>, has_registry: bool, input_topics: &[String]) -> Option<String> {
    let is_code = |lang: &String| (2..=3).contains(&lang.len()) && lang.bytes().all(|byte| byte.is_ascii_lowercase());
    routes.iter().find_map(|(key, route)| {
        let rival = routes.iter().find(|(other_key, other)| {
            let [ours, theirs]: [Vec<_>; 2] = [route, other].map(|route| route.primary_languages().collect());
            *other_key != key && meet(&route.topics, &other.topics) && meet(&ours, &theirs)
        });
        let problem = if key == DEFAULT_ROUTE {
            "has the name of the model that takes the other reviews".to_owned()
        } else if route.topics.is_empty() && route.languages.is_empty() {
            "needs topics or languages".to_owned()
        } else if route.path.is_none() && !has_registry {
            "needs a path, or model.registry".to_owned()
        } else if let Some(topic) = route.topics.iter().find(|topic| !input_topics.contains(topic)) {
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
    use super::*;

    #[test]
    fn a_route_that_could_never_match_or_that_ties_with_another_is_refused() {
        let problem = |routes: &str| problem(&toml::from_str(routes).unwrap(), true, &["reviews".to_owned()]);
        assert_eq!(
            problem("a.languages = 'fr'\nb.topics = 'reviews'\nc = { topics = 'reviews', languages = 'fr' }"),
            None
        );
        for (routes, cause) in [
            ("a.path = 'x'", "needs topics or languages"),
            ("a.topics = 'other'", "not among input.topics"),
            ("a.languages = 'pt-BR'", "no region"),
            ("a.languages = ['fr', 'es']\nb.languages = 'spa'", "the same reviews"),
        ] {
            assert!(problem(routes).unwrap().contains(cause), "{routes}");
        }
    }
}
