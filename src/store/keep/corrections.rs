//! A person's corrections: in the answers at once, and as labelled sentences for retraining.

use std::collections::BTreeSet;

use anyhow::Result;
use aspectd_core::checksum;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::rows;
use crate::review::{Correction, Mention, Review};
use crate::store::Store;

/// The ids are those that `GET /v1/reviews` gives.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "CorrectionRequest")]
pub struct Request {
    pub review: i64,
    pub event_id: String,
    /// Its place among the review's mentions, from 0.
    pub mention: usize,
    /// Null takes an earlier correction back.
    pub correction: Option<Correction>,
}

#[derive(Debug, thiserror::Error)]
#[error("that review has been edited or deleted, or has no such mention")]
pub struct NoSuchMention;

/// A corrected sentence, in the labelled format.
pub struct Label {
    pub id: String,
    pub line: String,
}

pub enum Corrected {
    Labelled(Label),
    /// The sentence has no correction any more.
    Withdrawn(String),
    /// The event had no sentence, so there is nothing to learn from.
    Unquoted,
}

impl Store {
    pub fn correct(&self, request: Request) -> Result<Corrected> {
        self.write(|writer| {
            let found = rows::by_id(writer.db, [request.review])?.pop();
            let (id, mut review) =
                found.filter(|(_, review)| review.event_id == request.event_id).ok_or(NoSuchMention)?;
            let mention = review.mentions.get_mut(request.mention).ok_or(NoSuchMention)?;
            mention.correction = request.correction.filter(|correction| *correction != Correction::default());
            let corrected = match mention.quote.and_then(|(index, _)| review.sentences.get(index)) {
                None => Corrected::Unquoted,
                Some(sentence) => {
                    let id = label_id(&review, sentence);
                    labels(&review).find(|label| label.id == id).map_or(Corrected::Withdrawn(id), Corrected::Labelled)
                }
            };
            writer.save([(id, Some(review))].into()).map(|()| corrected)
        })
    }

    pub fn labels(&self) -> Result<Vec<Label>> {
        self.read(|db| {
            let ids = db.all("SELECT id FROM aspectd_reviews WHERE is_corrected <> 0", &[], |row| row[0].number())?;
            Ok(rows::by_id(db, ids)?.iter().flat_map(|(_, review)| labels(review)).collect())
        })
    }
}

fn label_id(review: &Review, sentence: &str) -> String {
    checksum([&review.identity(), sentence.as_bytes()].concat())[..32].to_owned()
}

/// The other opinions in a corrected sentence were seen and left, so they count as right.
pub fn labels(review: &Review) -> impl Iterator<Item = Label> {
    let sentence = |mention: &Mention| review.sentences.get(mention.quote?.0);
    let corrected =
        BTreeSet::from_iter(review.mentions.iter().filter(|it| it.correction.is_some()).filter_map(sentence));
    corrected.into_iter().map(move |text| {
        let within = || review.mentions.iter().filter(|mention| sentence(mention) == Some(text));
        let written = |mention: &Mention| {
            let start = text.get(..mention.quote?.1)?.chars().count();
            let category = mention.correction.as_ref().and_then(|correction| correction.category.as_ref());
            let end = start + mention.term.chars().count();
            Some(json!({"term": mention.term, "start": start, "end": end, "polarity": mention.polarity(), "category": category}))
        };
        let list = |implicit| {
            let mut list = Vec::from_iter(within().filter(|it| it.implicit == implicit && !it.is_removed()).filter_map(written));
            // A review may say one sentence twice.
            list.sort_by_key(|mention| mention["start"].as_u64());
            list.dedup_by_key(|mention| mention["start"].as_u64());
            Value::from(list)
        };
        let id = label_id(review, text);
        let mut line = json!({"schema": "aspectd.labelled/1", "id": id, "lang": review.lang, "text": text, "aspects": list(false)});
        if within().any(|mention| mention.implicit) {
            line["implicit"] = list(true);
        }
        Label { id, line: line.to_string() }
    })
}
