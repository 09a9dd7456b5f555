//! Tells the failures that new clients may mend from those that they cannot.

use aspectd_system::UsageError;

/// An error that trying again cannot mend.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Permanent(pub String);

/// Waiting mends this, however long the other member stays.
#[derive(Debug, thiserror::Error)]
#[error("the broker holds this kafka.instance_id for another replica, or for one that has just died")]
pub struct PlaceTaken;

/// Another replica may have done it, which the next fencing would show.
#[derive(Debug, thiserror::Error)]
#[error("the broker has fenced this member, perhaps for a request of its own that came late")]
pub struct Fenced;

/// Nothing has failed for certain, and new clients settle the doubt.
#[derive(Debug, thiserror::Error)]
#[error("the group's coordinator may have assigned partitions that nobody reads")]
pub struct InDoubt;

pub fn is_permanent(error: &anyhow::Error) -> bool {
    error.is::<Permanent>() || error.is::<UsageError>()
}
