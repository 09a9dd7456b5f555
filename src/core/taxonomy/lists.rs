//! Matches a term against the categories' lists, by spelling, stem and head word.

use std::collections::{BTreeMap, HashMap};

use isolang::Language;

use super::grammar::{EXACT, Forms, STEMMED, fold, forms, from_the_head, heads_within, words};
use super::settings::{Categories, Terms};
use crate::review::ReviewEvent;
use crate::text::language::{self, UNDETERMINED};

/// Stands for no category where a name is needed, as in a metric's label.
pub const NO_CATEGORY: &str = "none";
const ANY: &str = "any";
/// An aspect can be as long as a review.
const LONGEST_TERM_CHARS: usize = 200;
/// Shorter words mean too many things across languages: `pain`, `vis`, `pan`.
const SHORTEST_FOREIGN_TERM: usize = 6;

#[derive(Default)]
pub struct Taxonomy {
    categories: Vec<String>,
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

impl Taxonomy {
    pub fn new(categories: &Categories) -> Result<Self, String> {
        let mut taxonomy = Self { categories: categories.keys().cloned().collect(), ..Self::default() };
        let mut lists = Vec::new();
        for (category, (name, terms)) in categories.iter().enumerate() {
            if name.trim().is_empty() || name == NO_CATEGORY {
                return Err(format!("a category cannot be named {name:?}"));
            }
            match terms {
                Terms::InAnyLanguage(terms) => lists.push((category, ANY.to_owned(), terms)),
                Terms::ByLanguage(languages) => {
                    for (key, terms) in languages {
                        let is_known = |tag: &String| tag == ANY || Language::from_639_1(primary(tag)).is_some();
                        let tag = language::tag(key)
                            .filter(is_known)
                            .ok_or(format!("in {name}, {key:?} is neither a language's two-letter code nor {ANY}"))?;
                        lists.push((category, primary(&tag).to_owned(), terms));
                    }
                }
            }
        }
        taxonomy.listed = lists.iter().map(|(_, lang, _)| lang.clone()).filter(|lang| lang != ANY).collect();
        taxonomy.listed.sort();
        taxonomy.listed.dedup();
        for lang in taxonomy.listed.iter().map(String::as_str).chain(STEMMED.map(|(lang, _)| lang)).chain([ANY]) {
            if taxonomy.indexes.contains_key(lang) {
                continue;
            }
            let mut index = Index { lang: lang.to_owned(), ..Index::default() };
            for (category, _, terms) in lists.iter().filter(|(_, of, _)| of == lang || of == ANY) {
                terms.iter().try_for_each(|term| index.add(term, *category, &taxonomy.categories))?;
            }
            taxonomy.indexes.insert(lang.to_owned(), index);
        }
        Ok(taxonomy)
    }

    pub fn categories(&self) -> impl Iterator<Item = &str> {
        self.categories.iter().map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.categories.is_empty()
    }

    pub fn categorise(&self, mut event: ReviewEvent) -> ReviewEvent {
        for aspect in event.aspects.iter_mut().chain(&mut event.implicit) {
            aspect.category = self.category(&aspect.term, &event.lang).map(str::to_owned);
        }
        event
    }

    pub fn category(&self, term: &str, lang: &str) -> Option<&str> {
        if self.is_empty() {
            return None;
        }
        let (words, lang) = (words(&crate::text::clipped(term, LONGEST_TERM_CHARS)), primary(lang));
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
        let category = is_guessed.then(guessed).flatten().or_else(|| own.by_head(&words, lang)).or_else(foreign);
        category.map(|category| self.categories[category].as_str())
    }
}

fn primary(tag: &str) -> &str {
    match language::primary(tag) {
        "no" => "nb",
        lang => lang,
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::taxonomy::TaxonomySettings;

    fn taxonomy(toml: &str) -> Result<Taxonomy, String> {
        let mut file: BTreeMap<String, toml::Value> = toml::from_str(toml).unwrap();
        let settings: TaxonomySettings =
            file.remove("taxonomy").unwrap().try_into().map_err(|error: toml::de::Error| error.to_string())?;
        Taxonomy::new(&settings.categories)
    }

    #[test]
    fn the_restaurant_example_sees_through_case_accents_inflection_and_longer_terms() {
        let restaurants = taxonomy(include_str!("../../../config/restaurants.toml")).unwrap();
        for (lang, term, category) in [
            ("en", "Waiters", Some("service")),
            ("fr-CA", "SERVEURS", Some("service")),
            ("ru", "официанты", Some("service")),
            ("und", "официантами", Some("service")),
            ("es", "atencion", Some("service")),
            ("tr", "FİYATLARI", Some("price")),
            ("en", "wine prices", Some("price")),
            ("en", "price of the wine", Some("price")),
            ("fr", "prix du vin", Some("price")),
            ("fr", "l'excellente carte des vins du mois", Some("drinks")),
            ("nl", "knolselderijsoep", Some("food")),
            ("en", "wine</b> <b>list", Some("drinks")),
            ("pt", "camareros", Some("service")),
            ("tr", "garsonlar", Some("service")),
            ("tr", "mercimek çorbası", Some("food")),
            ("ru", "горячие напитки", Some("drinks")),
            ("und", "pizza prices", Some("price")),
            ("fr", "restaurant", None),
            ("el", "ισαισα", None),
            ("en", "pain", None),
            ("de", "pain", None),
            ("en", "battery life", None),
            ("en", "", None),
        ] {
            assert_eq!(restaurants.category(term, lang), category, "{term}");
        }
    }

    #[test]
    fn one_list_may_mix_languages_and_scripts() {
        let toml =
            "[taxonomy.categories]\n'Staff & Co.' = ['waiter', 'официант', '服务员', '직원']\nfood = ['汤', 'crème']";
        let taxonomy = taxonomy(toml).unwrap();
        for (lang, term) in
            [("en", "waiters"), ("ru", "Официанты"), ("bg", "официанты"), ("zh", "女服务员"), ("ko", "직원들")]
        {
            assert_eq!(taxonomy.category(term, lang), Some("Staff & Co."), "{term}");
        }
        assert_eq!([taxonomy.category("鸡汤", "zh"), taxonomy.category("CREMES", "fr")], [Some("food"); 2]);
        assert_eq!(taxonomy.category("汤匙", "zh"), None, "a soup spoon is a spoon");
    }

    #[test]
    fn accents_decide_between_two_listed_words() {
        let taxonomy = taxonomy("[taxonomy.categories]\ndrinks = ['trà']\nprice = ['trả']").unwrap();
        assert_eq!(["Trà", "trả"].map(|term| taxonomy.category(term, "vi")), [Some("drinks"), Some("price")]);
    }

    #[test]
    fn a_mistake_is_named() {
        for (categories, cause) in [
            ("a = ['Café']\nb = { fr = ['café'] }", "in both a and b"),
            ("a = { french = ['x'] }", "\"french\""),
            ("a = { all = ['x'] }", "\"all\""),
            ("a = ['?']", "no letters"),
            ("none = ['x']", "cannot be named"),
            ("a = 'x'", "a list of terms"),
        ] {
            let error = taxonomy(&format!("[taxonomy.categories]\n{categories}")).err().unwrap();
            assert!(error.contains(cause), "{error}");
        }
    }
}
