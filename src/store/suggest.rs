//! Drafts a taxonomy from the terms that events talk about.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;

use anyhow::{Result, ensure};
use aspectd_core::meaning::{Concept, Reading};
use aspectd_core::taxonomy::{NO_CATEGORY, Taxonomy};
use aspectd_core::text::grammar::{fold, words};
use aspectd_core::text::{harmless, language};

use crate::event::Event;
use crate::review::term_name;

const MOST_CATEGORIES: usize = 24;
const MOST_TERMS: usize = 20;
const MOST_WORDS: usize = 3;
/// Of all mentions: what a thing needs to be a category by itself, and what any category needs.
const SHARE_OF_A_THING: f64 = 0.025;
const SHARE_OF_A_CATEGORY: f64 = 0.005;
/// Nobody wants soup and steak apart at first.
const NEVER_SPLIT: [&str; 2] = ["food", "drinks"];
/// A word that is always capitalised is taken for a name, unless it is this near to a common noun.
const SURELY_A_NOUN: f32 = 0.95;
const OF_PEOPLE: [&str; 3] = ["staff", "support", "loyalty"];
const MENTIONS_READ: usize = 50;
const MOST_REMEMBERED: usize = 500_000;

#[derive(Default)]
struct Usage {
    mentions: usize,
    /// Those that do not start with a capital.
    lower: usize,
    /// Those that have a capital within a sentence, which German nouns need.
    capitalised: usize,
    /// Above 0 if it is described as things are, and not as people are. A name may be typed in lower case.
    thinginess: i32,
}

#[derive(Default)]
pub struct Suggester {
    /// By language and term.
    terms: HashMap<(String, String), Usage>,
    mentions: usize,
}

type Terms<'a> = Vec<(&'a (String, String), usize)>;

fn mentions(terms: &Terms) -> usize {
    terms.iter().map(|(_, mentions)| mentions).sum()
}

impl Suggester {
    pub fn add(&mut self, Event { review, .. }: &Event) {
        if self.terms.len() > MOST_REMEMBERED {
            self.terms.retain(|_, usage| usage.mentions > 2);
        }
        for mention in review.mentions.iter().filter(|mention| !mention.implicit) {
            let usage =
                self.terms.entry((language::primary(&review.lang).to_owned(), term_name(&mention.term))).or_default();
            let skipped = usize::from(mention.at[0] == mention.at[1]);
            let capitals = mention
                .term
                .split_whitespace()
                .map(|word| word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase));
            usage.mentions += 1;
            usage.lower += usize::from(!capitals.clone().any(|it| it));
            usage.capitalised += usize::from(review.lang != "de" && capitals.skip(skipped).any(|it| it));
            if usage.mentions <= MENTIONS_READ {
                let qualities =
                    mention.opinions.iter().map(|it| Reading::of_opinion(it, &review.lang).quality(mention.polarity));
                for (quality, _) in qualities.flatten().filter(|(quality, _)| !quality.is_vague()) {
                    usage.thinginess += if OF_PEOPLE.contains(&quality.group) { -2 } else { 1 };
                }
            }
            self.mentions += 1;
        }
    }

    /// A settings file. What `taxonomy` ignores is left out, and goes on being ignored.
    pub fn toml(&self, taxonomy: &Taxonomy) -> Result<String> {
        let mut categories: Vec<_> = self.categories(taxonomy).into_iter().collect();
        categories.sort_by_key(|(_, terms)| Reverse(mentions(terms)));
        categories.retain(|(name, terms)| name != NO_CATEGORY && self.has_share(terms, SHARE_OF_A_CATEGORY));
        ensure!(!categories.is_empty(), "the events have no aspects to suggest categories from");
        let list = |terms: &[&str]| toml::Value::from(Vec::from_iter(terms.iter().map(|term| harmless(term))));
        let ignore = list(&Vec::from_iter(taxonomy.settings().ignore.iter().map(String::as_str)));
        let mut file = format!(
            "# Rename, merge or delete these categories, and pass the file as --taxonomy.\n\
             # A term that no list has gets the nearest category, in any language.\n\
             schema = \"aspectd.settings/1\"\n\n[taxonomy]\n# Terms, categories and complaints to leave out, such as your own name.\n\
             ignore = {ignore}\n"
        );
        let mut listed = BTreeSet::new();
        for (name, mut terms) in categories.into_iter().take(MOST_CATEGORIES) {
            let share = 100.0 * mentions(&terms) as f64 / self.mentions as f64;
            write!(
                file,
                "\n# {share:.0}% of the mentions\n[taxonomy.categories.{}]\n",
                toml::Value::from(harmless(&name))
            )?;
            terms.sort_by_key(|&(term, mentions)| (Reverse(mentions), term));
            let mut lists = BTreeMap::<_, Vec<_>>::new();
            let fresh = terms.into_iter().filter(|((_, term), _)| listed.insert(fold(&words(term).join(" "))));
            for ((lang, term), _) in fresh.take(MOST_TERMS) {
                lists.entry(if language::has_two_letter_code(lang) { lang } else { "any" }).or_default().push(&**term);
            }
            lists.iter().try_for_each(|(lang, terms)| writeln!(file, "{lang} = {}", list(terms)))?;
        }
        Ok(file)
    }

    fn has_share(&self, terms: &Terms, share: f64) -> bool {
        mentions(terms) as f64 >= share * self.mentions as f64
    }

    fn categories(&self, taxonomy: &Taxonomy) -> BTreeMap<String, Terms<'_>> {
        let mut groups = BTreeMap::<_, BTreeMap<_, Terms>>::new();
        let mut categories = BTreeMap::<String, Terms>::new();
        for (key @ (lang, term), usage) in &self.terms {
            let (thing, likeness) = Reading::of_term(term, lang).thing().unzip();
            let is_noun = likeness.is_some_and(|likeness| likeness >= SURELY_A_NOUN);
            let is_name = usage.lower <= usage.capitalised && (usage.capitalised > 0 || !is_noun);
            if is_name
                || !(1..=MOST_WORDS).contains(&words(term).len())
                || has_a_name(term, lang)
                || taxonomy.ignores(term, lang)
            {
                continue;
            }
            match thing {
                Some(Concept { group, name, .. }) => groups.entry(*group).or_default().entry(*name).or_default(),
                None if usage.mentions > 2 && usage.lower == usage.mentions && usage.thinginess > 0 => {
                    categories.entry(term.clone()).or_default()
                }
                None => continue,
            }
            .push((key, usage.mentions));
        }
        for (group, things) in groups {
            let stands_alone = |terms: &Terms| mentions(terms) > 2 && self.has_share(terms, SHARE_OF_A_THING);
            let is_alone = things.len() == 1;
            for (name, terms) in things {
                let name =
                    if !NEVER_SPLIT.contains(&group) && (is_alone || stands_alone(&terms)) { name } else { group };
                categories.entry(name.to_owned()).or_default().extend(terms);
            }
        }
        categories
    }
}

fn has_a_name(term: &str, lang: &str) -> bool {
    let has_an_owner = ["'s ", "’s "].iter().any(|ending| term.contains(ending));
    has_an_owner
        || words(term)
            .iter()
            .any(|word| Reading::of_term(word, lang).thing().is_some_and(|(it, _)| it.name == "person"))
}
