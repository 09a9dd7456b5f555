//! Events that are written by hand, so that a test of the answers does not depend on the model.

use serde_json::{Value, json};

use super::{aspectd, json_lines, run};

/// Each opinion is a polarity's sign and a sentence, with the target in [brackets] and the opinion words in {braces}.
pub fn event(id: impl ToString, lang: &str, opinions: &[&str]) -> Value {
    let (mut aspects, mut implicit, mut start) = (Vec::new(), Vec::new(), 0);
    for marked in opinions {
        let (sign, marked) = marked.split_at(1);
        let text = marked.replace(['[', ']', '{', '}'], "");
        let span = |open, close| {
            let term = marked.split_once(open)?.1.split_once(close)?.0;
            let from = start + text[..text.find(term)?].chars().count();
            Some(json!({"term": term, "start": from, "end": from + term.chars().count()}))
        };
        let (target, words, end) = (span('[', ']'), span('{', '}'), start + text.chars().count());
        let mut found = target.clone().or(words.clone()).unwrap();
        found["polarity"] = json!(if sign == "+" { "positive" } else { "negative" });
        found["sentence"] = json!({"start": start, "end": end, "text": text});
        if target.is_some() {
            found["opinions"] = json!(Vec::from_iter(words));
        }
        if target.is_some() { &mut aspects } else { &mut implicit }.push(found);
        start = end + 1;
    }
    let event_id = &aspectd_core::checksum(format!("{} {opinions:?}", id.to_string()))[..32];
    json!({"schema": "aspectd.review/1", "event_id": event_id, "review_id": format!("r-{}", id.to_string()), "lang": lang,
        "aspects": aspects, "implicit": implicit, "meta": {}})
}

/// `day` counts from the first of January 2026.
pub fn placed(mut event: Value, day: usize, meta: Value) -> Value {
    let time = jiff::Timestamp::from_second(1_767_268_800 + 86_400 * day as i64).unwrap();
    (event["timestamp"], event["meta"]) = (json!(time.to_string()), meta);
    event
}

pub fn answers(events: impl IntoIterator<Item = Value>, flags: &[&str]) -> Value {
    serde_json::from_str(&run(aspectd().args(["report", "-", "--json"]).args(flags), json_lines(events)).ok().stdout)
        .unwrap()
}

/// Each label with its number of reviews.
pub fn rows(topics: &Value) -> Vec<(&str, u64)> {
    topics
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (it["label"].as_str().unwrap(), it["reviews"].as_u64().unwrap()))
        .collect()
}
