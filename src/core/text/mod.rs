//! From a review's text to the tokens that a model reads, each tied to its place in the original.

pub mod answers;
mod asides;
mod clean;
mod forms;
mod garbled;
pub mod grammar;
pub mod hashtags;
pub mod language;
mod markup;
mod passages;
mod rewrite;
mod sentences;
pub mod spelling;
mod tokens;
mod unigram;
mod windows;

pub use passages::{Passage, Windowing};
pub use tokens::{Sentence, Token, Tokenizer};
pub use windows::Window;

/// Without markup, entities and control characters.
pub fn plain(text: &str) -> String {
    clean::Cleaned::new(text).text
}

/// At most so many characters, the last of which is `…` if some were cut.
pub fn clipped(text: &str, most: usize) -> String {
    match text.chars().nth(most) {
        Some(_) => text.chars().take(most.saturating_sub(1)).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

/// Without what could send a terminal commands of its own.
pub fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'), " ")
}

/// Where the sentences lie in the text.
pub fn sentence_spans(text: &str) -> Vec<crate::review::ByteSpan> {
    let cleaned = clean::Cleaned::new(text);
    sentences::sentences(&cleaned.text).into_iter().map(|span| cleaned.original(span)).collect()
}

/// The cleaned sentences, with no tie to the original.
pub fn plain_sentences(text: &str) -> Vec<String> {
    let cleaned = plain(text);
    sentences::sentences(&cleaned).into_iter().map(|span| span.of(&cleaned).to_owned()).collect()
}
