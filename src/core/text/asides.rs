//! Finds the parts of a review that its author did not say, or that say nothing new.

use std::ops::Range;

use super::hashtags::is_word;

pub const TRANSLATED: &str = "(Translated by Google)";
const ORIGINAL: &str = "(Original)";
const ELLIPSES: [&str; 2] = ["…", "..."];
/// The links that unfold a review, which scrapers copy with it.
const MORE: [&str; 18] = [
    "more",
    "read more",
    "see more",
    "show more",
    "full review",
    "plus",
    "lire la suite",
    "mehr",
    "weiterlesen",
    "más",
    "leer más",
    "altro",
    "meer",
    "mais",
    "ещё",
    "więcej",
    "もっと見る",
    "更多",
];

pub fn asides(text: &str) -> impl Iterator<Item = Range<usize>> {
    [translation(text), repeated_title(text), stump(text)].into_iter().flatten()
}

fn without_ellipsis(text: &str) -> Option<&str> {
    ELLIPSES.iter().find_map(|dots| text.trim_end().strip_suffix(dots))
}

/// Some sites make a missing title from the first words of the review.
fn repeated_title(text: &str) -> Option<Range<usize>> {
    let (line, body) = text.split_once('\n')?;
    let title = without_ellipsis(line).unwrap_or(line).trim().trim_end_matches(['.', '!']);
    let body = body.trim_start();
    let rest = body.get(..title.len()).filter(|start| start.to_lowercase() == title.to_lowercase())?;
    let is_cut_word = body[rest.len()..].starts_with(|next: char| next.is_ascii_alphanumeric());
    (!title.is_empty() && (without_ellipsis(line).is_some() || !is_cut_word)).then_some(0..line.len())
}

/// The link at the end of a folded review, and the letters before it if they are no known word.
fn stump(text: &str) -> Option<Range<usize>> {
    let end = text.trim_end();
    let before_link = |link: &&str| {
        let start = end.len().checked_sub(link.len())?;
        without_ellipsis(end.get(..start)?).filter(|_| end[start..].to_lowercase() == *link)
    };
    let kept = MORE.iter().find_map(before_link)?;
    let before_word =
        kept.trim_end_matches(|letter: char| letter.is_ascii_alphabetic() || ('À'..='ɏ').contains(&letter));
    Some(if is_word(&kept[before_word.len()..]) { kept } else { before_word }.len()..text.len())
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
