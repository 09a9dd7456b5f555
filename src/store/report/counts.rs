//! Counts events of either kind by category, term, language, time and `meta`.

use std::collections::{BTreeMap, HashMap, HashSet};

use aspectd_core::review::{EventAspect, Tally};
use aspectd_core::taxonomy::Taxonomy;
use aspectd_core::text::{clipped, plain};
use aspectd_formats::{meta_value, parse_timestamp};
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::event::Event;
use super::spool::LeftOut;

const NAME_CHARS: usize = 80;
/// A field with more values than this is an id or a text, unless the user asks for it.
const MOST_VALUES: usize = 200;
const MOST_FIELDS: usize = 100;

pub type Tallies = HashMap<String, Tally>;

#[derive(Default)]
pub struct Counts {
    /// If it has categories, they replace the events' own.
    taxonomy: Taxonomy,
    /// If there are none, every field with few values.
    chosen_fields: Vec<String>,
    pub reviews: HashSet<String>,
    aspect_ids: HashSet<String>,
    pub repeats: u64,
    pub left_out: LeftOut,
    pub all: Tally,
    pub categories: Tallies,
    pub terms: Tallies,
    pub uncategorised: Tallies,
    pub languages: Tallies,
    /// By the hour of the epoch.
    pub hours: BTreeMap<i64, Tally>,
    /// `None` for a field with too many values.
    pub meta: BTreeMap<String, Option<Tallies>>,
}

impl Counts {
    pub fn new(taxonomy: Taxonomy, chosen_fields: Vec<String>) -> Self {
        let meta = chosen_fields.iter().map(|field| (field.clone(), Some(Tallies::new()))).collect();
        Self { taxonomy, chosen_fields, meta, ..Self::default() }
    }

    pub fn add(&mut self, event: &Event) {
        let own_aspect = &event.own;
        let is_new_review = self.reviews.insert(event.review_event_id.as_ref().unwrap_or(&event.event_id).clone());
        // A review's aspects get the ids of their own events, so that the two kinds can be mixed.
        let aspects = event
            .aspects
            .iter()
            .flatten()
            .enumerate()
            .map(|(index, aspect)| (format!("{}-{index}", event.event_id), aspect));
        let mut aspects: Vec<_> =
            aspects.chain(own_aspect.iter().map(|aspect| (event.event_id.clone(), aspect))).collect();
        let is_repeat = !is_new_review && (own_aspect.is_none() || self.aspect_ids.contains(&event.event_id));
        self.repeats += u64::from(is_repeat);
        aspects.retain(|(id, _)| !is_repeat && self.aspect_ids.insert(id.clone()));
        aspects.into_iter().for_each(|(_, aspect)| self.count(aspect, event));
    }

    fn count(&mut self, aspect: &EventAspect, event: &Event) {
        let add = |tallies: &mut Tallies, name: &str| {
            tallies.entry(clipped(name, NAME_CHARS)).or_default().add(aspect.polarity, 1)
        };
        let term = Some(plain(&aspect.term))
            .filter(|term| !term.trim().is_empty())
            .unwrap_or(aspect.term.clone())
            .to_lowercase();
        self.all.add(aspect.polarity, 1);
        add(&mut self.terms, &term);
        add(&mut self.languages, &event.lang);
        let category = if self.taxonomy.is_empty() {
            aspect.category.as_deref()
        } else {
            self.taxonomy.category(&aspect.term, &event.lang)
        };
        match category {
            Some(category) => add(&mut self.categories, category),
            None => add(&mut self.uncategorised, &term),
        }
        // Some languages write the year 1 or 1970 for a time that is not set.
        let time = parse_timestamp(&event.timestamp).and_then(|time| time.parse::<Timestamp>().ok());
        if let Some(time) = time.filter(|&time| time > Timestamp::UNIX_EPOCH) {
            self.hours.entry(time.as_second().div_euclid(3600)).or_default().add(aspect.polarity, 1);
        }
        let (Some(meta), is_automatic) = (&event.meta, self.chosen_fields.is_empty()) else { return };
        for field in if is_automatic { paths(meta) } else { self.chosen_fields.clone() } {
            let has_room = self.meta.len() < MOST_FIELDS || self.meta.contains_key(&field);
            let items = (0..).map_while(|index| meta_value(meta, &format!("{field}.{index}")));
            for value in meta_value(meta, &field).into_iter().chain(items).filter(|_| has_room) {
                let values = self.meta.entry(field.clone()).or_insert_with(|| Some(Tallies::new()));
                values.iter_mut().for_each(|values| add(values, &value));
                values.take_if(|values| is_automatic && values.len() > MOST_VALUES);
            }
        }
    }
}

fn paths(fields: &Map<String, Value>) -> Vec<String> {
    let below = |(name, value): (&String, &Value)| match value.as_object() {
        Some(inner) => paths(inner).iter().map(|path| format!("{name}.{path}")).collect(),
        None => vec![name.clone()],
    };
    fields.iter().flat_map(below).collect()
}
