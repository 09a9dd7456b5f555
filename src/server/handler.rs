//! Joins the stream to the analyzer, and tells the metrics and the page what was delivered.

use std::sync::Arc;

use aspectd_core::review::{Lease, Origin, Review};
use aspectd_inference::engine::EngineError;
use aspectd_inference::{Analysed, Analyzer};
use aspectd_kafka::{Failure, Handled, Handler, Reply};
use aspectd_store::insights::{Digest, Insights, Quote};

use crate::metrics::ContentMetrics;

pub struct StreamHandler {
    pub analyzer: Analyzer,
    pub content: Arc<ContentMetrics>,
    /// No review's text is kept unless the page is served.
    pub insights: Option<Arc<Insights>>,
}

impl Handler for StreamHandler {
    fn handle(&self, review: Review, origin: Origin, lease: Lease, reply: Reply) {
        let (content, insights) = (self.content.clone(), self.insights.clone());
        self.analyzer.submit(review, origin, lease, move |outcome| {
            reply(match outcome {
                Ok(analysed) => Ok(handled(analysed, content, insights)),
                Err(EngineError::Review(cause)) => Err(Failure::Review(cause)),
                Err(device) => Err(Failure::Handler(device.into())),
            });
        });
    }

    fn deleted(&self, key: Option<&[u8]>) {
        self.insights.iter().for_each(|insights| insights.forget(key));
    }
}

fn handled(analysed: Analysed, content: Arc<ContentMetrics>, insights: Option<Arc<Insights>>) -> Handled {
    let Analysed { event, text, found } = analysed;
    let quotes = if insights.is_some() { Quote::all(&text, &found) } else { Vec::new() };
    let digest = Digest::new(&event, quotes, content.meta_fields());
    let on_delivery = move |key: Option<&[u8]>| {
        content.count(&digest);
        if let Some(insights) = insights {
            insights.add(digest, key);
        }
    };
    Handled { event, on_delivery: Box::new(on_delivery) }
}
