//! What a few words mean, alike across languages. models/meaning/README.md says what that rests on.

mod concepts;
pub mod dictionary;
mod guess;
mod negation;
mod reading;
mod vector;

pub use concepts::{Concept, is_concept};
pub use reading::Reading;
pub use vector::Vector;

/// Changes with the concepts, the dictionary and the table.
pub fn version() -> String {
    crate::checksum([concepts::LIST.as_bytes(), dictionary::ENTRIES, vector::end_of_the_table()].concat())
}
