//! A bounded, de-duplicated, language-balanced sample of the newest reviews in the input topics.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use aspectd_core::checksum;
use aspectd_core::review::Review;
use aspectd_core::text::language;
use aspectd_formats::wire::Decoder;
use aspectd_formats::{Change, Mapping, SchemaRegistry};
use aspectd_kafka::{StreamSettings, scan};

use crate::corpus::{Example, likeness};

/// So many times the sample is read, which lets rarer languages have their share.
const READ_FACTOR: usize = 5;
/// A few very long reviews would otherwise be most of the tokens.
const LONGEST_BYTES: usize = 4000;

pub fn sample(settings: &StreamSettings, size: usize) -> Result<Vec<Example>> {
    Ok(balanced(newest(settings, size.saturating_mul(READ_FACTOR))?.into_iter(), size))
}

/// Those that still stand, of so many of the newest records.
pub fn newest(settings: &StreamSettings, records: usize) -> Result<Vec<Review>> {
    let mut decoder = Decoder::new(Mapping(settings.input.clone()), SchemaRegistry::new(&settings.schema_registry)?);
    let (mut reviews, mut places) = (Vec::new(), HashMap::<_, Vec<usize>>::new());
    scan(settings, (&settings.input.topics, "input.topics"), Some(records), |record| {
        let key = |id: Option<String>| Some((record.source.topic.clone(), record.key.clone().or(id.map(Vec::from))?));
        match record.change(&mut decoder)? {
            // A review that its author has deleted is not trained on.
            Ok(Change::Deletion(id)) => {
                key(id)
                    .and_then(|key| places.remove(&key))
                    .into_iter()
                    .flatten()
                    .for_each(|place| reviews[place] = None);
            }
            Ok(Change::Review(mut review)) if review.text.len() <= LONGEST_BYTES => {
                if let (None, Some(key)) = (&review.id, record.key_field()) {
                    review.id = Some(decoder.id(key)?);
                }
                if let Some(key) = key(review.id.clone()) {
                    places.entry(key).or_default().push(reviews.len());
                }
                reviews.push(Some(review));
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(reviews.into_iter().flatten().collect())
}

/// Takes from each language in turn, in the order of a hash, so the same reviews give the same sample.
fn balanced(reviews: impl Iterator<Item = Review>, size: usize) -> Vec<Example> {
    let with_words = reviews.map(|review| (likeness(&review.text), review)).filter(|(words, _)| !words.is_empty());
    let distinct: BTreeMap<_, _> = with_words.map(|(words, review)| (checksum(words), review)).collect();
    let mut taken = HashMap::<String, usize>::new();
    let with_turn = |mut review: Review| {
        let turn = taken.entry(language::primary(language::of(&mut review)).to_owned()).or_default();
        *turn += 1;
        (*turn, Example::from(review))
    };
    let mut examples: Vec<_> = distinct.into_values().map(with_turn).collect();
    examples.sort_by_key(|(turn, _)| *turn);
    examples.into_iter().take(size).map(|(_, example)| example).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_language_gets_its_share_and_a_repeated_text_counts_once() {
        let review = |lang: &str, text: String| Review { lang: Some(lang.to_owned()), ..Review::from_text(text) };
        let english = (0..100).map(|number| review(["en-GB", "en-US"][number % 2], format!("good {number}")));
        let french = (0..3).map(|number| review("fr", format!("bon {number}")));
        let dutch = ["Lekker!", "lekker", "..."].map(|text| review("nl", text.to_owned()));
        let sample = balanced(english.chain(french).chain(dutch), 10);
        let count = |lang| sample.iter().filter(|example| example.lang.as_ref().unwrap().starts_with(lang)).count();
        assert_eq!([count("en"), count("fr"), count("nl")], [6, 3, 1]);
    }
}
