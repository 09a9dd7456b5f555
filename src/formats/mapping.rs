//! Maps a record of any shape onto a review.

use aspectd_core::review::{ByteSpan, Polarity, Review};
use aspectd_core::text::language;
use serde_json::{Map, Value};

use crate::bad_record::{BadRecord, Code, utf8};
use crate::envelope::{self, Attributes, Content};
use crate::json::{self, as_written, depth, kind, lookup, untyped};
use crate::settings::{Envelope, InputSettings};
use crate::{exports, timestamp};

#[derive(Clone, Debug)]
pub struct Mapping(pub InputSettings);

#[derive(Debug, PartialEq)]
pub enum Change {
    Review(Review),
    /// With the review's id, if the record has it.
    Deletion(Option<String>),
}

impl Mapping {
    pub fn plain_text(&self, bytes: &[u8]) -> Result<Review, BadRecord> {
        self.within_limit(Review::from_text(utf8(bytes)?))
    }

    /// A record with no envelope.
    pub fn json(&self, bytes: &[u8]) -> Result<Review, BadRecord> {
        let (record, json) = json::parse(&utf8(bytes)?)?;
        self.review(&record, &json)
    }

    /// `json` is the record as it was written.
    pub(crate) fn change(&self, record: &Value, json: &str) -> Result<Change, BadRecord> {
        match envelope::open(record, json, &self.0)? {
            Some(content) => self.content(content, &envelope::attributes(record)),
            None => self.review(record, json).map(Change::Review),
        }
    }

    pub(crate) fn content(&self, content: Content, attributes: &Attributes) -> Result<Change, BadRecord> {
        let mut review = match content {
            Content::Json(json) => self.json(json.as_bytes())?,
            Content::Text(text) => self.within_limit(Review::from_text(text))?,
            Content::Deleted(last) => {
                let last = last.and_then(|json| json::parse(&json).ok());
                return Ok(Change::Deletion(last.and_then(|(record, json)| self.id(&record, &json))));
            }
        };
        review.timestamp = review.timestamp.or_else(|| timestamp::parse(&attributes.time.clone().into()));
        Ok(Change::Review(review))
    }

    pub(crate) fn review(&self, record: &Value, json: &str) -> Result<Review, BadRecord> {
        let settings = &self.0;
        if depth(record) > settings.max_depth {
            let limit = settings.max_depth;
            return Err(
                Code::TooDeep.because(format!("the record nests deeper than input.max_depth, which is {limit}"))
            );
        }
        let field = |path: &str| lookup(record, path).map(untyped).filter(|value| !value.is_null() && *value != "");
        let mut review = self.text(record)?;
        match field("meta") {
            Some(Value::Object(meta)) => review.meta = meta.clone(),
            Some(other) => review.meta = Map::from_iter([("meta".to_owned(), other.clone())]),
            None => {}
        }
        if let Some(rating) = settings.rating_field.as_deref().and_then(field).and_then(stars) {
            review.meta.entry("rating").or_insert(rating);
        }
        review.meta.extend(settings.meta_fields.iter().filter_map(|path| Some((path.clone(), field(path)?.clone()))));
        review.id = self.id(record, json);
        review.lang = field(&settings.lang_field).and_then(|value| language::tag(value.as_str()?));
        review.timestamp =
            field(&settings.timestamp_field).and_then(|value| timestamp::parse_in_order(value, settings.date_order));
        // An odd optional field is no reason to refuse a review. It travels on in `meta`.
        let paths = [&settings.id_field, &settings.lang_field, &settings.timestamp_field];
        for (path, _) in
            paths.into_iter().zip([&review.id, &review.lang, &review.timestamp]).filter(|(_, it)| it.is_none())
        {
            field(path).map(|value| review.meta.entry(path).or_insert_with(|| value.clone()));
        }
        self.within_limit(review)
    }

    fn id(&self, record: &Value, json: &str) -> Option<String> {
        let of_mongodb = || record.get("_id").filter(|_| self.0.envelope == Some(Envelope::Debezium));
        match untyped(lookup(record, &self.0.id_field).or_else(of_mongodb)?) {
            Value::String(id) => (!id.is_empty()).then(|| id.clone()),
            Value::Number(id) => {
                let written = id.is_f64().then(|| as_written(json, &self.0.id_field)).flatten();
                Some(written.map_or_else(|| id.to_string(), str::to_owned))
            }
            _ => None,
        }
    }

    fn text(&self, record: &Value) -> Result<Review, BadRecord> {
        let (settings, mut review) = (&self.0, Review::default());
        let mut has_field = settings.text_optional && record.is_object();
        for path in settings.all_text_fields() {
            let Some(value) = lookup(record, path) else { continue };
            has_field = true;
            let part = value.as_str().or(value.as_null().map(|()| "")).ok_or_else(|| {
                Code::InvalidText.because(format!("the field {path:?} is {}, not a string", kind(value)))
            })?;
            // Its event would replace that of the real text.
            if part == "__debezium_unavailable_value" {
                return Err(Code::InvalidEnvelope.because("Debezium left out a long text that did not change"));
            }
            if part.is_empty() {
                continue;
            }
            review.text += if review.text.is_empty() { "" } else { "\n" };
            let span = ByteSpan::new(review.text.len(), review.text.len() + part.len());
            review.text += part;
            let questions =
                [(&settings.liked_fields, Polarity::Positive), (&settings.disliked_fields, Polarity::Negative)];
            let asked = questions.into_iter().find(|(fields, _)| fields.contains(path));
            review.answers.extend(asked.map(|(_, polarity)| (span, polarity)));
        }
        if !has_field {
            let fields = settings.text_fields.join(", ");
            return Err(Code::MissingText.because(format!("the record has no text in {fields:?}; {}", advice(record))));
        }
        Ok(review)
    }

    fn within_limit(&self, review: Review) -> Result<Review, BadRecord> {
        let limit = self.0.max_chars;
        if review.text.len() > limit && review.text.chars().count() > limit {
            return Err(Code::TextTooLong.because(format!(
                "the text has {} characters, and input.max_chars is {limit}",
                review.text.chars().count()
            )));
        }
        Ok(review)
    }
}

/// For a record whose text was not found. It names only fields of the table of exports, so it quotes nothing.
fn advice(record: &Value) -> String {
    let likely = exports::paths(record).into_iter().find(|path| exports::is_text(path));
    match (envelope::likely(record).and_then(|envelope| serde_json::to_string(&envelope).ok()), likely) {
        _ if !record.is_object() => format!("it is {}, not an object", kind(record)),
        (Some(envelope), _) => format!("set input.envelope, or --envelope, to {envelope}"),
        (_, Some(path)) => format!("input.text_fields or --text-field names the right field, which may be {path:?}"),
        _ => "input.text_fields or --text-field names the right field, --each an array of reviews, and input.text_optional allows none".to_owned(),
    }
}

/// A number, of `4`, `4,5`, `FOUR` or `4.0 out of 5 stars`. A longer text is a note, and must not reach `meta`.
fn stars(rating: &Value) -> Option<Value> {
    let text = aspectd_core::text::plain(rating.as_str().filter(|text| text.len() <= 24).unwrap_or_default());
    let figure = || text.split([' ', '/']).find_map(|word| word.replace(',', ".").parse().ok());
    let named = || {
        ["ONE", "TWO", "THREE", "FOUR", "FIVE"].iter().position(|name| *name == text).map(|index| index as f64 + 1.0)
    };
    let number = rating.as_f64().or_else(figure).or_else(named).filter(|number| number.abs() < 1e6);
    number.map(|number| if number.fract() == 0.0 { (number as i64).into() } else { number.into() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(json: &str) -> Result<Review, BadRecord> {
        Mapping(InputSettings { max_chars: 10, ..InputSettings::default() }).json(json.as_bytes())
    }

    #[test]
    fn settings_reach_into_any_shape() {
        let mapping = Mapping(InputSettings {
            text_fields: ["review.title", "review.subtitle", "review.parts.0.body"].map(String::from).into(),
            id_field: "review.no".into(),
            lang_field: "user.locale".into(),
            timestamp_field: "created.at".into(),
            meta_fields: ["user.stars", "absent"].map(String::from).into(),
            ..InputSettings::default()
        });
        let record = r#"{"review": {"no": 123456789012345678901234, "title": "Hi", "subtitle": "", "parts": [{"body": "Bom"}]},
            "user": {"locale": "PT_br", "stars": 4, "email": "x"}, "created.at": 1772393400, "meta": {"store": 2}}"#;
        let expected = Review {
            id: Some("123456789012345678901234".into()),
            text: "Hi\nBom".into(),
            lang: Some("pt-BR".into()),
            timestamp: Some("2026-03-01T19:30:00Z".into()),
            meta: json!({"store": 2, "user.stars": 4}).as_object().unwrap().clone(),
            answers: Vec::new(),
        };
        assert_eq!(mapping.json(record.as_bytes()).unwrap(), expected);
    }

    #[test]
    fn odd_optional_fields_move_to_meta() {
        let review = read(r#"{"text": "", "id": [1], "lang": "English!", "timestamp": "today"}"#).unwrap();
        assert_eq!((review.id, review.lang, review.timestamp), (None, None, None));
        assert_eq!(Value::from(review.meta), json!({"id": [1], "lang": "English!", "timestamp": "today"}));
    }

    #[test]
    fn each_fault_has_its_code_and_quotes_no_text() {
        let nested =
            |levels: usize| format!(r#"{{"text": "secret", "x": {}{}}}"#, "[".repeat(levels), "]".repeat(levels));
        for (json, code) in [
            (r#"{"text": "secret"#.to_owned(), Code::InvalidJson),
            (r#"{"body": "secret"}"#.to_owned(), Code::MissingText),
            (r#"{"text": "secret", "x": NaN}"#.to_owned(), Code::InvalidJson),
            (r#""secret""#.to_owned(), Code::MissingText),
            (r#"{"text": ["secret"]}"#.to_owned(), Code::InvalidText),
            (r#"{"text": "secret secret"}"#.to_owned(), Code::TextTooLong),
            (nested(32), Code::TooDeep),
            (nested(100_000), Code::TooDeep),
        ] {
            let error = read(&json).unwrap_err();
            assert_eq!(error.code, code);
            assert!(!error.message.contains("secret"), "{error}");
        }
        assert!(read(&nested(31)).is_ok() && read(r#"{"text": "éééééééééé"}"#).is_ok());
    }
}
