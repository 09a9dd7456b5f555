//! A labelled text.

use std::collections::BTreeMap;

use aspectd_core::review::{Aspect, ByteSpan, Findings, Polarity, Review};
use aspectd_core::text::language::UNDETERMINED;

/// How exact a file's labels are, which decides what counts as a match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Matching {
    /// The same first and last character.
    #[default]
    Characters,
    /// The same first and last word.
    Words,
    /// The same term in lower case, anywhere in the text.
    Terms,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Example {
    pub id: Option<String>,
    pub text: String,
    pub lang: Option<String>,
    /// Public sets hold overlapping spans, and spans with two polarities.
    pub labels: Vec<Aspect>,
    /// Each label's opinion words. A label that is no key here has not been looked at for them.
    pub opinions: BTreeMap<(ByteSpan, Polarity), Vec<ByteSpan>>,
    /// What the set calls each label, as in `FOOD#QUALITY`. Nothing is trained on these.
    pub categories: BTreeMap<(ByteSpan, Polarity), Vec<String>>,
    /// `None` where nobody has looked for opinions that name no target.
    pub implicit: Option<Vec<Aspect>>,
    pub matching: Matching,
    /// The sentence that this one translates, where the set says.
    pub translation_of: Option<String>,
    /// For each projected label's span, its span in `translation_of`.
    pub original_spans: BTreeMap<ByteSpan, ByteSpan>,
    /// Labels that could not be placed in the text. Such an example is scored but not taught.
    pub lost_labels: usize,
    /// Whether a term was both praised and blamed. That label is dropped.
    pub has_conflict: bool,
    /// The set marks an opinion here but not its words, as some do for a fact that is a complaint.
    pub has_wordless_opinion: bool,
}

impl From<Review> for Example {
    fn from(Review { id, text, lang, .. }: Review) -> Self {
        Self { id, text, lang, ..Self::default() }
    }
}

impl Example {
    pub fn language(&self) -> &str {
        self.lang.as_deref().unwrap_or(UNDETERMINED)
    }

    pub fn review(&self) -> Review {
        Review { id: self.id.clone(), lang: self.lang.clone(), ..Review::from_text(&self.text) }
    }

    pub fn categories_of(&self, label: &Aspect) -> &[String] {
        self.categories.get(&(label.span, label.polarity)).map_or(&[], Vec::as_slice)
    }

    pub(super) fn add_category(&mut self, span: Option<ByteSpan>, polarity: Polarity, category: Option<&str>) {
        let Some((span, category)) = span.zip(category.filter(|name| !["", "NULL"].contains(name))) else { return };
        let known = self.categories.entry((span, polarity)).or_default();
        known.extend((!known.iter().any(|name| name == category)).then(|| category.to_owned()));
    }

    pub fn opinions_of(&self, label: &Aspect) -> Option<&[ByteSpan]> {
        self.opinions.get(&(label.span, label.polarity)).map(Vec::as_slice)
    }

    /// Whether somebody has looked for opinion words, and has done so for every target.
    pub fn has_opinion_words(&self) -> bool {
        (self.implicit.is_some() || !self.labels.is_empty())
            && self.labels.iter().all(|label| self.opinions_of(label).is_some())
    }

    /// Whether every opinion in the text is labelled, so that all other words are known to hold none.
    pub fn has_all_opinions(&self) -> bool {
        self.implicit.is_some() && !self.has_wordless_opinion && self.has_opinion_words()
    }

    /// Adds one opinion of a set that labels words. It may lack its target or its words.
    pub(super) fn add_opinion(&mut self, target: Option<ByteSpan>, words: Option<ByteSpan>, polarity: Polarity) {
        self.has_wordless_opinion |= words.is_none();
        match (target, words) {
            (Some(target), words) => {
                self.labels.push(Aspect::label(target, polarity));
                self.opinions.entry((target, polarity)).or_default().extend(words);
            }
            (None, Some(words)) => self.implicit.get_or_insert_default().push(Aspect::label(words, polarity)),
            (None, None) => {}
        }
    }

    /// Takes a model's answer for its labels.
    pub fn answered(self, found: Findings, has_opinions: bool) -> Self {
        let words = |aspect: &Aspect| ((aspect.span, aspect.polarity), found.opinions_of(aspect.span).collect());
        let opinions = found.aspects.iter().filter(|_| has_opinions).map(words).collect();
        Self { opinions, labels: found.aspects, implicit: has_opinions.then_some(found.implicit), ..self }
    }

    /// Sorts each list, and drops what it repeats.
    pub(super) fn tidy(&mut self) {
        for labels in [&mut self.labels].into_iter().chain(&mut self.implicit) {
            labels.sort_by_key(|label| (label.span, label.polarity));
            labels.dedup();
        }
        for words in self.opinions.values_mut() {
            words.sort();
            words.dedup();
        }
    }

    /// Of labels that overlap, only the first.
    pub fn disjoint_labels(&self) -> Vec<Aspect> {
        let mut labels = self.labels.clone();
        labels.dedup_by(|next, kept| next.span.start < kept.span.end);
        labels
    }
}

/// The bytes between two code-point offsets, if they lie in order within the text.
pub fn span_of_code_points(text: &str, start: usize, end: usize) -> Option<ByteSpan> {
    let mut edges = text.char_indices().map(|(at, _)| at).chain([text.len()]);
    Some(ByteSpan::new(edges.nth(start)?, edges.nth(end.checked_sub(start)?.checked_sub(1)?)?))
}

/// Only scripts with capitals show where their words end.
pub fn is_whole_words(text: &str, span: ByteSpan) -> bool {
    let is_cased = |letter: char| letter.is_lowercase() || letter.is_uppercase();
    let cuts = |at: usize| text[..at].ends_with(is_cased) && text[at..].starts_with(is_cased);
    !cuts(span.start) && !cuts(span.end) && span.of(text).trim() == span.of(text)
}

/// Where the term occurs in any letter case, whole words first.
pub fn occurrences(text: &str, term: &str) -> Vec<ByteSpan> {
    let lower = |character: char| character.to_lowercase().next();
    let span_at = |start: usize| {
        let mut rest = text[start..].chars();
        let is_match = term.chars().all(|wanted| rest.next().is_some_and(|found| lower(found) == lower(wanted)));
        (is_match && !term.is_empty()).then(|| ByteSpan::new(start, text.len() - rest.as_str().len()))
    };
    let mut spans: Vec<_> = text.char_indices().filter_map(|(start, _)| span_at(start)).collect();
    let is_cased = |character: char| character.is_lowercase() || character.is_uppercase();
    spans.sort_by_key(|span| text[..span.start].ends_with(is_cased) || text[span.end..].starts_with(is_cased));
    spans
}
