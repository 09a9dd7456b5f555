//! Marks each aspect with its own pair of symbols, and finds the pairs again in a translation.

use aspectd_core::review::{Aspect, ByteSpan};

use crate::corpus::Example;

/// In the order that translators are likeliest to keep them.
pub const DEFAULT_MARKS: &str = "[](){}«»<>‹›⟦⟧⟨⟩⌈⌉⌊⌋⦃⦄⟪⟫";

pub type MarkPair = (char, char);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dropped {
    TooFewMarks,
    MarksLost,
}

/// Chinese and Japanese translations come back with wide brackets.
fn narrow(character: char) -> char {
    match character {
        '【' | '［' => '[',
        '】' | '］' => ']',
        '（' => '(',
        '）' => ')',
        '｛' => '{',
        '｝' => '}',
        other => other,
    }
}

fn is_either((open, close): MarkPair, character: char) -> bool {
    [narrow(open), narrow(close)].contains(&narrow(character))
}

pub struct Marked<'a> {
    /// On one line, ready to translate.
    pub text: String,
    source: &'a Example,
    aspects: Vec<(MarkPair, Aspect)>,
}

impl<'a> Marked<'a> {
    /// Uses only pairs that the text does not hold already.
    pub fn new(source: &'a Example, pairs: &[MarkPair]) -> Result<Self, Dropped> {
        let is_free = |&pair: &MarkPair| !source.text.chars().any(|character| is_either(pair, character));
        let labels = source.disjoint_labels();
        let aspects: Vec<_> = pairs.iter().copied().filter(is_free).zip(labels.iter().copied()).collect();
        if aspects.len() < labels.len() {
            return Err(Dropped::TooFewMarks);
        }
        let mut text = source.text.clone();
        for ((open, close), label) in aspects.iter().rev() {
            text.insert(label.span.end, *close);
            text.insert(label.span.start, *open);
        }
        Ok(Self { text: text.split_whitespace().collect::<Vec<_>>().join(" "), source, aspects })
    }

    /// The marks may have changed places, but each pair must occur once, around some text.
    pub fn recover(&self, translation: &str, lang: &str) -> Result<Example, Dropped> {
        let source = self.source;
        let mut example = Example {
            id: source.id.clone(),
            lang: Some(lang.to_owned()),
            translation_of: Some(source.text.clone()),
            ..Example::default()
        };
        let opened_by = |character| self.aspects.iter().find(|((open, _), _)| narrow(*open) == narrow(character));
        let is_mark = |character| self.aspects.iter().any(|&(pair, _)| is_either(pair, character));
        let mut rest = translation.trim();
        while let Some((at, mark)) = rest.char_indices().find(|&(_, character)| is_mark(character)) {
            let ((_, close), label) = opened_by(mark).ok_or(Dropped::MarksLost)?;
            let inside = &rest[at + mark.len_utf8()..];
            let (end, closing) =
                inside.char_indices().find(|&(_, character)| is_mark(character)).ok_or(Dropped::MarksLost)?;
            let term = inside[..end].trim();
            if narrow(closing) != narrow(*close)
                || term.is_empty()
                || example.original_spans.values().any(|&span| span == label.span)
            {
                return Err(Dropped::MarksLost);
            }
            push_apart(&mut example.text, &rest[..at]);
            push_apart(&mut example.text, term);
            let span = ByteSpan::new(example.text.len() - term.len(), example.text.len());
            example.labels.push(Aspect::label(span, label.polarity));
            example.original_spans.insert(span, label.span);
            rest = &inside[end + closing.len_utf8()..];
        }
        push_apart(&mut example.text, rest);
        let is_whole = example.labels.len() == self.aspects.len() && !example.text.is_empty();
        if is_whole { Ok(example) } else { Err(Dropped::MarksLost) }
    }
}

/// A mark may have been all that stood between two words.
fn push_apart(text: &mut String, next: &str) {
    let is_cased = |character: char| character.is_lowercase() || character.is_uppercase();
    if text.ends_with(is_cased) && next.starts_with(is_cased) {
        text.push(' ');
    }
    text.push_str(next);
}

#[cfg(test)]
mod tests {
    use super::*;
    use aspectd_core::review::Polarity::{Negative, Positive};

    const PAIRS: [MarkPair; 3] = [('[', ']'), ('(', ')'), ('{', '}')];

    fn example(ending: &str) -> Example {
        let labels = vec![Aspect::label(ByteSpan::new(5, 9), Positive), Aspect::label(ByteSpan::new(15, 18), Negative)];
        Example { text: format!("Good soup,\nbad tea{ending}"), labels, ..Example::default() }
    }

    fn recover(translation: &str) -> Result<String, Dropped> {
        let found = Marked::new(&example(""), &PAIRS)?.recover(translation, "xx")?;
        let terms =
            found.labels.iter().map(|label| format!("|{}/{}", label.span.of(&found.text), label.polarity.name()));
        Ok(found.text.clone() + &terms.collect::<String>())
    }

    #[test]
    fn brackets_in_the_text_are_not_used_as_marks() {
        assert_eq!(Marked::new(&example(" [sic]"), &PAIRS).unwrap().text, "Good (soup), bad {tea} [sic]");
        assert_eq!(Marked::new(&example(" [sic] :)"), &PAIRS).err(), Some(Dropped::TooFewMarks));
    }

    #[test]
    fn labels_follow_their_marks_in_any_order_or_width() {
        assert_eq!(recover("( Thé ) raté, bonne[soupe]").unwrap(), "Thé raté, bonne soupe|Thé/negative|soupe/positive");
        assert_eq!(recover("好【汤】，（茶）差").unwrap(), "好汤，茶差|汤/positive|茶/negative");
    }

    #[test]
    fn wide_brackets_can_be_the_marks() {
        let source = example("");
        let marked = Marked::new(&source, &[('【', '】'), ('（', '）')]).unwrap();
        assert_eq!(marked.recover(&marked.text, "xx").unwrap().labels, source.labels);
    }

    #[test]
    fn a_translation_that_damages_a_mark_is_dropped() {
        for damaged in ["[a] b", "[a] (b", "[a (b)]", "]a[ (b)", "[ ] (b)", "[a] [b]", "[a] (b) (c)", "[a) (b]", ""] {
            assert_eq!(recover(damaged), Err(Dropped::MarksLost), "{damaged}");
        }
    }
}
