//! Which reviews are asked about. Its written form is the query of an address.

use aspectd_core::review::Polarity;
use aspectd_system::UsageError;
use jiff::civil::Date;
use url::form_urlencoded;

#[derive(Clone, Default, PartialEq)]
pub struct Question {
    /// Days in UTC, both included.
    pub from: Option<Date>,
    pub to: Option<Date>,
    pub lang: Option<String>,
    /// Fields of `meta`, each with its value.
    pub meta: Vec<(String, String)>,
    pub search: Option<String>,
    /// Reviews with one text count once.
    pub skip_repeats: bool,
    /// It narrows the opinions and not the reviews, so shares stay those of all reviews.
    pub category: Option<String>,
    /// The fields of `meta` to split by. If there are none, all that have few values.
    pub by: Vec<String>,

    /// The rest is for a list of reviews.
    pub is_list: bool,
    pub complaint: Option<String>,
    pub praise: Option<String>,
    pub term: Option<String>,
    pub polarity: Option<Polarity>,
    pub without_opinion: bool,
    pub skip: usize,
}

impl Question {
    /// Each parameter, and what it asks for. `meta.FIELD` is one too.
    pub const OF_ANSWERS: [(&str, &str); 7] = [
        ("from", "The first day, such as 2026-03-01, in UTC."),
        ("to", "The last day."),
        ("lang", "A language's code."),
        ("search", "Words that must all be in a review's quotes or its id."),
        ("skip_repeats", "With true, reviews with one text count once."),
        ("category", "Only opinions of this category, or with `none`, of no category."),
        ("by", "A field of meta to split by. It may be repeated."),
    ];
    pub const OF_A_LIST: [(&str, &str); 6] = [
        ("complaint", "Only reviews with the complaint of this label."),
        ("praise", "The same for praise."),
        ("term", "Only reviews that judge this term."),
        ("polarity", "Only reviews with such an opinion: positive, negative, or with a category or a term, neutral."),
        ("without_opinion", "With true, only reviews in which nothing was found."),
        ("skip", "How many of the newest to pass over."),
    ];

    pub fn parse(query: &str) -> Result<Self, UsageError> {
        let mut question = Self::default();
        for (name, value) in form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.trim().is_empty()) {
            let wrong = |wanted: &str| UsageError(format!("{name} must be {wanted}"));
            let date = || value.parse().map(Some).map_err(|_| wrong("a date such as 2026-03-01"));
            let flag = || value.parse().map_err(|_| wrong("true or false"));
            let text = value.replace('\0', " ");
            match &*name {
                "from" => question.from = date()?,
                "to" => question.to = date()?,
                "lang" => question.lang = Some(text),
                "search" => question.search = Some(text),
                "skip_repeats" => question.skip_repeats = flag()?,
                "category" => question.category = Some(text),
                "by" => question.by.push(text),
                "list" => question.is_list = flag()?,
                "complaint" => question.complaint = Some(text),
                "praise" => question.praise = Some(text),
                "term" => question.term = Some(text),
                "polarity" => {
                    question.polarity = Some(Polarity::parse(&text).ok_or(wrong("positive, negative or neutral"))?)
                }
                "without_opinion" => question.without_opinion = flag()?,
                "skip" => question.skip = text.parse().map_err(|_| wrong("a whole number"))?,
                other => match other.strip_prefix("meta.") {
                    Some(field) => question.meta.push((field.to_owned(), text)),
                    None => {
                        return Err(UsageError(format!("there is no parameter {other:?}; /openapi.json lists them")));
                    }
                },
            }
        }
        question.check().map(|()| question)
    }

    pub fn check(&self) -> Result<(), UsageError> {
        let problem = match self.from.zip(self.to) {
            Some((from, to)) if from > to => "the first day is after the last",
            _ if self.by.len() + self.meta.len() > 20 => "a question may name 20 fields of meta",
            _ => return Ok(()),
        };
        Err(UsageError(problem.to_owned()))
    }

    pub fn query(&self) -> String {
        let flag = |is_set: bool| is_set.then(|| "true".to_owned());
        let single = [
            ("from", self.from.map(|date| date.to_string())),
            ("to", self.to.map(|date| date.to_string())),
            ("lang", self.lang.clone()),
            ("search", self.search.clone()),
            ("skip_repeats", flag(self.skip_repeats)),
            ("category", self.category.clone()),
            ("list", flag(self.is_list)),
            ("complaint", self.complaint.clone()),
            ("praise", self.praise.clone()),
            ("term", self.term.clone()),
            ("polarity", self.polarity.map(|polarity| polarity.name().to_owned())),
            ("without_opinion", flag(self.without_opinion)),
            ("skip", (self.skip > 0).then(|| self.skip.to_string())),
        ];
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(single.into_iter().filter_map(|(name, value)| Some((name, value?))))
            .extend_pairs(self.meta.iter().map(|(field, value)| (format!("meta.{field}"), value)))
            .extend_pairs(self.by.iter().map(|field| ("by", field)))
            .finish()
    }

    /// The question whose answers hold the number that this one lists.
    pub fn of_answers(&self) -> Self {
        let Self { from, to, lang, meta, search, skip_repeats, category, by, .. } = self.clone();
        Self { from, to, lang, meta, search, skip_repeats, category, by, ..Self::default() }
    }
}
