//! The bytes of Kafka records: reviews read from them, and events written to them.

mod decoder;
mod encoder;

pub use decoder::{Decoder, Field};
pub use encoder::Encoder;
