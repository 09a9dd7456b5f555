//! Recognises the fields of the usual exports, by the names in `exports.toml`.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use crate::settings::InputSettings;

const DEEPEST_NAME: usize = 5;

#[derive(Deserialize)]
struct Names {
    text: Vec<Vec<Name>>,
    title: Vec<Name>,
    of_a_place: Vec<Name>,
    of_a_product: Vec<Name>,
    liked: Vec<Name>,
    disliked: Vec<Name>,
    id: Vec<Name>,
    timestamp: Vec<Name>,
    lang: Vec<Name>,
    rating: Vec<Name>,
}

#[derive(Deserialize, PartialEq)]
#[serde(from = "String")]
struct Name(String);

impl<T: AsRef<str>> From<T> for Name {
    fn from(name: T) -> Self {
        // So that MongoDB's `_id` is not `id`.
        let name = name.as_ref().trim().to_lowercase();
        Self(
            name.char_indices()
                .filter(|&(at, it)| it.is_alphanumeric() || (at == 0 && it == '_'))
                .map(|(_, it)| it)
                .collect(),
        )
    }
}

static NAMES: LazyLock<Names> =
    LazyLock::new(|| toml::from_str(include_str!("exports.toml")).expect("a test reads the table"));

/// Whether the name is one for a review's text, or for a part of it.
pub fn is_text(name: &str) -> bool {
    let name = Name::from(name);
    NAMES.text.iter().chain([&NAMES.liked, &NAMES.disliked]).any(|names| names.contains(&name))
}

/// Whether it is one for what was liked or disliked. Counts of votes have such names too.
pub fn is_answer(name: &str) -> bool {
    NAMES.liked.iter().chain(&NAMES.disliked).any(|known| *known == Name::from(name))
}

pub fn is_prose(cell: &str) -> bool {
    cell.contains(char::is_alphabetic) && !["true", "false", "yes", "no"].contains(&&*cell.trim().to_lowercase())
}

/// Whether it is one for a review's id or its stars.
pub fn is_of_a_review(name: &str) -> bool {
    NAMES.id.iter().chain(&NAMES.rating).any(|known| *known == Name::from(name))
}

/// The path of each field that holds no others. Of an array, only the first item is followed.
pub fn paths(record: &Value) -> Vec<String> {
    fn collect(value: &Value, path: String, depth: usize, found: &mut Vec<String>) {
        let below = |name: &str| if depth == 0 { name.to_owned() } else { format!("{path}.{name}") };
        match crate::json::untyped(value) {
            _ if depth > DEEPEST_NAME => {}
            Value::Object(fields) => {
                fields.iter().for_each(|(name, field)| collect(field, below(name), depth + 1, found))
            }
            Value::Array(items) => items.iter().take(1).for_each(|item| collect(item, below("0"), depth + 1, found)),
            _ => found.push(path),
        }
    }
    let mut found = Vec::new();
    collect(record, String::new(), 0, &mut found);
    found
}

/// Fills in what `given` leaves at its default. `is_text_given` says that even `text` was asked for.
pub fn recognise(given: &InputSettings, is_text_given: bool, fields: &[String]) -> Result<InputSettings, String> {
    let (mut settings, default) = (given.clone(), InputSettings::default());
    let fields: Vec<_> = fields.iter().map(|field| (Name::from(field), field)).collect();
    let all = |names: &'static [Name]| {
        names
            .iter()
            .flat_map(|name| fields.iter().filter(move |(own, _)| own == name))
            .map(|(_, field)| (*field).clone())
    };
    for (field, default, names) in [
        (&mut settings.id_field, default.id_field, &NAMES.id),
        (&mut settings.timestamp_field, default.timestamp_field, &NAMES.timestamp),
        (&mut settings.lang_field, default.lang_field, &NAMES.lang),
    ] {
        if *field == default && !fields.iter().any(|(_, own)| **own == default) {
            *field = all(names).next().unwrap_or(default);
        }
    }
    settings.rating_field = settings.rating_field.or_else(|| all(&NAMES.rating).next());
    if is_text_given {
        return Ok(settings);
    }
    let texts = NAMES.text.iter().map(|names| Vec::from_iter(all(names))).find(|texts| !texts.is_empty());
    let text = match texts.as_deref() {
        Some(texts) if texts.contains(&default.text_fields[0]) && texts.len() > 1 => default.text_fields.first(),
        Some([first, second, ..]) => {
            return Err(format!(
                "both {first:?} and {second:?} could be the text; name one with --text-field, or both to join them"
            ));
        }
        texts => texts.and_then(<[_]>::first),
    };
    // A record with `text` and no stars is in aspectd's own shape, whose offsets count in that field alone.
    let is_own_shape =
        text.is_some_and(|text| Name::from(text) == Name::from("text")) && settings.rating_field.is_none();
    // Beside a text, one of the two alone is likelier a count of votes.
    if let (Some(liked), Some(disliked), false) = (all(&NAMES.liked).next(), all(&NAMES.disliked).next(), is_own_shape)
    {
        (settings.liked_fields, settings.disliked_fields) = (vec![liked], vec![disliked]);
    }
    if text.is_some() || !settings.liked_fields.is_empty() {
        let has_prefix =
            text.is_some_and(|text| Name::from(text).0.strip_prefix("review").is_some_and(|rest| !rest.is_empty()));
        let is_owned =
            all(&NAMES.of_a_place).next().is_some() || (has_prefix && all(&NAMES.of_a_product).next().is_some());
        let is_of_place = |title: &String| is_owned && Name::from(title) == Name::from("title");
        let title = all(&NAMES.title).find(|title| !is_own_shape && !is_of_place(title));
        settings.text_fields = title.into_iter().chain(text.cloned()).collect();
    }
    Ok(settings)
}

/// Such as `text from "Title" and "Body", id from "No"`, for those of the settings that the fields have.
pub fn describe(settings: &InputSettings, has: impl Fn(&str) -> bool) -> String {
    let roles: [(_, &[String]); 7] = [
        ("text", &settings.text_fields),
        ("liked", &settings.liked_fields),
        ("disliked", &settings.disliked_fields),
        ("id", std::slice::from_ref(&settings.id_field)),
        ("date", std::slice::from_ref(&settings.timestamp_field)),
        ("language", std::slice::from_ref(&settings.lang_field)),
        ("rating", settings.rating_field.as_slice()),
    ];
    let taken = |(role, fields): (&str, &[String])| {
        let names = Vec::from_iter(fields.iter().filter(|field| has(field)).map(|field| format!("{field:?}")));
        (!names.is_empty()).then(|| format!("{role} from {}", names.join(" and ")))
    };
    Vec::from_iter(roles.into_iter().filter_map(taken)).join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taken(header: &str) -> Result<String, String> {
        let fields = Vec::from_iter(header.split(',').map(str::to_owned));
        let settings = recognise(&InputSettings::default(), false, &fields)?;
        Ok(describe(&settings, |name| fields.iter().any(|field| field == name)).replace('"', "").replace(" from", ":"))
    }

    #[test]
    fn the_usual_sources_are_known() {
        for (header, expected) in [
            (
                "reviewId,userName,content,score,thumbsUpCount,at,replyContent,repliedAt",
                "text: content, id: reviewId, date: at, rating: score",
            ),
            (
                "reviewerID,asin,reviewText,overall,summary,unixReviewTime,reviewTime",
                "text: summary and reviewText, date: unixReviewTime, rating: overall",
            ),
            (
                "Review Id,Review Created (UTC),Review Title,Review Content,Review Stars,Review Language",
                "text: Review Title and Review Content, id: Review Id, date: Review Created (UTC), language: Review Language, rating: Review Stars",
            ),
            (
                "Review date,Reservation number,Review title,Positive review,Negative review,Review score",
                "text: Review title, liked: Positive review, disliked: Negative review, id: Reservation number, date: Review date, rating: Review score",
            ),
            (
                "title,placeId,reviewId,text,stars,publishedAtDate",
                "text: text, id: reviewId, date: publishedAtDate, rating: stars",
            ),
            ("review_id,user_id,business_id,stars,text,date", "text: text, id: review_id, date: date, rating: stars"),
            ("listing_id,id,date,reviewer_id,comments", "text: comments, id: id, date: date"),
            ("title,body,rating,review_date,reply", "text: title and body, date: review_date, rating: rating"),
            (
                "id,attributes.rating,attributes.title,attributes.body",
                "text: attributes.title and attributes.body, id: id, rating: attributes.rating",
            ),
            ("asin,title,review_text", "text: review_text"),
            ("_id,id,title,text,comment", "text: text, id: id"),
        ] {
            assert_eq!(taken(header).unwrap(), expected);
        }
        assert!(taken("Review,Comment").unwrap_err().starts_with(r#"both "Review" and "Comment""#));
    }
}
