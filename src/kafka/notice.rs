//! What other threads tell the pump.

use anyhow::Result;
use rdkafka::error::RDKafkaErrorCode;

use crate::ledger::Ticket;
use crate::processed::Processed;

pub enum Notice {
    Readable,
    /// An error is the device's or the encoder's, never the record's.
    Processed(Ticket, Result<Box<Processed>>),
    /// Of the ticket's write with this number.
    Delivered((Ticket, usize), Option<RDKafkaErrorCode>),
}
