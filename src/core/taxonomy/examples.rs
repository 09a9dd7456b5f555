//! Finds the category whose name or terms are nearest in meaning, in whatever language they are.

use super::settings::{Categories, Terms};
use crate::meaning::{Reading, Vector};
use crate::review::Polarity;
use crate::text::language::UNDETERMINED;

/// These were chosen on dev data.
const SURE: f32 = 0.47;
const SURE_OF_A_GUESS: f32 = 0.39;
/// Where two categories have terms of one meaning, the one with more of them wins.
const FOR_EACH_DOUBLING: f32 = 0.02;
const TERMS_THAT_A_NAME_IS_WORTH: f32 = 2.0;
/// In long lists a few terms are bound to be read as one of these, which belong to no category unless one asks for them.
const GENERAL_WORDS: [&str; 5] = ["place", "restaurant", "company", "shop", "experience"];
const TERMS_FOR_EACH_MISREADING: f32 = 250.0;

struct Example {
    category: Option<usize>,
    meaning: Vector,
    terms: f32,
}

#[derive(Default)]
pub struct Examples(Vec<Example>);

impl Examples {
    pub fn new(categories: &Categories) -> Self {
        let mut all = Self::default();
        for (category, (name, terms)) in categories.iter().enumerate() {
            let lists = match terms {
                Terms::InAnyLanguage(terms) => vec![(UNDETERMINED, terms)],
                Terms::ByLanguage(lists) => lists.iter().map(|(lang, terms)| (&**lang, terms)).collect(),
            };
            let terms = lists.into_iter().flat_map(|(lang, terms)| terms.iter().map(move |term| (&**term, lang, 1.0)));
            // "Food & drink" names two things.
            let names = name.split(['&', ',', '/']).flat_map(|part| part.split(" and "));
            let first = all.0.len();
            for (term, lang, terms) in terms.chain(names.map(|name| (name, UNDETERMINED, TERMS_THAT_A_NAME_IS_WORTH))) {
                let Some(&meaning) = Reading::of_term(term, lang).parts().next().map(|(head, _)| head) else {
                    continue;
                };
                match all.0[first..].iter_mut().find(|example| example.meaning == meaning) {
                    Some(example) => example.terms += terms,
                    None => all.0.push(Example { category: Some(category), meaning, terms }),
                }
            }
        }
        let terms = all.0.iter().map(|example| example.terms).sum::<f32>() / TERMS_FOR_EACH_MISREADING;
        all.drop_strays(terms / 2.0);
        for reading in GENERAL_WORDS.iter().filter(|_| terms > 1.0).map(|word| Reading::of_term(word, "en")) {
            all.0.extend(reading.parts().map(|(&meaning, _)| Example { category: None, meaning, terms }));
        }
        all
    }

    /// A meaning that hardly any term of a long list is near is a misreading, such as a beer taken for a battery.
    fn drop_strays(&mut self, fewest_terms: f32) {
        let is_supported = |example: &Example| {
            let kin = self.0.iter().filter(|other| other.category == example.category);
            let near = kin
                .filter(|other| other.meaning == example.meaning || other.meaning.likeness(&example.meaning) >= SURE);
            near.map(|other| other.terms).sum::<f32>() > fewest_terms
        };
        let mut are_supported = self.0.iter().map(is_supported).collect::<Vec<_>>().into_iter();
        self.0.retain(|_| are_supported.next() == Some(true));
    }

    pub fn nearest(&self, term: &str, lang: &str) -> Option<usize> {
        if self.0.is_empty() {
            return None;
        }
        let reading = Reading::of_term(term, lang);
        let subject = reading.subject().map(|subject| (&subject.vector, 0.7));
        let scored = reading.parts().chain(subject).filter_map(|(meaning, weight)| {
            self.nearest_to(meaning).map(|(category, score)| (category, score * weight))
        });
        scored.max_by(|a, b| a.1.total_cmp(&b.1)).and_then(|(category, _)| category)
    }

    /// For a term that says too little: a cosy place is about the ambience, and a delicious anything about the food.
    pub fn of_opinion(&self, words: &str, polarity: Polarity, lang: &str) -> Option<usize> {
        if self.0.is_empty() {
            return None;
        }
        let (quality, _) = Reading::of_opinion(words, lang).quality(polarity)?;
        self.nearest_to(&quality.subject()?.vector)?.0
    }

    fn nearest_to(&self, meaning: &Vector) -> Option<(Option<usize>, f32)> {
        let sure = if meaning.is_a_guess() { SURE_OF_A_GUESS } else { SURE };
        let near =
            self.0.iter().map(|example| (example, example.meaning.likeness(meaning))).filter(|(_, it)| *it >= sure);
        let scored =
            near.map(|(example, likeness)| (example.category, likeness + FOR_EACH_DOUBLING * example.terms.log2()));
        scored.max_by(|a, b| a.1.total_cmp(&b.1))
    }
}
