//! An event as rows, one for each opinion, beside the columns that its review came with.

use aspectd_core::review::{EventAspect, ReviewEvent};
use serde_json::{Map, Value, json};

/// A review with no opinion keeps one row, so that reviews can still be counted.
pub fn rows_of_opinions(event: &ReviewEvent, columns: &Map<String, Value>) -> impl Iterator<Item = Map<String, Value>> {
    let named = event.aspects.iter().map(|aspect| (Some(aspect), false));
    let none = (event.aspects.is_empty() && event.implicit.is_empty()).then_some((None, false));
    named.chain(event.implicit.iter().map(|opinion| (Some(opinion), true))).chain(none).map(|(found, is_implicit)| {
        let words = |found: &EventAspect| match &found.opinions {
            Some(opinions) => Vec::from_iter(opinions.iter().map(|words| &*words.term)).join("; "),
            None => found.term.clone(),
        };
        let own = [
            ("aspect", json!(found.filter(|_| !is_implicit).map(|it| &it.term))),
            ("opinion", json!(found.map(words))),
            ("polarity", json!(found.map(|it| it.polarity))),
            ("category", json!(found.map(|it| &it.category))),
            ("confidence", json!(found.map(|it| it.confidence))),
            ("sentence", json!(found.map(|it| &it.sentence.text))),
            ("overall", json!(event.overall)),
            ("lang", json!(event.lang)),
            ("timestamp", json!(event.timestamp)),
            ("event_id", json!(event.event_id)),
        ];
        let mut row = columns.clone();
        row.extend(own.map(|(name, cell)| (format!("aspectd_{name}"), cell)));
        row
    })
}
