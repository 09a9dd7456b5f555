//! The complaints and the praise as a spreadsheet, with a row for each.

use anyhow::Result;
use aspectd_formats::tables::{Table, TableFormat};
use serde_json::{Map, Value, json};

use super::topics::top_places;
use crate::ask::{Answers, Topic};

const COLUMNS: [&str; 11] = [
    "kind",
    "label",
    "category",
    "reviews",
    "share",
    "trend",
    "since",
    "share_since",
    "share_before",
    "rising_at",
    "stars",
];

pub fn sheet(answers: &Answers, format: TableFormat) -> Result<Table> {
    let mut table = Table::new(format)?;
    table.start_with(&COLUMNS)?;
    let all =
        answers.complaints.iter().map(|it| ("complaint", it)).chain(answers.praise.iter().map(|it| ("praise", it)));
    for (kind, topic) in all {
        table.add(&row(kind, topic))?;
    }
    Ok(table)
}

fn row(kind: &str, topic: &Topic) -> Map<String, Value> {
    let change = topic.change.as_ref();
    let places =
        topic.rising_at.iter().filter_map(|rise| Some(format!("{}: {}", rise.field.as_ref()?, rise.value.as_ref()?)));
    let cells: [Value; COLUMNS.len()] = [
        json!(kind),
        json!(topic.label),
        json!(topic.category),
        json!(topic.reviews),
        json!(topic.share),
        json!(topic.trend),
        json!(change.or(topic.rising_at.first()).map(|change| change.since)),
        json!(change.map(|change| change.share)),
        json!(change.map(|change| change.earlier_share)),
        json!(Vec::from_iter(places).join("; ")),
        json!(topic.stars),
    ];
    let mut row = Map::from_iter(COLUMNS.map(str::to_owned).into_iter().zip(cells));
    row.extend((0..3).map(|index| (format!("quote_{}", index + 1), json!(topic.quotes.get(index)))));
    for (field, values) in top_places(topic) {
        let values = values.into_iter().map(|(value, count)| format!("{value} ({count})"));
        row.insert(format!("by_{field}"), json!(Vec::from_iter(values).join("; ")));
    }
    row
}
