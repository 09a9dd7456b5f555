//! The lexicon's words and phrases, by hash. `scripts/generate` makes the table from `models/meaning`.
//!
//! An entry is 64 bits, and they are sorted: 42 for the hash of the phrase without its accents, 6 for
//! the hash with them, 6 for its language and 10 for its concept.

use std::collections::BTreeSet;

use super::concepts::index_of;
use crate::text::grammar::{fold, primary, words};

/// English comes first, since every language borrows from it.
const LANGUAGES: [&str; 32] = [
    "en", "ar", "cs", "da", "de", "el", "es", "fa", "fi", "fr", "he", "hi", "hr", "hu", "id", "it", "ja", "ko", "nb",
    "nl", "pl", "pt", "ro", "ru", "sk", "sv", "sw", "th", "tr", "uk", "vi", "zh",
];
/// Stands for the concept of articles, copulas and the like.
pub const FILLER: usize = 1023;
/// Shorter words mean too many things across languages.
const SHORTEST_FOREIGN_WORD: usize = 5;

pub(super) static ENTRIES: &[u8] = include_bytes!("dictionary.bin");

fn hash(text: &str) -> u64 {
    let state = text
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |state, byte| (state ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3));
    (state ^ state >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// The upper 48 bits of an entry.
fn key(phrase: &str, folded: &str) -> u64 {
    hash(folded) >> 22 << 6 | hash(phrase) >> 58
}

/// The concepts of a phrase: in its own language, else in English, else in any. `folded` is it without accents.
pub(super) fn concepts(phrase: &str, folded: &str, lang: &str) -> Vec<usize> {
    let (key, entries) = (key(phrase, folded), ENTRIES.as_chunks::<8>().0);
    let first = entries.partition_point(|entry| u64::from_le_bytes(*entry) >> 22 < key >> 6);
    let found =
        entries[first..].iter().map(|entry| u64::from_le_bytes(*entry)).take_while(|entry| entry >> 22 == key >> 6);
    let own = LANGUAGES.iter().position(|known| *known == lang);
    let is_telling = own.is_none() || folded.len() >= SHORTEST_FOREIGN_WORD || !folded.is_ascii();
    let distance = |entry: u64| {
        let language = match (entry >> 10 & 63) as usize {
            language if Some(language) == own => 0,
            0 => 1,
            _ if is_telling => 2,
            _ => return None,
        };
        Some((language, entry >> 16 != key))
    };
    let nearest = found.clone().filter_map(distance).min();
    found
        .filter(|&entry| nearest.is_some() && distance(entry) == nearest)
        .map(|entry| (entry & 1023) as usize)
        .collect()
}

/// Takes the lexicon, whose lines each have a language, a concept and its phrases.
pub fn table(lexicon: &str) -> Result<Vec<u8>, String> {
    let mut listed = BTreeSet::new();
    for line in lexicon.lines() {
        let [lang, concept, phrases] = Vec::from_iter(line.split('\t'))[..] else { return Err(line.to_owned()) };
        let language = LANGUAGES.iter().position(|known| *known == primary(lang)).ok_or(lang)?;
        let name = concept.trim_start_matches(['+', '-']);
        let concept = if name == "filler" { FILLER } else { index_of(name).ok_or(concept)? };
        listed.extend(phrases.split(';').map(|phrase| (language, concept, words(phrase).join(" "))));
    }
    // "Très salé" says no more than "salé", and without its accent would pass for "très sale".
    let adds_nothing = |&(language, concept, ref phrase): &(usize, usize, String)| {
        let bare =
            Vec::from_iter(phrase.split(' ').filter(|&word| !listed.contains(&(language, FILLER, word.to_owned()))));
        phrase.is_empty()
            || (!phrase.is_ascii()
                && bare.join(" ") != *phrase
                && listed.contains(&(language, concept, bare.join(" "))))
    };
    let entry = |(language, concept, phrase): &(usize, usize, String)| {
        key(phrase, &fold(phrase)) << 16 | (*language as u64) << 10 | *concept as u64
    };
    let entries = BTreeSet::from_iter(listed.iter().filter(|it| !adds_nothing(it)).map(entry));
    Ok(entries.into_iter().flat_map(u64::to_le_bytes).collect())
}
