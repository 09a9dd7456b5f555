//! Turns one file's records into reviews, and says once what it takes from them and what it cannot read.

use std::collections::HashSet;

use aspectd_core::review::{Origin, Review};
use serde_json::{Map, Value};

use super::header::{self, Wanted, is_same_name};
use super::nested;
use super::record::{Content, FileRecord};
use crate::bad_record::{BadRecord, Code, utf8};
use crate::envelope::{self, Attributes};
use crate::mapping::{Change, Mapping};
use crate::settings::InputSettings;
use crate::{dates, exports, json};

/// Records whose keys are data, such as ids, would otherwise be recognised anew each time.
const MOST_FIELDS: usize = 500;

pub struct Entry {
    pub review: Review,
    pub origin: Origin,
    /// The file and the line, for messages.
    pub place: String,
    /// Of the record as it was read.
    pub bytes: usize,
    /// All the record's fields, if the reader was told to keep them.
    pub columns: Map<String, Value>,
}

/// Each message starts with its place.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// The records after this one are still read.
    #[error("{0}")]
    Record(String),
    /// Nothing more of this file can be read.
    #[error("{0}")]
    File(String),
}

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

pub struct Reviews {
    pub name: String,
    choices: Choices,
    /// Of the file's start, so a copy or a second run has the same.
    identity: String,
    /// That start, until it has shown the order of dates.
    sample: String,
    /// Whether it has bytes that are not UTF-8, and no letter that shows it to be UTF-8 all the same.
    has_other_encoding: bool,
    mapping: Mapping,
    fields: Vec<String>,
    keys: HashSet<String>,
    said: HashSet<String>,
    /// Of the records so far, through all the files, the bad ones too.
    pub count: u64,
    count_before: u64,
}

/// A review, what its event's id is made from, and its record.
type Found = (Result<Change, BadRecord>, Vec<u8>, Value);

impl Reviews {
    pub fn new(name: String, choices: &Choices, identity: String, sample: String, count: u64) -> Self {
        let has_other_encoding = sample.chars().all(|it| it.is_ascii() || it == char::REPLACEMENT_CHARACTER);
        let (mapping, choices) = (Mapping(choices.input.clone()), choices.clone());
        let (fields, keys, said) = Default::default();
        Self {
            name,
            choices,
            identity,
            sample,
            has_other_encoding,
            mapping,
            fields,
            keys,
            said,
            count,
            count_before: count,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.count > self.count_before
    }

    pub fn read(&mut self, FileRecord { place, content }: FileRecord) -> Vec<Result<Entry, Problem>> {
        let place = if place.is_empty() { self.name.clone() } else { format!("{}: {place}", self.name) };
        let found = match content {
            Content::Header(names, rows) => self.header(&place, &names, &rows).map(|()| Vec::new()),
            Content::Text(bytes) => {
                let review = self.mapping.plain_text(&bytes);
                let text = review.iter().map(|review| ("text", review.text.clone())).collect();
                Ok(vec![(review.map(Change::Review), bytes, text)])
            }
            Content::Json(bytes) => self.json(bytes, true),
            Content::PartOfJson(bytes) => self.json(bytes, false),
            Content::Row(fields, garbled) => Ok(vec![self.row(fields, &garbled)]),
            Content::Bad(cause) => Ok(vec![(Err(Code::MissingText.because(cause)), Vec::new(), Value::Null)]),
        };
        let found = match found {
            Ok(found) => found,
            Err(cause) => return vec![Err(Problem::File(format!("{}: {cause}", self.name)))],
        };
        let is_one = found.len() == 1;
        let place = |number: usize| if is_one { place.clone() } else { format!("{place}, item {number}") };
        (1..).zip(found).filter_map(|(number, found)| self.entry(place(number), found)).collect()
    }

    fn is_new(&mut self, subject: &str) -> bool {
        !self.said.contains(subject) && self.said.insert(subject.to_owned())
    }

    fn entry(&mut self, place: String, (change, bytes, record): Found) -> Option<Result<Entry, Problem>> {
        self.count += 1;
        let review = match change {
            Ok(Change::Review(review)) => review,
            Ok(Change::Deletion(_)) => {
                if self.is_new("deletion") {
                    tracing::warn!(
                        "{place}: this record deletes a review; only a topic can pass that on, so such records give nothing"
                    );
                }
                return None;
            }
            Err(bad) if bad.code == Code::InvalidUtf8 => {
                let advice =
                    "if the file has another encoding, name it with --encoding; no record with such bytes is read";
                let is_told = !self.has_other_encoding || self.is_new("encoding");
                return is_told.then(|| Err(Problem::Record(format!("{place}: {bad}; {advice}"))));
            }
            Err(bad) => return Some(Err(Problem::Record(format!("{place}: {bad}")))),
        };
        let field = self.mapping.0.timestamp_field.clone();
        if review.timestamp.is_none() && review.meta.contains_key(&field) && self.is_new("date") {
            tracing::warn!(
                "{place}: the date in {field:?} cannot be read, so it goes to meta, as any more like it will; \
                 for one such as 03/01/2026, --date-order says which comes first"
            );
        }
        let origin = match review.id.is_some() || review.timestamp.is_some() {
            true => Origin::numbered(self.count, &bytes),
            false => Origin::anonymous(&self.identity, self.count, &bytes),
        };
        let columns = match record {
            Value::Object(columns) if self.choices.keeps_columns => columns,
            _ => Map::new(),
        };
        let held: usize = columns.values().map(|cell| cell.as_str().map_or(0, str::len)).sum();
        Some(Ok(Entry { review, origin, place, bytes: bytes.len().max(held), columns }))
    }

    fn recognise(&mut self, place: &str, given: &InputSettings) -> Result<(), String> {
        let date_order = self.mapping.0.date_order;
        self.mapping.0 =
            InputSettings { date_order, ..exports::recognise(given, self.choices.is_text_given, &self.fields)? };
        let has = |path: &str| self.fields.iter().any(|field| field == path);
        let taken = exports::describe(&self.mapping.0, has);
        let is_own_shape = exports::describe(&InputSettings::default(), has) == taken;
        if !is_own_shape && self.is_new(&taken) {
            tracing::info!("{place}: taking {taken}");
        }
        Ok(())
    }

    fn header(&mut self, place: &str, names: &[String], rows: &[Vec<String>]) -> Result<(), String> {
        let (mut given, default) = (self.choices.input.clone(), InputSettings::default());
        self.fields = header::distinct(names);
        if self.choices.has_no_header && !self.choices.is_text_given {
            (names.len() == 1).then_some(()).ok_or("with --no-header, --text-field gives the text's column, from 1")?;
            given.text_fields = self.fields.clone();
        }
        // The settings may spell a name in another way than the header does.
        let column = |field: &mut String| {
            let mut found = (0..names.len()).filter(|&index| is_same_name(&names[index], field));
            match (found.next(), found.next()) {
                (Some(_), Some(_)) => return Err(format!("two columns are named {field:?}; rename one")),
                (Some(index), _) => *field = self.fields[index].clone(),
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
        self.recognise(place, &given)?;
        let is_doubled = |field: &&String| names.iter().filter(|name| is_same_name(name, field)).count() > 1;
        if let Some(field) = self.mapping.0.all_text_fields().find(is_doubled) {
            return Err(format!("two columns are named {field:?}; rename one"));
        }
        let has_text = self.mapping.0.all_text_fields().any(|field| self.fields.contains(field));
        has_text.then_some(()).ok_or_else(|| Wanted::Usual.not_found(&[vec![names.to_vec()]]))?;
        let index = self.fields.iter().position(|field| *field == self.mapping.0.timestamp_field);
        let shown = dates::common_order(rows.iter().filter_map(|row| Some(&**row.get(index?)?)));
        self.mapping.0.date_order = given.date_order.or(shown);
        Ok(())
    }

    fn row(&self, columns: Map<String, Value>, garbled: &[String]) -> Found {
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
        (review.map(Change::Review), bytes.join("\u{1f}").into_bytes(), columns.into())
    }

    fn json(&mut self, bytes: Vec<u8>, is_whole: bool) -> Result<Vec<Found>, String> {
        let (record, text) = match utf8(&bytes).and_then(|text| json::parse(&text)) {
            Ok(parsed) => parsed,
            Err(bad) => return Ok(vec![(Err(bad), bytes, Value::Null)]),
        };
        let wanted = self.choices.wanted();
        let inner = match self.choices.input.envelope {
            Some(_) => Ok(None),
            None => nested::reviews(&record, &text, self.choices.each.as_deref(), |name| wanted.is_text(name)),
        };
        let items = match inner {
            Ok(Some(items)) => items,
            Ok(None) if is_whole => return Ok(vec![self.one(record, &text, bytes)?]),
            Ok(None) if exports::paths(&record).iter().any(|path| wanted.is_text(path)) => return Ok(Vec::new()),
            Ok(None) => return Err("a long array holds no text that is known; see --each and --text-field".to_owned()),
            Err(cause) => return Ok(vec![(Err(Code::MissingText.because(cause)), bytes, Value::Null)]),
        };
        let mut found = Vec::new();
        for item in items {
            found.push(match json::parse(&item) {
                Ok((mut review, text)) => {
                    // A place's own fields go with each of its reviews, if they are asked for.
                    for (field, fields) in self.choices.input.meta_fields.iter().zip(std::iter::repeat(&record)) {
                        if let (Some(own), Some(value)) = (review.as_object_mut(), json::lookup(fields, field)) {
                            own.entry(field).or_insert_with(|| value.clone());
                        }
                    }
                    self.one(review, &text, item.into_bytes())?
                }
                Err(bad) => (Err(bad), Vec::new(), Value::Null),
            });
        }
        Ok(found)
    }

    fn one(&mut self, record: Value, text: &str, bytes: Vec<u8>) -> Result<Found, String> {
        let (content, attributes) = match (self.choices.input.envelope, &record) {
            (None, Value::String(review)) => (envelope::Content::Text(review.clone()), Attributes::default()),
            (None, _) => {
                self.learn(&record)?;
                return Ok((self.mapping.change(&record, text), bytes, record));
            }
            (Some(envelope), _) => match envelope::open(envelope, &record, text) {
                Ok(opened) => opened,
                Err(bad) => return Ok((Err(bad), bytes, record)),
            },
        };
        let record = match &content {
            envelope::Content::Json(inner) => json::parse(inner).map_or(Value::Null, |(inner, _)| inner),
            envelope::Content::Text(text) => serde_json::json!({"text": text}),
            envelope::Content::Deleted(_) => Value::Null,
        };
        self.learn(&record)?;
        Ok((self.mapping.content(content, &attributes), bytes, record))
    }

    /// Records need not all have the same fields, so each new one is a reason to look again.
    fn learn(&mut self, record: &Value) -> Result<(), String> {
        let Some(fields) = record.as_object() else { return Ok(()) };
        let is_known = fields.keys().all(|key| self.keys.contains(key));
        let has_text = || self.mapping.0.all_text_fields().any(|field| json::lookup(record, field).is_some());
        if self.fields.len().max(self.keys.len()) > MOST_FIELDS || (is_known && has_text()) {
            return Ok(());
        }
        self.keys.extend(fields.keys().cloned());
        let known: HashSet<_> = self.fields.iter().cloned().collect();
        self.fields.extend(exports::paths(record).into_iter().filter(|path| !known.contains(path)));
        self.recognise(&self.name.clone(), &self.choices.input.clone())?;
        let key = format!("\"{}\"", self.mapping.0.timestamp_field.rsplit('.').next().unwrap_or_default());
        let dates =
            self.sample.split(&key).skip(1).filter_map(|rest| rest.trim_start_matches([':', ' ']).strip_prefix('"'));
        let shown = dates::common_order(dates.filter_map(|rest| rest.split('"').next()));
        self.mapping.0.date_order = self.choices.input.date_order.or(shown);
        Ok(())
    }
}
