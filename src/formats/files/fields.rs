//! Settles which of a file's fields are taken, from its header or its records, and says so.

use std::collections::HashSet;

use aspectd_core::review::Review;
use serde_json::{Map, Value};

use super::header::{self, Wanted, is_same_name};
use crate::bad_record::{BadRecord, Code};
use crate::mapping::Mapping;
use crate::settings::InputSettings;
use crate::{dates, exports, json};

/// Records whose keys are data, such as ids, would otherwise be recognised anew each time.
const MOST_FIELDS: usize = 500;

#[derive(Clone, Default)]
pub struct Choices {
    pub input: InputSettings,
    /// Whether the text's fields were named, even as the default has them.
    pub is_text_given: bool,
    pub has_no_header: bool,
    /// The field in which each record holds an array of reviews.
    pub each: Option<String>,
    pub keeps_columns: bool,
}

impl Choices {
    pub fn wanted(&self) -> Wanted {
        match self.is_text_given {
            _ if self.has_no_header => Wanted::Numbers,
            true => Wanted::Named(self.input.all_text_fields().cloned().collect()),
            false => Wanted::Usual,
        }
    }
}

pub struct Fields {
    pub choices: Choices,
    pub mapping: Mapping,
    /// The file's start, which may show the order of dates.
    sample: String,
    /// The columns, or the paths met so far.
    names: Vec<String>,
    /// Those that are named like an answer, and hold numbers or flags.
    counts: HashSet<String>,
    keys: HashSet<String>,
    announced: HashSet<String>,
}

impl Fields {
    pub fn new(choices: Choices, sample: String) -> Self {
        let (names, counts, keys, announced) = Default::default();
        Self { mapping: Mapping(choices.input.clone()), choices, sample, names, counts, keys, announced }
    }

    pub fn named_columns(&self) -> usize {
        self.names.iter().filter(|name| !name.starts_with("(column")).count()
    }

    fn recognise(&mut self, place: &str, given: &InputSettings) -> Result<(), String> {
        let date_order = self.mapping.0.date_order;
        let fields = Vec::from_iter(self.names.iter().filter(|field| !self.counts.contains(*field)).cloned());
        self.mapping.0 =
            InputSettings { date_order, ..exports::recognise(given, self.choices.is_text_given, &fields)? };
        let has = |path: &str| self.names.iter().any(|field| field == path);
        let taken = exports::describe(&self.mapping.0, has);
        let is_own_shape = exports::describe(&InputSettings::default(), has) == taken;
        if !is_own_shape && self.announced.insert(taken.clone()) {
            tracing::info!("{place}: taking {taken}");
        }
        Ok(())
    }

    pub fn header(&mut self, place: &str, names: &[String], rows: &[Vec<String>]) -> Result<(), String> {
        let (mut given, default) = (self.choices.input.clone(), InputSettings::default());
        self.names = header::distinct(names);
        if self.choices.has_no_header && !self.choices.is_text_given {
            (names.len() == 1).then_some(()).ok_or("with --no-header, --text-field gives the text's column, from 1")?;
            given.text_fields = self.names.clone();
        }
        // The settings may spell a name in another way than the header does.
        let column = |field: &mut String| {
            let mut found = (0..names.len()).filter(|&index| is_same_name(&names[index], field));
            match (found.next(), found.next()) {
                (Some(_), Some(_)) => return Err(format!("two columns are named {field:?}; rename one")),
                (Some(index), _) => *field = self.names[index].clone(),
                _ => return Ok(false),
            }
            Ok(true)
        };
        let missing = |field: &String| format!("no column is named {field:?}; the columns are {names:?}");
        // Beside the liked and the disliked, a table need not have the column `text`.
        given.text_fields.iter_mut().try_for_each(|field| column(field).map(drop))?;
        let texts = given.text_fields.iter_mut().filter(|field| **field != default.text_fields[0]);
        let answers = given.liked_fields.iter_mut().chain(&mut given.disliked_fields);
        for field in texts.chain(answers).chain(&mut given.meta_fields.clone()) {
            column(field)?.then_some(()).ok_or_else(|| missing(field))?;
        }
        let optional = [
            (&mut given.id_field, default.id_field),
            (&mut given.timestamp_field, default.timestamp_field),
            (&mut given.lang_field, default.lang_field),
        ];
        for (field, default) in
            optional.into_iter().chain(given.rating_field.as_mut().map(|field| (field, String::new())))
        {
            if !column(field)? && *field != default {
                tracing::warn!("{place}: {}", missing(field));
            }
        }
        let is_count = |index: usize| exports::is_answer(&names[index]) && !header::may_be_prose(rows, index);
        self.counts =
            (0..names.len()).filter(|&index| is_count(index)).map(|index| self.names[index].clone()).collect();
        self.recognise(place, &given)?;
        let is_doubled = |field: &&String| names.iter().filter(|name| is_same_name(name, field)).count() > 1;
        if let Some(field) = self.mapping.0.all_text_fields().find(is_doubled) {
            return Err(format!("two columns are named {field:?}; rename one"));
        }
        let has_text = self.mapping.0.all_text_fields().any(|field| self.names.contains(field));
        has_text.then_some(()).ok_or_else(|| Wanted::Usual.not_found(&[vec![names.to_vec()]]))?;
        let index = self.names.iter().position(|field| *field == self.mapping.0.timestamp_field);
        let shown = dates::common_order(rows.iter().filter_map(|row| Some(&**row.get(index?)?)));
        self.mapping.0.date_order = given.date_order.or(shown);
        Ok(())
    }

    /// The review, and what its event's id is made from.
    pub fn row(&self, columns: &Map<String, Value>, garbled: &[String]) -> (Result<Review, BadRecord>, Vec<u8>) {
        let (settings, mut fields, mut bytes) = (&self.mapping.0, Map::new(), Vec::new());
        let others =
            settings.meta_fields.iter().chain([&settings.id_field, &settings.lang_field, &settings.timestamp_field]);
        let texts = settings.all_text_fields().map(|field| (field, true));
        let mut is_garbled = false;
        for (field, is_text) in texts.chain(others.chain(&settings.rating_field).map(|field| (field, false))) {
            let found =
                columns.get_key_value(field).or_else(|| columns.iter().find(|(name, _)| is_same_name(name, field)));
            let Some((name, cell)) = found else { continue };
            let text = cell
                .as_str()
                .map_or_else(|| if cell.is_null() { String::new() } else { cell.to_string() }, str::to_owned);
            is_garbled |= garbled.contains(name);
            bytes.push(text.clone());
            // A spreadsheet takes a review that says "10" for a number.
            let cell = if is_text {
                text.into()
            } else if cell.is_string() {
                text.trim().into()
            } else {
                cell.clone()
            };
            fields.insert(field.clone(), cell);
        }
        let review = match is_garbled {
            true => Err(Code::InvalidUtf8.because("not valid UTF-8")),
            false => self.mapping.review(&fields.into(), ""),
        };
        (review, bytes.join("\u{1f}").into_bytes())
    }

    /// Records need not all have the same fields, so each new one is a reason to look again.
    pub fn learn(&mut self, file: &str, record: &Value) -> Result<(), String> {
        let Some(fields) = record.as_object() else { return Ok(()) };
        let is_known = fields.keys().all(|key| self.keys.contains(key));
        let has_text = || self.mapping.0.all_text_fields().any(|field| json::lookup(record, field).is_some());
        if self.names.len().max(self.keys.len()) > MOST_FIELDS || (is_known && has_text()) {
            return Ok(());
        }
        let is_count =
            |(name, value): &(&String, &Value)| exports::is_answer(name) && (value.is_number() || value.is_boolean());
        self.counts.extend(fields.iter().filter(is_count).map(|(name, _)| name.clone()));
        self.keys.extend(fields.keys().cloned());
        let known: HashSet<_> = self.names.iter().cloned().collect();
        self.names.extend(exports::paths(record).into_iter().filter(|path| !known.contains(path)));
        self.recognise(file, &self.choices.input.clone())?;
        let key = format!("\"{}\"", self.mapping.0.timestamp_field.rsplit('.').next().unwrap_or_default());
        let dates =
            self.sample.split(&key).skip(1).filter_map(|rest| rest.trim_start_matches([':', ' ']).strip_prefix('"'));
        let shown = dates::common_order(dates.filter_map(|rest| rest.split('"').next()));
        self.mapping.0.date_order = self.choices.input.date_order.or(shown);
        Ok(())
    }
}
