//! Splits cleaned text into sentences.
//!
//! Unicode's own rules (UAX 29) suit edited prose. They do not split `good. the rest` or
//! `good.The rest`, both of which reviews are full of.

use unicode_script::{Script, UnicodeScript};

use crate::review::ByteSpan;

const ABBREVIATIONS: &[&str] = &[
    "approx", "bijv", "bzw", "ca", "dr", "dra", "incl", "mlle", "mme", "mr", "mrs", "ms", "nr", "sr", "sra", "st",
    "ste", "vs", "руб", "ул",
];

/// What follows the full stop in the names of sites and files.
const NAME_ENDINGS: &[&str] = &["app", "com", "edu", "exe", "gov", "info", "jpg", "net", "org", "pdf", "png", "zip"];

/// Marks that end a sentence and have no other use.
fn is_full_stop(character: char) -> bool {
    matches!(character, '。' | '।' | '॥' | '؟' | '۔' | '։' | '።' | '။' | '។')
}

fn is_terminator(character: char) -> bool {
    matches!(character, '.' | '!' | '?') || is_full_stop(character)
}

fn is_closer(character: char) -> bool {
    matches!(character, ')' | ']' | '"' | '\'' | '”' | '’' | '»' | '」' | '』')
}

/// The sentences, none blank, which between them hold everything but the blanks.
pub fn sentences(text: &str) -> Vec<ByteSpan> {
    let mut found = Vec::new();
    let mut start = 0;
    let mut has_letters = false;
    let mut close = |start: &mut usize, end: usize| {
        let sentence = &text[*start..end];
        let trimmed = sentence.trim_start_matches([' ', '\n']);
        if !trimmed.is_empty() {
            found.push(ByteSpan::new(end - trimmed.len(), end));
        }
        *start = end;
    };
    let mut word_start = 0;
    for word in text.split([' ', '\n']) {
        let word_end = word_start + word.len();
        let is_address = word.contains('@') || word.contains("://") || word.contains("www.");
        let mut at = word_start;
        while let Some(found) = text[at..word_end].find(is_terminator) {
            let marks_start = at + found;
            let stem = &text[at..marks_start];
            has_letters |= stem.contains(char::is_alphabetic);
            at = word_end - text[marks_start..word_end].trim_start_matches(|c| is_terminator(c) || is_closer(c)).len();
            let marks = &text[marks_start..at];
            let is_in_address = is_address && at < word_end && !marks.contains(is_full_stop);
            if has_letters && !is_in_address && ends_sentence(stem, marks, &text[at..]) {
                close(&mut start, at);
                has_letters = false;
            }
        }
        has_letters |= text[at..word_end].contains(char::is_alphabetic);
        if !text[word_end..].starts_with(' ') {
            close(&mut start, word_end);
            has_letters = false;
        }
        word_start = word_end + 1;
    }
    found
}

fn ends_sentence(stem: &str, marks: &str, rest: &str) -> bool {
    if marks.contains(is_full_stop) {
        return true;
    }
    let mut following = rest.trim_start_matches(' ').chars();
    let Some(next) = following.next() else { return true };
    if is_terminator(next) || matches!(next, ',' | ';' | ')' | '»') {
        return false;
    }
    let is_spaced = rest.starts_with(' ');
    if marks.starts_with("..") || marks.contains(is_closer) {
        return next.is_uppercase();
    }
    if marks != "." {
        return is_spaced || next.is_alphabetic();
    }
    let word = stem.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    let is_initial = word.chars().count() == 1 && word.contains(|c: char| c.is_lowercase() || c.is_uppercase());
    if is_initial || ABBREVIATIONS.contains(&word.to_lowercase().as_str()) {
        return false;
    }
    if is_spaced || (next.is_uppercase() && following.next().is_some_and(char::is_lowercase)) {
        return true;
    }
    // No capital helps here, and Thai abbreviates with a full stop between joined words.
    let next_word = rest.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    let is_name_ending = (next_word.is_ascii() && next_word.len() < 3) || NAME_ENDINGS.contains(&next_word);
    word.chars().count() >= 3 && !is_name_ending && next.script() != Script::Thai
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_end_where_a_reader_would_end_them() {
        for expected in [
            "Good soup.| bad wine!| Why?| No idea",
            "Good soup.|The wine was bad!|never again",
            "good soup.|the wine from booking.com or bol.nl cost 12.50",
            "음식이 맛있어요.|배송은 느려요",
            "الطعام جيد.|الخدمة بطيئة مع د.محمد",
            "Great view|\nBad breakfast",
            "ラーメンは美味しい。|店員は無愛想だった。",
            "खाना अच्छा था।| सेवा धीमी थी।",
            "هل الطعام جيد؟| الخدمة بطيئة",
            "Dr. Lee paid 12.50 at St. Mary's, e.g. for tea.| Fine",
            "See www.Example.com/a?b=c or Jo.Smith@example.com.| Thanks",
            "Slow... but tasty...| We left",
            "Quel service ! ! !| Bravo",
            "1. The soup (so good!) came cold.",
        ] {
            let text = expected.replace('|', "");
            let found: Vec<_> = sentences(&text).iter().map(|span| span.of(&text)).collect();
            assert_eq!(found, expected.split('|').map(str::trim).collect::<Vec<_>>());
        }
    }

    #[test]
    fn empty_text_has_no_sentences() {
        assert!(sentences("").is_empty());
    }
}
