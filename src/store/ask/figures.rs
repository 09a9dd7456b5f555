//! The answers, as `aspectd.report/1`. Every count is one of reviews.

use std::collections::BTreeMap;

use aspectd_core::meaning::is_concept;
use aspectd_core::review::Tally;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Serialize;
use strum::IntoStaticStr;

/// What the reviews complain of and praise, where, and whether that is changing. Later releases may add fields.
#[derive(Serialize, JsonSchema)]
pub struct Answers {
    #[schemars(extend("const" = Answers::SCHEMA))]
    pub schema: &'static str,
    pub reviews: u32,
    /// Reviews with any complaint.
    pub complaining: u32,
    pub praising: u32,
    /// Reviews that complain of nothing in particular, as "Terrible" does. Their label is `unspecified`, and is not ranked.
    pub unspecified: u32,
    /// Reviews in which nothing was found, or only what is ignored.
    pub without_opinion: u32,
    /// Reviews with no date, or one far from the others. Trends and the timeline leave them out.
    pub undated: u32,
    /// Reviews that were left out as repeats of a text.
    pub repeats: u32,
    /// The mean of meta.rating.
    pub stars: Option<f64>,
    /// The 100 most frequent and all that have changed, the most frequent first.
    pub complaints: Vec<Topic>,
    pub praise: Vec<Topic>,
    /// The complaints that are new or worse, the surest first.
    pub rising: Vec<Topic>,
    pub places: Vec<Field>,
    /// Fields with too many values to be among the places unless they are asked for.
    pub crowded_fields: Vec<String>,
    pub languages: Vec<Place>,
    pub categories: Vec<Tallied>,
    pub blamed_terms: Vec<Tallied>,
    pub praised_terms: Vec<Tallied>,
    pub uncategorised_terms: Vec<Tallied>,
    /// What a bar of the timeline is: a day, a week, a month or a year.
    pub period: &'static str,
    pub timeline: Vec<Bar>,
}

impl Answers {
    pub const SCHEMA: &str = "aspectd.report/1";
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Topic {
    /// What, and how.
    pub label: String,
    pub category: Option<String>,
    pub reviews: u32,
    /// Of all reviews.
    pub share: f64,
    /// Null where there is too little to tell.
    pub trend: Option<Trend>,
    /// In all reviews, if that is more than chance.
    pub change: Option<Shift>,
    /// The places where a complaint rises, the surest first. None are named for a rise at most of them.
    pub rising_at: Vec<Shift>,
    /// The mean stars of the reviews with it, less that of the others.
    pub stars: Option<f64>,
    /// Reviews for each value of each field.
    pub by: BTreeMap<String, BTreeMap<String, u32>>,
    pub quotes: Vec<String>,
    /// Reviews in each bar of the timeline.
    pub timeline: Vec<u32>,
}

impl Topic {
    /// The label, with `other` in place of any words that come from a review.
    pub fn public_label(&self) -> String {
        let known = |part| if is_concept(part) { part } else { "other" };
        let own = self.category.as_ref().and_then(|category| self.label.strip_prefix(&format!("{category}: ")));
        match (self.category.as_ref().zip(own), self.label.split_once(": ")) {
            (Some((category, how)), _) => format!("{category}: {}", known(how)),
            (None, Some((what, how))) => format!("{}: {}", known(what), known(how)),
            (None, None) => known(&self.label).to_owned(),
        }
    }
}

/// For praise, more is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Trend {
    New,
    Worse,
    Better,
    Steady,
}

/// The share of reviews from a day on, against the share before.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Shift {
    /// Of meta, for a change at one place.
    pub field: Option<String>,
    pub value: Option<String>,
    #[schemars(with = "String")]
    pub since: Date,
    pub reviews: u32,
    pub share: f64,
    pub earlier_share: f64,
}

#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub struct Group {
    pub reviews: u32,
    pub complaining: u32,
    pub praising: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct Field {
    pub field: String,
    /// The highest rate of complaints first.
    pub values: Vec<Place>,
}

#[derive(Serialize, JsonSchema)]
pub struct Place {
    pub value: String,
    #[serde(flatten)]
    pub group: Group,
    /// The share that complains, as if ten average reviews were added, so that a few reviews decide little.
    pub rate: f64,
    /// The label of its most frequent complaint.
    pub top_complaint: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Tallied {
    pub name: String,
    pub category: Option<String>,
    pub counts: Tally,
}

#[derive(Serialize, JsonSchema)]
pub struct Bar {
    #[schemars(with = "String")]
    pub from: Date,
    #[schemars(with = "String")]
    pub to: Date,
    #[serde(flatten)]
    pub group: Group,
}

/// To four decimals.
pub fn ratio(part: impl Into<f64>, whole: impl Into<f64>) -> f64 {
    (part.into() / whole.into().max(1.0) * 1e4).round() / 1e4
}
