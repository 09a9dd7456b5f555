//! Lets whoever asked for work take the request back, without knowing where it waits.

use std::sync::{Arc, Weak};

/// Dropping this ends its leases.
#[derive(Default)]
pub struct Holder(Arc<()>);

/// The default one never ends.
#[derive(Clone, Default)]
pub struct Lease(Option<Weak<()>>);

impl Holder {
    pub fn lease(&self) -> Lease {
        Lease(Some(Arc::downgrade(&self.0)))
    }
}

impl Lease {
    pub fn is_held(&self) -> bool {
        self.0.as_ref().is_none_or(|holder| holder.strong_count() > 0)
    }
}
