//! Places a word that the dictionary lacks by its groups of letters. `models/meaning/features.py` must cut the same.

use super::vector::{BUCKET_BITS, Vector};
use crate::text::grammar::fold;

/// FNV-1a over code points. One bit is a sign, so that groups which share a row cancel out on average.
fn feature(letters: impl Iterator<Item = char>, weight: f32) -> (usize, f32) {
    let state = letters.fold(0x811c_9dc5_u32, |state, letter| (state ^ u32::from(letter)).wrapping_mul(0x0100_0193));
    let bucket = state.wrapping_mul(0x9e37_79b1) >> (31 - BUCKET_BITS);
    (bucket as usize >> 1, if bucket & 1 == 1 { -weight } else { weight })
}

/// Kana, Chinese characters and Hangul, where one character can be a word.
pub fn is_dense(letter: char) -> bool {
    matches!(letter, '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

pub fn guess(word: &str) -> Vector {
    let marked: Vec<char> = format!("<{}>", fold(word)).chars().collect();
    let lengths = if word.chars().any(is_dense) { 1..=3 } else { 3..=5 };
    let inner = lengths.flat_map(|length| marked.windows(length)).filter(|group| !matches!(group, ['<' | '>']));
    let groups: Vec<_> = inner.chain((6..marked.len().min(10)).map(|length| &marked[..length])).collect();
    let weight = (groups.len().max(1) as f32).sqrt().recip();
    let whole = feature("=".chars().chain(word.chars()), 0.6);
    Vector::of_rows(groups.iter().map(|group| feature(group.iter().copied(), weight)).chain([whole]))
}
