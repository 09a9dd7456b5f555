//! Recognises held-out sentences, however they are spaced, cased, escaped or punctuated.

use std::collections::HashSet;

use super::Example;

#[derive(Debug, Default)]
pub struct HoldOut(HashSet<String>);

impl HoldOut {
    pub fn extend(&mut self, examples: &[Example]) {
        self.0.extend(examples.iter().flat_map(keys));
    }

    /// Whether the example is a held-out sentence, or a known translation of one.
    pub fn contains(&self, example: &Example) -> bool {
        keys(example).any(|key| self.0.contains(&key))
    }
}

fn keys(example: &Example) -> impl Iterator<Item = String> {
    let key = |text: &String| {
        let plain = html_escape::decode_html_entities(text).to_lowercase();
        plain.chars().filter(|character| character.is_alphanumeric()).collect::<String>()
    };
    [&example.text].into_iter().chain(&example.translation_of).map(key).filter(|key| !key.is_empty())
}
