//! Finds the parts of a review that its author did not say.

use std::ops::Range;

const TRANSLATED: &str = "(Translated by Google)";
const ORIGINAL: &str = "(Original)";
const UNTICKED: [&str; 4] = ["☐", "□", "🔲", "[ ]"];
const TICKED: [&str; 7] = ["☑", "☒", "✅", "✔", "■", "[x]", "[X]"];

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
        None if text[..start].trim().is_empty() => start..start + TRANSLATED.len(),
        None => start..text.len(),
    })
}

/// In a form, only the ticked lines hold. Where nothing is ticked, the boxes are bullets.
fn unticked_lines(text: &str) -> Vec<Range<usize>> {
    let starts_with =
        |line: &str, boxes: &[&str]| boxes.iter().any(|mark| line.trim_start_matches([' ', '-']).starts_with(mark));
    let (mut lines, mut at) = (Vec::new(), 0);
    for line in text.split('\n') {
        lines.extend(starts_with(line, &UNTICKED).then_some(at..at + line.len()));
        at += line.len() + 1;
    }
    if lines.is_empty() || !text.split('\n').any(|line| starts_with(line, &TICKED)) { Vec::new() } else { lines }
}
