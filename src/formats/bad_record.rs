//! What can be wrong with a record.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use strum::{IntoStaticStr, VariantNames};

/// Why a record cannot become an event. The message never quotes the record's values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct BadRecord {
    pub code: Code,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    InvalidUtf8,
    InvalidJson,
    InvalidAvro,
    InvalidProtobuf,
    InvalidEnvelope,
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
    pub const NAMES: &[&str] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the record never became a review.
    pub fn is_of_reading(self) -> bool {
        !matches!(self, Self::AnalysisFailed | Self::EventTooLarge | Self::EventRejected)
    }

    pub fn because(self, message: impl Into<String>) -> BadRecord {
        BadRecord { code: self, message: message.into() }
    }
}

/// Without a byte order mark.
pub fn utf8(bytes: &[u8]) -> Result<Cow<'_, str>, BadRecord> {
    match UTF_8.decode_with_bom_removal(bytes) {
        (text, false) => Ok(text),
        _ => Err(Code::InvalidUtf8.because(format!("not valid UTF-8 at byte {}", Encoding::utf8_valid_up_to(bytes)))),
    }
}
