//! A Kafka record, owned, as it was read.

use std::ffi::CStr;
use std::ptr;

use aspectd_core::review::Source;
use aspectd_formats::wire::{Decoder, Field};
use aspectd_formats::{BadRecord, Change, RegistryError};
use rdkafka::Message;
use rdkafka::bindings::{rd_kafka_header_get_all, rd_kafka_message_headers};
use rdkafka::message::{BorrowedMessage, OwnedHeaders};
use rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR as NO_ERROR;

pub type Header = (String, Option<Vec<u8>>);

#[derive(Clone, Debug)]
pub struct Record {
    pub source: Source,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<Header>,
    pub epoch_millis: Option<i64>,
}

impl Record {
    pub fn new(message: &BorrowedMessage) -> Self {
        Self {
            source: Source {
                topic: message.topic().to_owned(),
                partition: message.partition(),
                offset: message.offset(),
            },
            key: message.key().map(<[u8]>::to_vec),
            value: message.payload().map(<[u8]>::to_vec),
            headers: headers(message),
            epoch_millis: message.timestamp().to_millis(),
        }
    }

    pub fn size(&self) -> usize {
        size(self.key.as_deref(), self.value.as_deref(), &self.headers)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.headers.iter().rfind(|(found, _)| found == name)?.1.as_deref()?).ok()
    }

    pub fn key_field(&self) -> Option<Field<'_>> {
        Some(Field { topic: &self.source.topic, bytes: self.key.as_deref()?, is_key: true, headers: &self.headers })
    }

    pub fn value_field(&self) -> Option<Field<'_>> {
        Some(Field { topic: &self.source.topic, bytes: self.value.as_deref()?, is_key: false, headers: &self.headers })
    }

    /// What the record says. One with no value deletes.
    pub fn change(&self, decoder: &mut Decoder) -> Result<Result<Change, BadRecord>, RegistryError> {
        self.value_field().map_or(Ok(Ok(Change::Deletion(None))), |value| decoder.decode(value))
    }
}

/// No less than the size of a batch that holds only this record.
pub fn size(key: Option<&[u8]>, value: Option<&[u8]>, headers: &[Header]) -> usize {
    const FRAMING: usize = 100;
    let headers = headers.iter().map(|(name, value)| 10 + name.len() + value.as_ref().map_or(0, Vec::len));
    FRAMING + key.map_or(0, <[u8]>::len) + value.map_or(0, <[u8]>::len) + headers.sum::<usize>()
}

pub fn to_kafka_headers(headers: &[Header]) -> OwnedHeaders {
    headers.iter().fold(OwnedHeaders::new(), |all, (key, value)| {
        all.insert(rdkafka::message::Header { key, value: value.as_ref() })
    })
}

/// rdkafka's own accessor panics on a name that is not UTF-8, which any producer can send.
fn headers(message: &BorrowedMessage) -> Vec<Header> {
    let mut found = Vec::new();
    let (mut list, mut name, mut value, mut length) = (ptr::null_mut(), ptr::null(), ptr::null(), 0);
    // SAFETY: the list, its NUL-ended names and its values belong to the message, which outlives
    // this function, and each pointer is read only after the call that sets it has succeeded.
    unsafe {
        if rd_kafka_message_headers(message.ptr(), &mut list) != NO_ERROR {
            return found;
        }
        while rd_kafka_header_get_all(list, found.len(), &mut name, &mut value, &mut length) == NO_ERROR {
            let value = (!value.is_null()).then(|| std::slice::from_raw_parts(value.cast::<u8>(), length).to_vec());
            found.push((CStr::from_ptr(name).to_string_lossy().into_owned(), value));
        }
    }
    found
}
