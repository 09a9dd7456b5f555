//! Avro bytes to and from JSON values, which the rest of the product works with.

use anyhow::Result;
use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use apache_avro::writer::datum::GenericDatumWriter;
use serde_json::Value;

use crate::bad_record::{BadRecord, Code};
use crate::timestamp::from_epoch_millis;

/// A few bytes can claim an array of any length, so the decoder's appetite needs a bound.
const MAX_ALLOCATION_BYTES: usize = 64 << 20;

pub struct AvroSchema {
    root: Schema,
    dependencies: Vec<Schema>,
}

impl AvroSchema {
    pub fn parse(schema: &str, dependencies: &[String]) -> Result<Self> {
        apache_avro::util::max_allocation_bytes(MAX_ALLOCATION_BYTES);
        let (root, dependencies) = Schema::parse_str_with_list(schema, dependencies)?;
        Ok(Self { root, dependencies })
    }

    pub fn decode(&self, mut bytes: &[u8]) -> Result<Value, BadRecord> {
        // The library's messages can quote the record.
        let invalid = |_| Code::InvalidAvro.because("the bytes do not fit their Avro schema, or nest too deeply");
        let schemata = self.dependencies.iter().chain([&self.root]).collect();
        let reader = GenericDatumReader::builder(&self.root)
            .writer_schemata(schemata)
            .and_then(|builder| builder.build())
            .map_err(invalid)?;
        Ok(to_json(reader.read_value(&mut bytes).map_err(invalid)?))
    }

    pub fn encode(&self, value: Value, out: &mut Vec<u8>) -> Result<()> {
        let value = Avro::try_from(value)?.resolve(&self.root)?;
        GenericDatumWriter::builder(&self.root).build()?.write_value(out, value)?;
        Ok(())
    }
}

/// Unlike the library's conversion, this never fails the record for one odd field, such as a NaN.
fn to_json(value: Avro) -> Value {
    match value {
        Avro::Record(fields) => fields.into_iter().map(|(name, field)| (name, to_json(field))).collect(),
        Avro::Map(fields) => {
            let sorted: std::collections::BTreeMap<_, _> = fields.into_iter().collect();
            sorted.into_iter().map(|(name, field)| (name, to_json(field))).collect()
        }
        Avro::Array(items) => items.into_iter().map(to_json).collect(),
        Avro::Union(_, inner) => to_json(*inner),
        Avro::Date(days) => from_epoch_millis(i64::from(days) * 86_400_000).into(),
        other => Value::try_from(other).unwrap_or_default(),
    }
}
