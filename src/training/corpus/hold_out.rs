//! Recognises held-out sentences, however they are spaced, cased, escaped or punctuated.

use std::collections::HashSet;

use aspectd_core::checksum;
use aspectd_core::text::plain_sentences;

use super::Example;

/// A shorter sentence, such as "Great food!", is in many reviews that have nothing else in common.
const TELLING_BYTES: usize = 20;

#[derive(Debug, Default)]
pub struct HoldOut {
    texts: HashSet<String>,
    sentences: HashSet<String>,
}

impl HoldOut {
    pub fn extend(&mut self, examples: &[Example]) {
        self.texts.extend(examples.iter().flat_map(texts));
        self.sentences.extend(examples.iter().flat_map(sentences));
    }

    /// Whether the example is a held-out sentence, or a known translation of one.
    pub fn contains(&self, example: &Example) -> bool {
        texts(example).any(|text| self.texts.contains(&text))
    }

    /// For whole reviews: whether even one sentence is held out.
    pub fn overlaps(&self, example: &Example) -> bool {
        self.contains(example) || sentences(example).any(|sentence| self.sentences.contains(&sentence))
    }
}

/// Equal for texts that differ in nothing but case, spacing, escapes and punctuation.
pub fn likeness(text: &str) -> String {
    let plain = html_escape::decode_html_entities(text).to_lowercase();
    plain.chars().filter(|character| character.is_alphanumeric()).collect()
}

/// A text's place in a random order. Like texts have the same.
pub fn lot(text: &str, seed: u64) -> String {
    checksum(format!("{seed} {}", likeness(text)))
}

/// So many different texts at random, and the rest without any that shares a sentence with those.
pub fn split(examples: Vec<Example>, count: usize, seed: u64) -> (Vec<Example>, Vec<Example>) {
    let mut drawn = examples.clone();
    drawn.sort_by_cached_key(|example| lot(&example.text, seed));
    drawn.dedup_by_key(|example| likeness(&example.text));
    drawn.truncate(count);
    let mut held = HoldOut::default();
    held.extend(&drawn);
    // A spreadsheet numbers the sentences of a review, as in `r1#2`.
    let review =
        |example: &Example| Some(example.id.as_ref()?.rsplit_once('#').filter(|(id, _)| !id.is_empty())?.0.to_owned());
    let reviews: HashSet<_> = drawn.iter().filter_map(review).collect();
    let is_apart =
        |example: &Example| !held.overlaps(example) && review(example).is_none_or(|id| !reviews.contains(&id));
    (drawn, examples.into_iter().filter(is_apart).collect())
}

fn texts(example: &Example) -> impl Iterator<Item = String> {
    [&example.text].into_iter().chain(&example.translation_of).map(|text| likeness(text)).filter(|key| !key.is_empty())
}

fn sentences(example: &Example) -> impl Iterator<Item = String> {
    plain_sentences(&example.text).into_iter().map(|text| likeness(&text)).filter(|key| key.len() >= TELLING_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_review_overlaps_by_one_telling_sentence() {
        let example = |text: &str| Example { text: text.to_owned(), ..Example::default() };
        let mut hold_out = HoldOut::default();
        hold_out.extend(&[example("Great food! The waiter forgot our second bottle.")]);
        assert!(hold_out.overlaps(&example("<p>We came late. the waiter FORGOT our second bottle</p>")));
        assert!(!hold_out.overlaps(&example("Great food! We came late.")));
    }
}
