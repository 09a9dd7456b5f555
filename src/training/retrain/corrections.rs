//! Users' corrections, from files, then from a topic, then from the page. The latest for a review wins.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use aspectd_core::checksum;
use aspectd_formats::utf8;
use aspectd_kafka::{Record, StreamSettings, scan};
use serde::Serialize;

use super::plan::absolute;
use crate::corpus::{self, Example};
use crate::settings::RetrainSettings;

#[derive(Debug, Default, Serialize)]
pub struct Corrections {
    /// By the review's id, else its Kafka key, else its text.
    #[serde(skip)]
    standing: BTreeMap<Vec<u8>, Example>,
    /// What each Kafka key last corrected, since a tombstone has only the key.
    #[serde(skip)]
    reviews_by_key: HashMap<Vec<u8>, Vec<u8>>,
    /// A file of them is a public set that allows no commercial model.
    #[serde(skip)]
    pub has_research_data: bool,
    superseded: usize,
    withdrawn: usize,
    unreadable: usize,
}

impl Corrections {
    /// `stored` are lines in the labelled format.
    pub fn gather(settings: &RetrainSettings, stream: &StreamSettings, stored: &[String]) -> Result<Self> {
        let mut corrections = Self::default();
        let files = corpus::find(Path::new(""), &absolute(&settings.corrections_files)?)?;
        for file in &files {
            let bytes = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            corrections.has_research_data |= corpus::fetch::is_for_research(&checksum(bytes));
        }
        corpus::read_all(&files)?.into_iter().for_each(|example| corrections.add(None, example));
        if let Some(topic) = &settings.corrections_topic {
            let mut records = Vec::new();
            scan(stream, (std::slice::from_ref(topic), "retrain.corrections_topic"), None, |record| {
                records.push(record);
                Ok(())
            })?;
            let with_values = records.iter().filter(|record| record.value.is_some()).count();
            in_order_of_time(records).for_each(|record| corrections.read(record));
            ensure!(
                with_values == 0 || corrections.unreadable < with_values,
                "none of the {with_values} records in {topic} is in the labelled format; `aspectd eval` on a copy says why"
            );
        }
        for line in stored {
            // The cause is left out, since it can quote the review.
            match corpus::parse_line(line) {
                Ok(example) => corrections.add(None, example),
                Err(_) => corrections.unreadable += 1,
            }
        }
        if corrections.superseded > 0 {
            let count = corrections.superseded;
            tracing::info!("{count} corrections are replaced by later ones with the same id, key or text");
        }
        Ok(corrections)
    }

    fn read(&mut self, record: Record) {
        let Some(value) = &record.value else { return self.withdraw(record.key.unwrap_or_default()) };
        match utf8(value).ok().and_then(|json| corpus::parse_line(&json).ok()) {
            Some(example) => self.add(record.key, example),
            // The cause is left out, since it can quote the review.
            None => {
                tracing::warn!(
                    record.source.partition,
                    record.source.offset,
                    "a correction is not in the labelled format"
                );
                self.unreadable += 1;
            }
        }
    }

    fn add(&mut self, key: Option<Vec<u8>>, example: Example) {
        let review =
            example.id.clone().map(String::into_bytes).or(key.clone()).unwrap_or_else(|| example.text.clone().into());
        self.reviews_by_key.extend(key.map(|key| (key, review.clone())));
        self.superseded += usize::from(self.standing.insert(review, example).is_some());
    }

    fn withdraw(&mut self, key: Vec<u8>) {
        let review = self.reviews_by_key.remove(&key).unwrap_or(key);
        self.withdrawn += usize::from(self.standing.remove(&review).is_some());
    }

    pub fn examples(&self) -> Vec<Example> {
        self.standing.values().cloned().collect()
    }
}

/// Merges partitions by their timestamps. Within one, the order stays, whatever the clocks did.
fn in_order_of_time(records: Vec<Record>) -> impl Iterator<Item = Record> {
    let mut latest = HashMap::new();
    let timed = |record: Record| {
        let time: &mut i64 = latest.entry(record.source.partition).or_default();
        *time = record.epoch_millis.unwrap_or(0).max(*time);
        (*time, record)
    };
    let mut records: Vec<_> = records.into_iter().map(timed).collect();
    records.sort_by_key(|(time, _)| *time);
    records.into_iter().map(|(_, record)| record)
}

#[cfg(test)]
mod tests {
    use super::*;
    use aspectd_core::review::Source;

    #[test]
    fn the_latest_wins_across_partitions_and_a_tombstone_withdraws() {
        let record = |partition, time, key: Option<&str>, id_and_text: Option<(&str, &str)>| Record {
            source: Source { topic: String::new(), partition, offset: 0 },
            key: key.map(Vec::from),
            value: id_and_text.map(|(id, text)| format!(r#"{{"id": "{id}", "text": "{text}", "aspects": []}}"#).into()),
            headers: Vec::new(),
            epoch_millis: Some(time),
        };
        let records = vec![
            record(0, 9, None, Some(("a", "newer"))),
            record(0, 9, Some("k"), Some(("b", "withdrawn"))),
            record(0, 1, Some("k"), None),
            record(0, 9, Some("c"), Some(("c", "\\"))),
            record(1, 5, None, Some(("a", "older"))),
        ];
        let mut corrections = Corrections::default();
        in_order_of_time(records).for_each(|record| corrections.read(record));
        assert_eq!(corrections.examples().iter().map(|example| &example.text).collect::<Vec<_>>(), ["newer"]);
        assert_eq!((corrections.superseded, corrections.withdrawn, corrections.unreadable), (1, 1, 1));
    }
}
