//! Records in and events out: JSON, Avro, Protobuf, plain text and tables.

mod avro;
mod bad_record;
mod dates;
pub mod encoding;
mod envelope;
mod exports;
pub mod files;
mod json;
mod mapping;
mod protobuf;
mod schema_registry;
pub mod schemas;
mod settings;
pub mod tables;
mod timestamp;
pub mod wire;

pub use bad_record::{BadRecord, Code, utf8};
pub use json::{depth, meta_value};
pub use mapping::{Change, Mapping};
pub use protobuf::EVENTS as PROTOBUF_EVENTS;
pub use schema_registry::{RegistryError, SchemaRegistry};
pub use settings::{
    DateOrder, Envelope, EventKind, InputFormat, InputSettings, OutputFormat, OutputSettings, SchemaRegistrySettings,
};
pub use timestamp::{from_epoch_millis, parse as parse_timestamp};
