//! From a review's text to the tokens that a model reads, each tied to its place in the original.

mod clean;
pub mod language;
mod markup;
mod sentences;
mod tokens;
mod windows;

pub use tokens::{Sentence, Token, Tokenizer};
pub use windows::{Window, windows};
