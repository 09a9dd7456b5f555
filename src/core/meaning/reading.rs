//! Cuts a term or an opinion into the phrases that the dictionary knows, and guesses at the other words.

use std::cmp::Reverse;

use super::concepts::{self, Concept};
use super::dictionary::{self, FILLER};
use super::guess::{guess, is_dense};
use super::negation::{is_negation, negates};
use super::vector::Vector;
use crate::review::Polarity;
use crate::text::grammar::{fold, from_the_head, heads_within, primary, term_words};

const MOST_WORDS: usize = 24;
const LONGEST_PHRASE: usize = 6;
/// In a script without spaces, in characters.
const LONGEST_PIECE: usize = 14;
/// These were chosen on dev data. Each later part of a reading counts for this much of the one before.
const DECAY: f32 = 0.85;
const SURE_THING: f32 = 0.58;
const SURE_QUALITY: f32 = 0.6;
/// "Hot" is praise of a soup and blame of a room. And "awfully slow" is slow.
const OTHER_POLARITY: f32 = 0.85;
const VAGUE: f32 = 0.8;

/// The meanings of the parts of a few words, the one that matters most first.
pub struct Reading {
    parts: Vec<Vector>,
    is_negated: bool,
}

struct Part {
    words: std::ops::Range<usize>,
    meaning: Vector,
}

#[expect(clippy::large_enum_variant, reason = "one exists at a time, and a box would allocate for each word")]
enum Entry {
    Filler,
    Known(Vector),
}

fn look_up(phrase: &str, folded: &str, lang: &str) -> Option<Entry> {
    let found = dictionary::concepts(phrase, folded, lang);
    let known = || found.iter().filter(|&&concept| concept != FILLER).map(|&concept| &concepts::at(concept).vector);
    match (found.contains(&FILLER), known().next()) {
        (false, None) => None,
        (false, Some(_)) => Some(Entry::Known(Vector::of_all(known()))),
        (true, _) => Some(Entry::Filler),
    }
}

fn has_no_spaces(letter: char) -> bool {
    is_dense(letter) || matches!(letter, '\u{e00}'..='\u{e7f}')
}

/// For a word that the dictionary lacks as a whole. In a script without spaces, it may be a clause.
fn pieces(word: &str, lang: &str) -> Vec<Vector> {
    let known = |piece: &str| look_up(piece, &fold(piece), lang);
    if !word.chars().any(has_no_spaces) {
        let head = heads_within(word, lang).into_iter().find_map(|head| match known(head)? {
            Entry::Known(meaning) => Some(meaning),
            Entry::Filler => None,
        });
        return vec![head.map_or_else(|| guess(word), |head| head.beside(&guess(word)))];
    }
    let cuts: Vec<_> = word.char_indices().map(|(at, _)| at).chain([word.len()]).collect();
    let (mut found, mut unknown, mut at) = (Vec::new(), 0, 0);
    let rest = |rest: &str| match known(rest) {
        _ if rest.is_empty() => None,
        Some(Entry::Known(meaning)) => Some(meaning),
        _ => Some(guess(rest)),
    };
    while at + 1 < cuts.len() {
        // One character is part of too many words to be taken out of one, unless it is a particle.
        let mut ends = (at + 1..cuts.len().min(at + LONGEST_PIECE))
            .rev()
            .filter_map(|end| Some((end, known(&word[cuts[at]..cuts[end]])?)));
        let Some((end, entry)) = ends.next().filter(|(end, entry)| end - at > 1 || matches!(entry, Entry::Filler))
        else {
            at += 1;
            continue;
        };
        found.extend(rest(&word[cuts[unknown]..cuts[at]]));
        // By itself a negation says that something is missing, but within a clause it belongs to a verb.
        if let Entry::Known(meaning) = entry
            && !is_negation(&word[cuts[at]..cuts[end]])
        {
            found.push(meaning);
        }
        (unknown, at) = (end, end);
    }
    found.extend(rest(&word[cuts[unknown]..]));
    // The head comes last, but for Thai.
    if lang != "th" {
        found.reverse();
    }
    found
}

/// The longest phrases first, with their fillers or without: "not very clean" is "not clean".
fn parts(words: &[String], lang: &str) -> Vec<Part> {
    let folded: Vec<_> = words.iter().map(|word| fold(word)).collect();
    let mut alone: Vec<_> = words.iter().zip(&folded).map(|(word, folded)| look_up(word, folded, lang)).collect();
    let (mut parts, mut at) = (Vec::new(), 0);
    while at < words.len() {
        let phrase = |places: Vec<usize>| {
            let joined = |words: &[String]| Vec::from_iter(places.iter().map(|&place| &*words[place])).join(" ");
            (places.len() > 1).then(|| look_up(&joined(words), &joined(&folded), lang))?
        };
        let longest = (at + 2..=words.len().min(at + LONGEST_PHRASE)).rev().find_map(|end| {
            let bare = Vec::from_iter((at..end).filter(|&place| !matches!(alone[place], Some(Entry::Filler))));
            let is_bare = bare.len() == end - at;
            Some((end, Some(phrase((at..end).collect()).or_else(|| phrase(bare).filter(|_| !is_bare))?)))
        });
        let (end, entry) = longest.unwrap_or_else(|| (at + 1, alone[at].take()));
        let meanings = match entry {
            Some(Entry::Filler) => Vec::new(),
            Some(Entry::Known(meaning)) => vec![meaning],
            None if words[at].chars().any(char::is_alphabetic) => pieces(&words[at], lang),
            None => Vec::new(),
        };
        parts.extend(meanings.into_iter().map(|meaning| Part { words: at..end, meaning }));
        at = end;
    }
    parts
}

impl Reading {
    fn new(parts: Vec<Part>, words: &[String]) -> Self {
        Self {
            parts: parts.into_iter().map(|part| part.meaning).collect(),
            is_negated: words.iter().any(|word| negates(word)),
        }
    }

    /// The head noun comes first: "wine prices" are prices.
    pub fn of_term(text: &str, lang: &str) -> Self {
        let (mut words, lang) = (term_words(text), primary(lang));
        words.truncate(MOST_WORDS);
        let (mut parts, heads) = (parts(&words, lang), from_the_head(&words, lang));
        // An adjective is no head, wherever it stands.
        let is_a_quality =
            |part: &Part| concepts::nearest(&part.meaning, |_| 1.0).is_some_and(|(it, _)| it.polarity.is_some());
        parts.sort_by_cached_key(|part| (is_a_quality(part), heads.iter().position(|head| part.words.contains(head))));
        Self::new(parts, &words)
    }

    /// The longest phrase comes first.
    pub fn of_opinion(text: &str, lang: &str) -> Self {
        let mut words = term_words(text);
        words.truncate(MOST_WORDS);
        let mut parts = parts(&words, primary(lang));
        parts.sort_by_key(|part| Reverse(part.words.len()));
        Self::new(parts, &words)
    }

    /// Each meaning, and how much it counts.
    pub fn parts(&self) -> impl Iterator<Item = (&Vector, f32)> {
        self.parts.iter().zip(std::iter::successors(Some(1.0), |weight| Some(weight * DECAY)))
    }

    /// The first part that is surely a thing, and its likeness to it.
    pub fn thing(&self) -> Option<(&'static Concept, f32)> {
        let thing = |meaning| concepts::nearest(meaning, |concept| if concept.polarity.is_none() { 1.0 } else { 0.9 });
        self.parts
            .iter()
            .filter_map(thing)
            .find(|(concept, likeness)| concept.polarity.is_none() && *likeness >= SURE_THING)
    }

    /// Whether all of it is in the dictionary as one.
    pub fn is_a_quality(&self) -> bool {
        let is_listed = |part| {
            concepts::nearest(part, |_| 1.0).is_some_and(|(it, likeness)| it.polarity.is_some() && likeness > 0.95)
        };
        matches!(&self.parts[..], [part] if is_listed(part))
    }

    /// What an opinion with no target is about: "too dear" is about the price.
    pub fn subject(&self) -> Option<&'static Concept> {
        let subject = |meaning| {
            concepts::nearest(meaning, |_| 1.0).filter(|(_, likeness)| *likeness >= SURE_QUALITY)?.0.subject()
        };
        self.thing().map(|(thing, _)| thing).or_else(|| self.parts.iter().find_map(subject))
    }

    /// With its likeness. A negated quality of the other polarity gives its opposite. Without a negation,
    /// the words disagree with the polarity, and say no more than it does.
    pub fn quality(&self, polarity: Polarity) -> Option<(&'static Concept, f32)> {
        let weight = |concept: &Concept| match concept.polarity {
            Some(own) if own == polarity => 1.0,
            Some(_) => OTHER_POLARITY,
            None => 0.9,
        };
        let found = self.parts.iter().filter_map(|meaning| concepts::nearest(meaning, weight)).enumerate();
        let found =
            found.filter(|(_, (_, likeness))| *likeness >= SURE_QUALITY).filter_map(|(place, (concept, likeness))| {
                let concept = match (concept.polarity? == polarity, self.is_negated) {
                    (true, _) => concept,
                    (false, true) => concept.opposite()?,
                    (false, false) => Concept::vague(polarity)?,
                };
                let rank = likeness * if concept.is_vague() { VAGUE } else { 1.0 } - place as f32 / 100.0;
                Some((rank, concept, likeness))
            });
        found.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, concept, likeness)| (concept, likeness))
    }
}
