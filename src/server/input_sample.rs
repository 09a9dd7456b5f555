//! Tries the settings on a topic's newest records.

use std::slice;

use anyhow::{Result, bail};
use aspectd_formats::wire::Decoder;
use aspectd_formats::{Change, Mapping, SchemaRegistry};
use aspectd_kafka::{StreamSettings, scan};

const RECORDS: usize = 50;

/// Which fields they give, or why they give none. It quotes no record.
pub fn describe(settings: &StreamSettings, topic: &String) -> Result<String> {
    let mut decoder = Decoder::new(Mapping(settings.input.clone()), SchemaRegistry::new(&settings.schema_registry)?);
    let (mut read, mut undated, mut bad, mut fields) = (0, 0, Vec::new(), None);
    scan(settings, (slice::from_ref(topic), "input.topics"), Some(RECORDS), |record| {
        match (record.change(&mut decoder)?, record.value_field()) {
            (Ok(Change::Review(review)), Some(value)) => {
                read += 1;
                undated += usize::from(
                    review.meta.contains_key(&settings.input.timestamp_field) && review.timestamp.is_none(),
                );
                fields = Some(decoder.describe(value)?);
            }
            (Err(reason), _) => bad.push(reason),
            _ => {}
        }
        Ok(())
    })?;
    let total = read + bad.len();
    let Some([taken, unused]) = fields else {
        let Some(reason) = bad.last() else { return Ok(format!("{topic} has none yet to try the settings on")) };
        bail!("none of the newest {total} records in {topic} can be read: {reason}");
    };
    let notes = [
        (!unused.is_empty()).then(|| format!("the input settings could also take {unused}")),
        (undated > 0).then(|| format!("{undated} dates cannot be read, and input.date_order may mend that")),
        bad.last().map(|reason| format!("of the others, {reason}")),
    ];
    let notes: String = notes.into_iter().flatten().map(|note| format!("; {note}")).collect();
    Ok(format!("{read} of the newest {total} in {topic} give {taken}{notes}"))
}
