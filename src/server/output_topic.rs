//! Reads the output topic back into a report. Only there does a tombstone say which review it deletes.

use std::slice;

use anyhow::{Error, Result};
use aspectd_core::review::Source;
use aspectd_formats::wire::Decoder;
use aspectd_formats::{Mapping, SchemaRegistry};
use aspectd_kafka::{StreamSettings, scan};
use aspectd_store::report::Report;

pub fn read_into(report: &mut Report, settings: &StreamSettings) -> Result<()> {
    let mut decoder = Decoder::new(Mapping(settings.input.clone()), SchemaRegistry::new(&settings.schema_registry)?);
    scan(settings, (slice::from_ref(&settings.output.topic), "output.topic"), None, |record| {
        let Some(value) = record.value_field() else {
            record.key.iter().for_each(|key| report.delete(key));
            return Ok(());
        };
        let Source { topic, partition, offset } = &record.source;
        let fields = decoder.fields(value)?.map_err(|bad| Error::msg(bad.message));
        report.add(record.key.as_deref(), fields, || format!("{topic}: partition {partition}, offset {offset}"))
    })
}
