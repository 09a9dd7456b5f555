//! Avro bytes to and from JSON values, which the rest of the product works with.

use anyhow::Result;
use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::{NamesRef, ResolvedSchema};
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

    /// Reading needs no defaults and no check of UUIDs, so a wrong one must not fail a good record.
    pub fn for_reading(schema: &str, dependencies: &[String]) -> Result<Self> {
        let lenient = |schema: &str| anyhow::Ok(without_checks(serde_json::from_str(schema)?).to_string());
        Self::parse(&lenient(schema)?, &dependencies.iter().map(|one| lenient(one)).collect::<Result<Vec<_>>>()?)
    }

    pub fn decode(&self, mut bytes: &[u8]) -> Result<Value, BadRecord> {
        // The library's messages can quote the record.
        let invalid = |_| Code::InvalidAvro.because("the bytes do not fit their Avro schema, or nest too deeply");
        let schemata: Vec<_> = self.dependencies.iter().chain([&self.root]).collect();
        let resolved = ResolvedSchema::new_with_schemata(schemata.clone()).map_err(invalid)?;
        let reader = GenericDatumReader::builder(&self.root)
            .writer_schemata(schemata)
            .and_then(|builder| builder.build())
            .map_err(invalid)?;
        Ok(to_json(reader.read_value(&mut bytes).map_err(invalid)?, &self.root, resolved.get_names()))
    }

    pub fn encode(&self, value: Value, out: &mut Vec<u8>) -> Result<()> {
        let value = Avro::try_from(value)?.resolve(&self.root)?;
        GenericDatumWriter::builder(&self.root).build()?.write_value(out, value)?;
        Ok(())
    }
}

fn without_checks(schema: Value) -> Value {
    match schema {
        Value::Array(items) => items.into_iter().map(without_checks).collect(),
        Value::Object(keys) => {
            let is_text = keys.get("type").is_some_and(|kind| kind == "string");
            let is_kept = |(key, _): &(String, Value)| key != "default" && !(is_text && key == "logicalType");
            keys.into_iter().filter(is_kept).map(|(key, value)| (key, without_checks(value))).collect()
        }
        other => other,
    }
}

/// Unlike the library's conversion, this never fails the record for one odd field, such as a NaN.
fn to_json(value: Avro, schema: &Schema, names: &NamesRef) -> Value {
    let inner = |value, schema| to_json(value, schema, names);
    match (value, schema) {
        (value, Schema::Ref { name }) => names.get(name).map_or(Value::Null, |schema| inner(value, schema)),
        (Avro::Record(fields), Schema::Record(record)) => fields
            .into_iter()
            .zip(&record.fields)
            .map(|((name, value), field)| (name, inner(value, &field.schema)))
            .collect(),
        (Avro::Map(fields), Schema::Map(map)) => {
            let sorted: std::collections::BTreeMap<_, _> = fields.into_iter().collect();
            sorted.into_iter().map(|(name, field)| (name, inner(field, &map.types))).collect()
        }
        (Avro::Array(items), Schema::Array(array)) => items.into_iter().map(|item| inner(item, &array.items)).collect(),
        (Avro::Union(index, value), Schema::Union(union)) => {
            union.variants().get(index as usize).map_or(Value::Null, |schema| inner(*value, schema))
        }
        (Avro::Decimal(decimal), Schema::Decimal(schema)) => {
            Vec::try_from(decimal).ok().and_then(|bytes| number(&bytes, schema.scale)).unwrap_or_default()
        }
        (Avro::Date(days), _) => from_epoch_millis(i64::from(days) * 86_400_000).into(),
        (other, _) => Value::try_from(other).unwrap_or_default(),
    }
}

/// From two's complement. What a JSON number would round, such as a long id, becomes text.
fn number(bytes: &[u8], scale: usize) -> Option<Value> {
    let sign = -i128::from(*bytes.first()? >> 7);
    let unscaled = bytes.iter().try_fold(sign, |high, &byte| Some(high.checked_mul(256)? | i128::from(byte)))?;
    let digits = format!("{:0>width$}", unscaled.unsigned_abs(), width = scale.min(100) + 1);
    let (whole, fraction) = digits.split_at(digits.len().checked_sub(scale)?);
    let text = format!("{}{whole}.{fraction}", if unscaled < 0 { "-" } else { "" });
    let text = text.trim_end_matches('0').trim_end_matches('.');
    let is_exact = text.parse::<i64>().is_ok() || text.len() <= 16;
    Some(text.parse().ok().filter(|_| is_exact).unwrap_or_else(|| text.into()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn decimals_are_numbers_and_neither_a_wrong_default_nor_a_wrong_uuid_fails_a_record() {
        let schema = json!({"type": "record", "name": "Review", "fields": [
            {"name": "stars", "type": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 3, "scale": 1}]},
            {"name": "price", "type": {"type": "fixed", "name": "Money", "size": 2, "logicalType": "decimal", "precision": 4, "scale": 2}},
            {"name": "refund", "type": "Money"},
            {"name": "user", "type": {"type": "string", "logicalType": "uuid"}, "default": 5}]});
        let record =
            AvroSchema::for_reading(&schema.to_string(), &[]).unwrap().decode(b"\x02\x02\x2d\x03\xe8\xff\xfb\x02x");
        assert_eq!(record.unwrap(), json!({"stars": 4.5, "price": 10, "refund": -0.05, "user": "x"}));
        assert_eq!(number(&(10_i128.pow(22) + 10).to_be_bytes(), 0).unwrap(), "10000000000000000000010");
    }
}
