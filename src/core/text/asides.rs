//! Finds the parts of a review that its author did not say.

use std::ops::Range;

pub const TRANSLATED: &str = "(Translated by Google)";
const ORIGINAL: &str = "(Original)";
const UNTICKED: [&str; 3] = ["☐", "🔲", "[ ]"];
const TICKED: [&str; 6] = ["☑", "☒", "✅", "✔", "[x]", "[X]"];

/// In the order of their starts.
pub fn asides(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<_> = translation(text).into_iter().chain(unticked_lines(text)).collect();
    found.sort_by_key(|aside| aside.start);
    found
}

/// A translation comes before or after its original, and the two must count once.
fn translation(text: &str) -> Option<Range<usize>> {
    let start = text.find(TRANSLATED)?;
    Some(match text[start..].find(ORIGINAL) {
        Some(original) => start..start + original + ORIGINAL.len(),
        None if text[..start].ends_with('\n') && has_words(&text[..start]) => start..text.len(),
        None => start..start + TRANSLATED.len(),
    })
}

fn has_words(text: &str) -> bool {
    text.split('<').any(|part| part.rsplit('>').next().is_some_and(|outside| outside.contains(char::is_alphabetic)))
}

/// In a form, only the ticked lines hold. Where nothing is ticked, the boxes are bullets.
fn unticked_lines(text: &str) -> Vec<Range<usize>> {
    let starts_with =
        |line: &str, boxes: &[&str]| boxes.iter().any(|mark| line.trim_start_matches([' ', '-']).starts_with(mark));
    let (mut lines, mut at) = (Vec::new(), 0);
    for line in text.split('\n') {
        lines.extend(
            (starts_with(line, &UNTICKED) && !TICKED.iter().any(|tick| line.contains(tick)))
                .then_some(at..at + line.len()),
        );
        at += line.len() + 1;
    }
    if lines.is_empty() || !text.split('\n').any(|line| starts_with(line, &TICKED)) { Vec::new() } else { lines }
}
