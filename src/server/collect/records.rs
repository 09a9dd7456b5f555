//! From the output topic's records to changes of a store. Only there does a tombstone say which review it deletes.

use std::slice;

use anyhow::{Error, Result};
use aspectd_core::review::Source;
use aspectd_formats::wire::Decoder;
use aspectd_formats::{Mapping, SchemaRegistry};
use aspectd_kafka::{Record, StreamSettings, header, scan};
use aspectd_store::keep::{Change, Loaded, Retention};
use aspectd_store::{Event, Store};

const RECORDS_AT_ONCE: usize = 2000;
const ERRORS_SHOWN: u64 = 20;

pub struct Reader {
    decoder: Decoder,
    /// Records that were no events.
    pub bad: u64,
}

impl Reader {
    pub fn new(settings: &StreamSettings) -> Result<Self> {
        let registry = SchemaRegistry::new(&settings.schema_registry)?;
        Ok(Self { decoder: Decoder::new(Mapping(settings.input.clone()), registry), bad: 0 })
    }

    /// An error is the schema registry's, and says nothing about the record.
    pub fn change(&mut self, record: &Record) -> Result<Option<Change>> {
        let Some(value) = record.value_field() else {
            return Ok(record.key.clone().map(|key| Change::Tombstone { key, source: source_of(record) }));
        };
        let fields = self.decoder.fields(value)?.map_err(|bad| Error::msg(bad.message));
        match fields.and_then(|fields| Event::parse(fields, record.key.as_deref())) {
            Ok(event) => Ok(Some(Change::Event(Box::new(event)))),
            Err(error) => {
                self.bad += 1;
                let Source { topic, partition, offset } = &record.source;
                if self.bad <= ERRORS_SHOWN || self.bad.is_power_of_two() {
                    tracing::error!("{topic}: partition {partition}, offset {offset} is left out: {error:#}");
                }
                Ok(None)
            }
        }
    }
}

fn source_of(tombstone: &Record) -> Option<Source> {
    Some(Source {
        topic: tombstone.header(header::TOPIC)?.to_owned(),
        partition: tombstone.header(header::PARTITION)?.parse().ok()?,
        offset: tombstone.header(header::OFFSET)?.parse().ok()?,
    })
}

/// Up to the topic's present end. Also gives the number of records that were no events.
pub fn read_all(store: &Store, settings: &StreamSettings) -> Result<(Loaded, u64)> {
    let (mut reader, mut batch, mut loaded) = (Reader::new(settings)?, Vec::new(), Loaded::default());
    scan(settings, (slice::from_ref(&settings.output.topic), "output.topic"), None, |record| {
        batch.extend(reader.change(&record)?);
        if batch.len() >= RECORDS_AT_ONCE {
            loaded.add(store.apply(std::mem::take(&mut batch), Retention::default())?);
        }
        Ok(())
    })?;
    loaded.add(store.apply(batch, Retention::default())?);
    Ok((loaded, reader.bad))
}
