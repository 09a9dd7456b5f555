//! Chooses the model for a review, by its topic and its language.

use super::Intake;
use crate::config::Route;
use crate::review::Review;
use crate::text::language;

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

    /// A route that names a topic goes before one that names only a language. If the choice
    /// needs the language, the review keeps the one that was detected.
    pub fn choose(&self, topic: Option<&str>, review: &mut Review) -> &Intake {
        let matches = |(route, _): &&(Route, Intake)| {
            (route.topics.is_empty() || route.topics.iter().any(|named| topic == Some(named)))
                && (route.languages.is_empty() || {
                    let given = review.lang.get_or_insert_with(|| language::detect(&review.text).to_owned());
                    let lang = language::known_or_detected(Some(given), &review.text);
                    route.primary_languages().any(|named| named == language::primary(lang))
                })
        };
        self.routes.iter().find(matches).map_or(&self.default, |(_, intake)| intake)
    }
}
