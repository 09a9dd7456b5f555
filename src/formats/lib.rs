//! Records in and events out: JSON, Avro, plain text and tables.

mod avro;
mod bad_record;
pub mod encoding;
pub mod files;
mod mapping;
mod schema_registry;
pub mod schemas;
mod settings;
mod timestamp;
pub mod wire;

pub use bad_record::{BadRecord, Code};
pub use mapping::{Mapping, meta_value};
pub use schema_registry::{RegistryError, SchemaRegistry};
pub use settings::{EventKind, InputFormat, InputSettings, OutputFormat, OutputSettings, SchemaRegistrySettings};
pub use timestamp::{from_epoch_millis, parse as parse_timestamp};
