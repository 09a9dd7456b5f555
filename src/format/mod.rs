//! Records in and events out: JSON, Avro, plain text and tables.

mod avro;
pub mod encoding;
pub mod files;
mod mapping;
mod schema_registry;
mod timestamp;
pub mod wire;

pub use mapping::{Mapping, language_tag, meta_value};
pub use schema_registry::{RegistryError, SchemaRegistry};
pub use timestamp::{from_epoch_millis, parse as parse_timestamp};

/// Why a record cannot become an event. The message never quotes the record's values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct BadRecord {
    pub code: Code,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    InvalidUtf8,
    InvalidJson,
    InvalidAvro,
    InvalidFraming,
    UnknownSchema,
    MissingText,
    InvalidText,
    TextTooLong,
    TooDeep,
    AnalysisFailed,
    EventTooLarge,
    EventRejected,
}

impl Code {
    pub const ALL: [Self; 12] = [
        Self::InvalidUtf8,
        Self::InvalidJson,
        Self::InvalidAvro,
        Self::InvalidFraming,
        Self::UnknownSchema,
        Self::MissingText,
        Self::InvalidText,
        Self::TextTooLong,
        Self::TooDeep,
        Self::AnalysisFailed,
        Self::EventTooLarge,
        Self::EventRejected,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::InvalidUtf8 => "invalid_utf8",
            Self::InvalidJson => "invalid_json",
            Self::InvalidAvro => "invalid_avro",
            Self::InvalidFraming => "invalid_framing",
            Self::UnknownSchema => "unknown_schema",
            Self::MissingText => "missing_text",
            Self::InvalidText => "invalid_text",
            Self::TextTooLong => "text_too_long",
            Self::TooDeep => "too_deep",
            Self::AnalysisFailed => "analysis_failed",
            Self::EventTooLarge => "event_too_large",
            Self::EventRejected => "event_rejected",
        }
    }

    pub fn because(self, message: impl Into<String>) -> BadRecord {
        BadRecord { code: self, message: message.into() }
    }
}

fn utf8(bytes: &[u8]) -> Result<&str, BadRecord> {
    let text = str::from_utf8(bytes)
        .map_err(|error| Code::InvalidUtf8.because(format!("not valid UTF-8 at byte {}", error.valid_up_to())))?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}
