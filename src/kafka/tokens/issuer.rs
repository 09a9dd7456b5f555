//! What gives tokens.

use std::collections::BTreeMap;

use anyhow::Result;
use aspectd_system::Secret;
use jiff::Timestamp;

pub type Properties = BTreeMap<String, Secret>;

pub struct Token {
    pub value: Secret,
    pub expires: Timestamp,
}

pub trait Issuer: Send + Sync {
    fn issue(&self, now: Timestamp) -> Result<Token>;
    /// What to check when the brokers refuse its tokens.
    fn advice(&self) -> &'static str;
}
