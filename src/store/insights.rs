//! What the newest reviews of this replica say, in bounded memory, for the page.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use aspectd_core::checksum;
use aspectd_core::review::{Aspect, Findings, Overall, Polarity, ReviewEvent, Tally};
use aspectd_core::text::clipped;
use aspectd_formats::meta_value;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;

use crate::version::Version;

const REVIEWS_KEPT: usize = 2000;
const MENTIONS_KEPT: usize = 16;
const OPINIONS_KEPT: usize = 3;
const CONTEXT_CHARS: usize = 80;
const NAME_CHARS: usize = 64;
const RECENT_SHOWN: usize = 12;
const TOPICS_SHOWN: usize = 6;
const QUOTES_SHOWN: usize = 2;

/// What the metrics and the page need of an event, once it is delivered.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Digest {
    event_id: String,
    review_id: Option<String>,
    pub lang: String,
    /// The value of each of `metrics.meta_fields`.
    #[serde(skip)]
    pub meta: Vec<Option<String>>,
    pub mentions: Vec<Mention>,
    pub overall: Option<Overall>,
    /// The hash of the Kafka key, by which a tombstone takes the review off the page.
    #[serde(skip)]
    key: Option<String>,
    #[serde(skip)]
    version: Option<Version>,
    #[serde(skip)]
    is_replay: bool,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Mention {
    pub polarity: Polarity,
    pub confidence: f64,
    pub category: Option<String>,
    /// It names no target, and its term is the words that carry the opinion.
    pub implicit: bool,
    #[serde(skip)]
    start: usize,
    #[serde(flatten)]
    quote: Option<Quote>,
}

/// A term within its sentence.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Quote {
    before: String,
    term: String,
    after: String,
    /// What is said of the term.
    opinions: Vec<String>,
}

impl Quote {
    pub fn all(text: &str, found: &Findings) -> Vec<Self> {
        let backwards = |text: &str| text.chars().rev().take(CONTEXT_CHARS + 1).collect::<String>();
        let quote = |&Aspect { span, sentence, .. }: &Aspect| Self {
            before: backwards(&clipped(
                &backwards(text.get(sentence.start..span.start).unwrap_or_default()),
                CONTEXT_CHARS,
            )),
            term: clipped(span.of(text), NAME_CHARS),
            after: clipped(text.get(span.end..sentence.end).unwrap_or_default(), CONTEXT_CHARS),
            opinions: found
                .opinions_of(span)
                .take(OPINIONS_KEPT)
                .map(|words| clipped(words.of(text), NAME_CHARS))
                .collect(),
        };
        found.aspects.iter().chain(&found.implicit).take(MENTIONS_KEPT).map(quote).collect()
    }
}

impl Digest {
    /// `quotes` is empty unless the page is served.
    pub fn new<'a>(event: &ReviewEvent, quotes: Vec<Quote>, meta_fields: impl Iterator<Item = &'a str>) -> Self {
        let mut quotes = quotes.into_iter();
        let mentions = event.aspects.iter().chain(&event.implicit).enumerate().map(|(index, aspect)| Mention {
            polarity: aspect.polarity,
            confidence: aspect.confidence,
            category: aspect.category.clone(),
            implicit: index >= event.aspects.len(),
            start: aspect.start,
            quote: quotes.next(),
        });
        let value =
            |field: &str| Some(clipped(&meta_value(&event.meta, field)?, NAME_CHARS)).filter(|value| !value.is_empty());
        Self {
            event_id: event.event_id.clone(),
            review_id: event.review_id.as_ref().map(|id| clipped(id, NAME_CHARS)),
            lang: event.lang.clone(),
            meta: meta_fields.map(value).collect(),
            mentions: mentions.collect(),
            overall: event.overall,
            key: None,
            is_replay: event.replay_of.is_some(),
            version: Version::of(
                event.review_id.as_deref().filter(|_| !event.id_is_key),
                event.source.as_ref(),
                event.replay_of.as_ref(),
            ),
        }
    }
}

#[derive(Default)]
pub struct Insights {
    reviews: Mutex<VecDeque<Digest>>,
    /// The hashes of the latest tombstones' keys, so that a replay brings no deleted review back.
    deleted: Mutex<VecDeque<String>>,
}

/// What this replica's newest reviews praise and blame.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Insights")]
pub struct Summary {
    reviews: usize,
    praised: Ranking,
    blamed: Ranking,
    recent: Vec<Digest>,
}

#[derive(Serialize, JsonSchema)]
struct Ranking {
    categories: Vec<Topic>,
    terms: Vec<Topic>,
}

#[derive(Serialize, JsonSchema)]
struct Topic {
    name: String,
    counts: Tally,
    /// The commonest opinion words of this side's polarity.
    opinions: Vec<String>,
    quotes: Vec<Example>,
}

#[derive(Serialize, JsonSchema)]
struct Example {
    lang: String,
    mention: Mention,
}

/// The mentions of a category or a term.
#[derive(Default)]
struct Group<'a> {
    tally: Tally,
    mentions: Vec<(&'a Mention, &'a str)>,
}

impl Insights {
    pub fn add(&self, mut review: Digest, key: Option<&[u8]>) {
        review.key = key.map(checksum);
        if review.is_replay && review.key.as_ref().is_some_and(|key| self.deleted.lock().contains(key)) {
            return;
        }
        review.mentions.truncate(MENTIONS_KEPT);
        review.mentions.shrink_to_fit();
        review.mentions.sort_by_key(|mention| mention.start);
        let mut reviews = self.reviews.lock();
        if let Some(new) = &review.version
            && let Some(at) =
                reviews.iter().position(|kept| kept.version.as_ref().is_some_and(|old| old.review == new.review))
        {
            if reviews[at].version.as_ref().is_some_and(|old| old.offset > new.offset) {
                return;
            }
            reviews.remove(at);
        }
        reviews.truncate(REVIEWS_KEPT - 1);
        reviews.push_front(review);
    }

    pub fn forget(&self, key: Option<&[u8]>) {
        let key = key.map(checksum);
        self.reviews.lock().retain(|review| review.key.is_none() || review.key != key);
        let mut deleted = self.deleted.lock();
        deleted.extend(key);
        if deleted.len() > REVIEWS_KEPT {
            deleted.pop_front();
        }
    }

    pub fn summary(&self) -> Summary {
        let reviews = self.reviews.lock();
        let (mut categories, mut terms) = (BTreeMap::<_, Group>::new(), BTreeMap::<_, Group>::new());
        for review in reviews.iter() {
            for mention in &review.mentions {
                let category = mention.category.clone().map(|name| categories.entry(name).or_default());
                let term = mention.quote.as_ref().map(|quote| terms.entry(quote.term.to_lowercase()).or_default());
                for topic in category.into_iter().chain(term) {
                    topic.tally.add(mention.polarity, 1);
                    topic.mentions.push((mention, &review.lang));
                }
            }
        }
        let side = |polarity| Ranking { categories: ranked(&categories, polarity), terms: ranked(&terms, polarity) };
        Summary {
            reviews: reviews.len(),
            praised: side(Polarity::Positive),
            blamed: side(Polarity::Negative),
            recent: reviews.iter().take(RECENT_SHOWN).cloned().collect(),
        }
    }
}

fn ranked(groups: &BTreeMap<String, Group>, polarity: Polarity) -> Vec<Topic> {
    let mut groups: Vec<_> = groups.iter().filter(|(_, group)| group.tally.of(polarity) > 0).collect();
    groups.sort_by_key(|(_, group)| Reverse(group.tally.of(polarity)));
    let topic = |(name, group): (&String, &Group)| {
        let mut surest: Vec<_> = group.mentions.iter().filter(|(mention, _)| mention.polarity == polarity).collect();
        surest.sort_by(|(a, _), (b, _)| b.confidence.total_cmp(&a.confidence));
        let example =
            |&&(mention, lang): &&(&Mention, &str)| Example { lang: lang.to_owned(), mention: mention.clone() };
        Topic {
            name: name.clone(),
            counts: group.tally,
            opinions: commonest_words(surest.iter().map(|(mention, _)| *mention)),
            quotes: surest.iter().take(QUOTES_SHOWN).map(example).collect(),
        }
    };
    groups.into_iter().take(TOPICS_SHOWN).map(topic).collect()
}

fn commonest_words<'a>(mentions: impl Iterator<Item = &'a Mention>) -> Vec<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for words in mentions.flat_map(|mention| &mention.quote).flat_map(|quote| &quote.opinions) {
        *counts.entry(words.to_lowercase()).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts.into_iter().take(OPINIONS_KEPT).map(|(words, _)| words).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use aspectd_core::review::{Analysis, ByteSpan, EventShape, Origin, Review};

    #[test]
    fn what_is_kept_is_bounded_and_a_tombstone_removes_it() {
        let (insights, text) = (Insights::default(), "é".repeat(3000));
        let aspect = Aspect {
            span: ByteSpan::new(2000, 4000),
            sentence: ByteSpan::new(0, 6000),
            polarity: Polarity::Negative,
            confidence: 1.0,
        };
        for number in 0..REVIEWS_KEPT + 10 {
            let found = Findings::of_aspects(vec![aspect; if number < REVIEWS_KEPT { 0 } else { 100 }]);
            let quotes = Quote::all(&text, &found);
            let analysis = Analysis { found, lang: "fr".to_owned(), model: String::new() };
            let event =
                ReviewEvent::new(&Review::from_text(&text), &analysis, Origin::numbered(1, b""), EventShape::default());
            insights.add(Digest::new(&event, quotes, [].into_iter()), Some(number.to_string().as_bytes()));
        }
        insights.forget(Some(REVIEWS_KEPT.to_string().as_bytes()));
        let summary = serde_json::json!(insights.summary());
        assert_eq!(summary["reviews"], REVIEWS_KEPT - 1);
        assert_eq!(summary["blamed"]["terms"][0]["counts"]["negative"], 9 * MENTIONS_KEPT);
        let mention = &summary["recent"][0]["mentions"][0];
        assert_eq!(mention["before"], "…".to_owned() + &"é".repeat(CONTEXT_CHARS - 1));
        assert_eq!(mention["term"], "é".repeat(NAME_CHARS - 1) + "…");
    }
}
