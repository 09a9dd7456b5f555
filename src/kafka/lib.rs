//! Kafka in and out. docs/delivery.md states the guarantees, and docs/architecture.md the design.

mod breaker;
mod connection;
mod failure;
mod handler;
mod lag;
mod ledger;
mod meters;
mod notice;
mod outlet;
mod patience;
mod preflight;
mod processed;
mod processor;
mod pump;
mod record;
mod replay;
mod scan;
mod settings;
mod shares;
mod sink;
mod source;
mod stream;
mod survey;
mod values;
mod writer;

pub use connection::Connection;
pub use handler::{Failure, Handled, Handler, Reply};
pub use meters::{Meters, Watchers};
pub use preflight::{Probe, check_compaction};
pub use processed::header;
pub use record::Record;
pub use replay::Replay;
pub use scan::scan;
pub use settings::{KafkaSettings, StreamSettings};
pub use stream::run;
