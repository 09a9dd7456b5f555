//! Tells the failures that new clients may mend from those that they cannot.

use aspectd_system::UsageError;

/// An error that trying again cannot mend.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Permanent(pub String);

pub fn is_permanent(error: &anyhow::Error) -> bool {
    error.is::<Permanent>() || error.is::<UsageError>()
}
