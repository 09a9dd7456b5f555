//! Sends the page's corrections to `retrain.corrections_topic`, for a retraining that cannot reach the store.

use std::sync::Arc;

use anyhow::Result;
use aspectd_kafka::{Connection, send};
use aspectd_store::keep::Corrected;

#[derive(Clone)]
pub struct CorrectionsTopic {
    pub connection: Arc<Connection>,
    pub name: String,
}

impl CorrectionsTopic {
    pub fn send(&self, corrected: &Corrected) -> Result<()> {
        match corrected {
            Corrected::Labelled(label) => send(&self.connection, &self.name, &[(&label.id, Some(&label.line))]),
            Corrected::Withdrawn(id) => self.withdraw(std::slice::from_ref(id)),
            Corrected::Unquoted => Ok(()),
        }
    }

    pub fn withdraw(&self, ids: &[String]) -> Result<()> {
        send(&self.connection, &self.name, &Vec::from_iter(ids.iter().map(|id| (&**id, None))))
    }
}
