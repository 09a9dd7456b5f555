//! The one way from a review to its event, for Kafka, the API and files alike.

use std::sync::Arc;

use aspectd_core::review::{EventShape, Lease, Origin, Review, ReviewEvent};
use aspectd_core::taxonomy::Taxonomy;

use crate::engine::{EngineError, Router};

#[derive(Clone)]
pub struct Analyzer {
    pub router: Router,
    pub taxonomy: Arc<Taxonomy>,
    pub shape: EventShape,
}

impl Analyzer {
    /// `reply` runs on a worker, in no particular order.
    pub fn submit(
        &self,
        mut review: Review,
        origin: Origin,
        lease: Lease,
        reply: impl FnOnce(Result<ReviewEvent, EngineError>) + Send + 'static,
    ) {
        let (taxonomy, shape) = (self.taxonomy.clone(), self.shape);
        self.router.choose(origin.topic(), &mut review).submit(review, lease, move |outcome| {
            reply(
                outcome
                    .map(|(review, analysis)| taxonomy.categorise(ReviewEvent::new(&review, &analysis, origin, shape))),
            );
        });
    }
}
