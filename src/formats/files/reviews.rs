//! Turns one file's records into reviews, and says once what it cannot read.

use std::collections::HashSet;

use aspectd_core::review::Origin;
use serde_json::{Map, Value};

use super::entry::{Entry, Problem};
use super::fields::{Choices, Fields};
use super::nested;
use super::record::{Content, FileRecord};
use crate::bad_record::{BadRecord, Code, utf8};
use crate::envelope;
use crate::mapping::Change;
use crate::{exports, json};

pub struct Reviews {
    pub name: String,
    /// Of the file's start, so a copy or a second run has the same.
    identity: String,
    /// Whether it has bytes that are not UTF-8, and no letter that shows it to be UTF-8 all the same.
    has_other_encoding: bool,
    fields: Fields,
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
        let (fields, said) = (Fields::new(choices.clone(), sample), HashSet::new());
        Self { name, identity, has_other_encoding, fields, said, count, count_before: count }
    }

    pub fn has_begun(&self) -> bool {
        self.count > self.count_before
    }

    pub fn read(&mut self, FileRecord { place, content }: FileRecord) -> Vec<Result<Entry, Problem>> {
        let place = if place.is_empty() { self.name.clone() } else { format!("{}: {place}", self.name) };
        let found = match content {
            Content::Header(names, rows) => self.fields.header(&place, &names, &rows).map(|()| Vec::new()),
            Content::Text(bytes) => {
                let review = self.fields.mapping.plain_text(&bytes);
                let text = review.iter().map(|review| ("text", review.text.clone())).collect();
                Ok(vec![(review.map(Change::Review), bytes, text)])
            }
            Content::Json(bytes) => self.json(bytes, true),
            Content::PartOfJson(bytes) => self.json(bytes, false),
            Content::Row(columns, garbled) => {
                if columns.len() < self.fields.named_columns() && self.is_new("short") {
                    tracing::warn!(
                        "{place}: this row, and perhaps others, has fewer cells than the header; a line break in a cell needs quotes"
                    );
                }
                let (review, bytes) = self.fields.row(&columns, &garbled);
                let kept = columns.into_iter().filter(|_| self.fields.choices.keeps_columns);
                Ok(vec![(review.map(Change::Review), bytes, kept.map(|(name, cell)| (name, typed(cell))).collect())])
            }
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
        let field = self.fields.mapping.0.timestamp_field.clone();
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
            Value::Object(columns) if self.fields.choices.keeps_columns => columns,
            _ => Map::new(),
        };
        let held: usize = columns.values().map(|cell| cell.as_str().map_or(0, str::len)).sum();
        Some(Ok(Entry { review, origin, place, bytes: bytes.len().max(held), columns }))
    }

    fn json(&mut self, bytes: Vec<u8>, is_whole: bool) -> Result<Vec<Found>, String> {
        let (record, text) = match utf8(&bytes).and_then(|text| json::parse(&text)) {
            Ok(parsed) => parsed,
            Err(bad) => return Ok(vec![(Err(bad), bytes, Value::Null)]),
        };
        let wanted = self.fields.choices.wanted();
        let inner = match self.fields.choices.input.envelope {
            Some(_) => Ok(None),
            None => nested::reviews(&record, &text, self.fields.choices.each.as_deref(), |name| wanted.is_text(name)),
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
                    for field in &self.fields.choices.input.meta_fields {
                        if let (Some(own), Some(value)) = (review.as_object_mut(), json::lookup(&record, field)) {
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
        let content = match (envelope::open(&record, text, &self.fields.choices.input), &record) {
            (Ok(Some(content)), _) => content,
            (Ok(None), Value::String(review)) => envelope::Content::Text(review.clone()),
            (Ok(None), _) => {
                self.fields.learn(&self.name, &record)?;
                return Ok((self.fields.mapping.review(&record, text).map(Change::Review), bytes, record));
            }
            (Err(bad), _) => return Ok((Err(bad), bytes, record)),
        };
        let attributes = envelope::attributes(&record);
        let record = match &content {
            envelope::Content::Json(inner) => json::parse(inner).map_or(Value::Null, |(inner, _)| inner),
            envelope::Content::Text(text) => serde_json::json!({"text": text}),
            envelope::Content::Deleted(_) => Value::Null,
        };
        self.fields.learn(&self.name, &record)?;
        Ok((self.fields.mapping.content(content, &attributes), bytes, record))
    }
}

/// A number, if it would be written back just as it is. So `007` and `4.50` stay text.
fn typed(cell: Value) -> Value {
    let number = cell.as_str().filter(|text| text.len() < 16).and_then(|text| text.parse::<serde_json::Number>().ok());
    number.filter(|number| cell == number.to_string()).map_or(cell, Value::from)
}
