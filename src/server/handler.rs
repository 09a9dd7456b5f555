//! Joins the stream to the analyzer, and tells the metrics what was delivered.

use std::sync::Arc;

use aspectd_core::review::{Lease, Origin, Review};
use aspectd_inference::Analyzer;
use aspectd_inference::engine::EngineError;
use aspectd_kafka::{Failure, Handled, Handler, Reply};

use crate::collect::Quotes;
use crate::metrics::ContentMetrics;

pub struct StreamHandler {
    pub analyzer: Analyzer,
    pub content: Arc<ContentMetrics>,
    /// Where the page wants sentences that the topic must not have. The analyzer then quotes, and this takes them out.
    pub quotes: Option<Arc<Quotes>>,
}

impl Handler for StreamHandler {
    fn handle(&self, review: Review, origin: Origin, lease: Lease, reply: Reply) {
        let (content, quotes) = (self.content.clone(), self.quotes.clone());
        self.analyzer.submit(review, origin, lease, move |outcome| {
            reply(match outcome {
                Ok(mut event) => {
                    if let Some(quotes) = quotes {
                        quotes.keep(&event);
                        event.aspects.iter_mut().chain(&mut event.implicit).for_each(|it| it.sentence.text = None);
                        event.text_hash = None;
                    }
                    let digest = content.digest(&event);
                    Ok(Handled { event, on_delivery: Box::new(move || content.count(&digest)) })
                }
                Err(EngineError::Review(cause)) => Err(Failure::Review(cause)),
                Err(device) => Err(Failure::Handler(device.into())),
            });
        });
    }
}
