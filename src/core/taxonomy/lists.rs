//! Matches a term against the categories' lists, by spelling, stem and head word.

use std::collections::{BTreeMap, HashMap};

use super::settings::{Categories, Terms};
use crate::text::grammar::{
    EXACT, Forms, STEMMED, fold, forms, from_the_head, heads_within, primary, term_words, words,
};
use crate::text::language::{self, UNDETERMINED};

/// Stands for no category where a name is needed, as in a metric's label.
pub const NO_CATEGORY: &str = "none";
const ANY: &str = "any";
/// Shorter words mean too many things across languages: `pain`, `vis`, `pan`.
const SHORTEST_FOREIGN_TERM: usize = 6;

#[derive(Default)]
pub struct Lists {
    pub categories: Vec<String>,
    /// Each language's terms, together with those for any language.
    indexes: BTreeMap<String, Index>,
    /// The languages that have lists of their own.
    listed: Vec<String>,
}

#[derive(Default)]
struct Index {
    lang: String,
    /// With their accents, which can tell two words apart: `trà` and `trả`.
    exact: HashMap<String, usize>,
    spellings: HashMap<String, usize>,
    /// The spellings that have each stem.
    stems: HashMap<String, Vec<String>>,
    most_words: usize,
}

impl Lists {
    pub fn new(categories: &Categories) -> Result<Self, String> {
        let mut all = Self { categories: categories.keys().cloned().collect(), ..Self::default() };
        let mut lists = Vec::new();
        for (category, (name, terms)) in categories.iter().enumerate() {
            if name.trim().is_empty() || name == NO_CATEGORY {
                return Err(format!("a category cannot be named {name:?}"));
            }
            match terms {
                Terms::InAnyLanguage(terms) => lists.push((category, ANY.to_owned(), terms)),
                Terms::ByLanguage(languages) => {
                    for (key, terms) in languages {
                        let is_known = |tag: &String| tag == ANY || language::has_two_letter_code(primary(tag));
                        let tag = language::tag(key)
                            .filter(is_known)
                            .ok_or(format!("in {name}, {key:?} is neither a language's two-letter code nor {ANY}"))?;
                        lists.push((category, primary(&tag).to_owned(), terms));
                    }
                }
            }
        }
        all.listed = lists.iter().map(|(_, lang, _)| lang.clone()).filter(|lang| lang != ANY).collect();
        all.listed.sort();
        all.listed.dedup();
        for lang in all.listed.iter().map(String::as_str).chain(STEMMED.map(|(lang, _)| lang)).chain([ANY]) {
            if all.indexes.contains_key(lang) {
                continue;
            }
            let mut index = Index { lang: lang.to_owned(), ..Index::default() };
            for (category, _, terms) in lists.iter().filter(|(_, of, _)| of == lang || of == ANY) {
                terms.iter().try_for_each(|term| index.add(term, *category, &all.categories))?;
            }
            all.indexes.insert(lang.to_owned(), index);
        }
        Ok(all)
    }

    /// Whether all of the term is listed, in any inflection.
    pub fn has(&self, term: &str, lang: &str) -> bool {
        let index = self.indexes.get(primary(lang)).or(self.indexes.get(ANY));
        index.is_some_and(|index| index.whole(&index.forms(&term_words(term))).is_some())
    }

    pub fn category(&self, term: &str, lang: &str) -> Option<usize> {
        let (words, lang) = (term_words(term), primary(lang));
        let own = self.indexes.get(lang).or(self.indexes.get(ANY))?;
        // The language of a short review is easily mistaken, and reviews mix languages.
        let foreign = || {
            let spelling = fold(&words.join(" "));
            let is_telling =
                spelling.chars().count() >= SHORTEST_FOREIGN_TERM || !spelling.chars().any(|c| c.is_ascii_alphabetic());
            let is_unknown = lang == UNDETERMINED;
            let others =
                self.indexes.values().filter(|other| self.listed.is_empty() || self.listed.contains(&other.lang));
            let mut others = others.filter(|_| is_telling || is_unknown);
            others.clone().find_map(|other| other.spellings.get(&spelling).copied()).or_else(|| {
                let has_own_list = self.listed.iter().any(|listed| listed == lang);
                others.find_map(|other| other.whole(&other.forms(&words)).filter(|_| !has_own_list))
            })
        };
        // With no language to go by, a term is read in one whose list has all of its words.
        let guessed = || {
            let has_every_word = |index: &&Index| {
                words.iter().all(|word| index.whole(&index.forms(std::slice::from_ref(word))).is_some())
            };
            let mut listed = self.listed.iter().filter_map(|lang| self.indexes.get(lang)).filter(has_every_word);
            listed.find_map(|index| index.by_head(&words, &index.lang))
        };
        let is_guessed = lang == UNDETERMINED && words.len() > 1;
        is_guessed.then(guessed).flatten().or_else(|| own.by_head(&words, lang)).or_else(foreign)
    }
}

fn phrase(words: &[Forms], form: usize) -> String {
    words.iter().map(|forms| forms[form].as_str()).collect::<Vec<_>>().join(" ")
}

impl Index {
    fn forms(&self, words: &[String]) -> Vec<Forms> {
        words.iter().map(|word| forms(word, &self.lang)).collect()
    }

    fn add(&mut self, term: &str, category: usize, names: &[String]) -> Result<(), String> {
        let words = self.forms(&words(term));
        if words.is_empty() {
            return Err(format!("the term {term:?} of {} has no letters", names[category]));
        }
        let spelling = phrase(&words, 0);
        if let Some(other) = self.exact.insert(phrase(&words, EXACT), category).filter(|&other| other != category) {
            return Err(format!("{term:?} is in both {} and {}", names[other], names[category]));
        }
        self.spellings.entry(spelling.clone()).or_insert(category);
        // The spelling counts as a stem, since a stemmer may cut `garson` shorter than `garsonlar`.
        for form in 0..3 {
            self.stems.entry(phrase(&words, form)).or_default().push(spelling.clone());
        }
        self.most_words = self.most_words.max(words.len());
        Ok(())
    }

    /// By spelling, else by stem. Of terms with one stem, the one that starts most alike wins.
    fn whole(&self, words: &[Forms]) -> Option<usize> {
        let spelling = phrase(words, 0);
        let likeness = |other: &&String| {
            let shared = other.chars().zip(spelling.chars()).take_while(|(a, b)| a == b).count();
            (shared, std::cmp::Reverse(other.len()))
        };
        let by_stem = || (0..3).filter_map(|form| self.stems.get(&phrase(words, form))).flatten().max_by_key(likeness);
        let exact = self.exact.get(&phrase(words, EXACT));
        exact.or_else(|| self.spellings.get(&spelling)).or_else(|| self.spellings.get(by_stem()?)).copied()
    }

    /// For each word from the head outwards: the longest listed phrase that holds it, then its parts.
    fn by_head(&self, words: &[String], lang: &str) -> Option<usize> {
        let forms = self.forms(words);
        from_the_head(words, lang).into_iter().find_map(|place| {
            let around = |length: usize| {
                forms[(place + 1).saturating_sub(length)..forms.len().min(place + length)].windows(length)
            };
            let part = |head: &str| self.whole(&self.forms(&[head.to_owned()]));
            let mut phrases = (1..=self.most_words).rev().flat_map(around);
            phrases
                .find_map(|phrase| self.whole(phrase))
                .or_else(|| heads_within(&words[place], lang).into_iter().find_map(part))
        })
    }
}
