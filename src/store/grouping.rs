//! Names what each mention complains of or praises, as "what: how", alike in every language.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Error, Result};
use aspectd_core::meaning::{self, Concept, Reading};
use aspectd_core::review::Polarity;
use aspectd_core::taxonomy::{NO_CATEGORY, Taxonomy};

use crate::review::{Counted, Mention, Review, name, term_name};
use crate::sql::hash;

/// The label of an opinion that says neither what nor how.
pub const UNSPECIFIED: &str = "unspecified";
const UNSPECIFIC: [&str; 5] = ["bad", "disappointing", "annoying", "good", "satisfying"];
const MAY_BE_EATEN: [&str; 5] = ["food", "drinks", "product", "venue", "range"];
const SENT: [&str; 3] = ["parcel", "product", "courier"];
/// A price that is too high is expensive. Each is a group of things, a quality, and its sense for them.
const SENSES: [(&str, &str, &str); 6] = [
    ("money", "too high", "expensive"),
    ("money", "too many", "expensive"),
    ("money", "low", "good value"),
    ("delivery", "lost", "never arrived"),
    ("delivery", "missing", "never arrived"),
    ("hardware", "unreliable", "broken"),
];
/// From this likeness, a target is itself the quality: "the mould".
const TERM_IS_A_QUALITY: f32 = 0.9;
/// A longer phrase that is like no quality is unlikely to come again, so it is a label only where nothing else is known.
const MOST_WORDS_OF_A_LABEL: usize = 3;
const REMEMBERED: usize = 100_000;

/// The outcome depends on nothing but the mention and the taxonomy, so replicas agree and order does not matter.
pub struct Grouper {
    /// The taxonomy's settings, as the store keeps them.
    pub source: String,
    /// Changes when anything would be grouped in another way.
    pub stamp: i64,
    taxonomy: Taxonomy,
    terms: HashMap<(String, bool, String), Arc<Target>>,
    qualities: HashMap<(String, Polarity, String), Option<Likeness>>,
}

type Likeness = (&'static Concept, f32);

struct Target {
    category: Option<String>,
    thing: Option<&'static Concept>,
    /// Its words say how, and not what: "the mould".
    is_a_quality: bool,
    is_ignored: bool,
}

impl Grouper {
    pub fn new(source: String) -> Result<Self> {
        Ok(Self {
            stamp: hash(&[source.as_bytes(), meaning::version().as_bytes(), env!("CARGO_PKG_VERSION").as_bytes()]),
            taxonomy: Taxonomy::new(serde_json::from_str(&source)?).map_err(Error::msg)?,
            source,
            terms: HashMap::new(),
            qualities: HashMap::new(),
        })
    }

    pub fn group(&mut self, review: &mut Review) {
        if self.terms.len() + self.qualities.len() > REMEMBERED {
            (self.terms, self.qualities) = Default::default();
        }
        for mention in &mut review.mentions {
            mention.counted = self.counted(mention, &review.lang);
        }
    }

    fn counted(&mut self, mention: &Mention, lang: &str) -> Option<Counted> {
        let target = self.target(mention, lang);
        let corrected = mention.correction.as_ref().and_then(|correction| correction.category.as_deref());
        let by_opinion = |words: &String| self.taxonomy.category_of_opinion(words, mention.polarity, lang);
        let given = match self.taxonomy.is_empty() {
            true => mention.category.as_deref(),
            false => target.category.as_deref().or_else(|| mention.opinions.iter().find_map(by_opinion)),
        };
        let category = corrected.or(given).filter(|name| *name != NO_CATEGORY && !name.is_empty()).map(name);
        // "Maria was lovely" is about the staff.
        let thing = target.thing.map(|thing| if thing.name == "person" { thing.group } else { thing.name });
        let mut labels = match mention.polarity() {
            Polarity::Neutral => Vec::new(),
            _ => self.hows(mention, lang, target.thing),
        };
        let what = category.clone().or(thing.map(str::to_owned));
        let what = what.or_else(|| (!mention.implicit && !target.is_a_quality).then(|| term_name(&mention.term)));
        let is_ignored = |name: &str| self.taxonomy.ignores(name, "en");
        if mention.is_removed() || target.is_ignored || what.as_deref().into_iter().chain(thing).any(is_ignored) {
            return None;
        }
        for how in &mut labels {
            *how = match &what {
                // A parcel, an order and a product that never came are one complaint.
                Some(what) if how == "never arrived" && category.is_none() && SENT.contains(&&**what) => {
                    format!("delivery: {how}")
                }
                Some(what) => format!("{what}: {how}"),
                None if UNSPECIFIC.contains(&&**how) => UNSPECIFIED.to_owned(),
                None => continue,
            };
        }
        let had_any = !labels.is_empty();
        labels.retain(|label| !is_ignored(label));
        (!had_any || !labels.is_empty()).then_some(Counted { category, labels })
    }

    fn target(&mut self, mention: &Mention, lang: &str) -> Arc<Target> {
        let (term, taxonomy) = (&mention.term, &self.taxonomy);
        let find = || {
            let reading = if mention.implicit { Reading::of_opinion(term, lang) } else { Reading::of_term(term, lang) };
            let thing = reading.thing().map(|(thing, _)| thing);
            let is_a_quality = thing.is_none() && reading.is_a_quality();
            Target {
                category: taxonomy.category(term, lang).map(str::to_owned),
                thing: if mention.implicit || is_a_quality { reading.subject() } else { thing },
                is_a_quality,
                is_ignored: taxonomy.ignores(term, lang),
            }
        };
        self.terms.entry((lang.to_owned(), mention.implicit, name(term))).or_insert_with(|| Arc::new(find())).clone()
    }

    fn quality(&mut self, words: &str, polarity: Polarity, lang: &str) -> Option<(&'static Concept, f32)> {
        let words = name(words);
        let find = |(lang, _, words): &(String, _, String)| Reading::of_opinion(words, lang).quality(polarity);
        *self.qualities.entry((lang.to_owned(), polarity, words)).or_insert_with_key(find)
    }

    fn hows(&mut self, mention: &Mention, lang: &str, thing: Option<&Concept>) -> Vec<String> {
        let polarity = mention.polarity();
        let phrases = if mention.implicit { std::slice::from_ref(&mention.term) } else { &mention.opinions };
        let is_all_there_is = mention.implicit && thing.is_none();
        let (mut known, mut unknown) = (Vec::new(), None);
        for words in phrases {
            match self.quality(words, polarity, lang) {
                Some((quality, _)) => {
                    known.extend((!quality.is_vague() && suits(quality, thing)).then_some(quality.name))
                }
                None if is_all_there_is || words.split_whitespace().count() <= MOST_WORDS_OF_A_LABEL => {
                    unknown = unknown.or(Some(words))
                }
                None => {}
            }
        }
        if known.is_empty() {
            let own =
                self.quality(&mention.term, polarity, lang).filter(|(_, likeness)| *likeness >= TERM_IS_A_QUALITY);
            known.extend(own.map(|(quality, _)| quality.name));
        }
        let in_its_sense = |quality: &str| {
            let is_meant =
                |&(group, word, _): &(&str, &str, _)| word == quality && thing.is_some_and(|it| it.group == group);
            SENSES.into_iter().find(is_meant).map_or(quality, |(.., sense)| sense).to_owned()
        };
        let mut hows: Vec<_> = known.into_iter().map(in_its_sense).collect();
        hows.sort();
        hows.dedup();
        if hows.is_empty() {
            let vague = if polarity == Polarity::Positive { "good" } else { "bad" };
            hows.push(unknown.map_or_else(|| vague.to_owned(), |words| term_name(words)));
        }
        hows
    }
}

/// A disgusting bathroom does not taste bad.
fn suits(quality: &Concept, thing: Option<&Concept>) -> bool {
    quality.group != "food" || thing.is_none_or(|thing| MAY_BE_EATEN.contains(&thing.group))
}
