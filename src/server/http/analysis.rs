//! `POST /v1/analyze`.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aspectd_core::review::{Lease, Origin, Review};
use aspectd_formats::{Code, InputSettings, Mapping};
use aspectd_inference::Analyzer;
use aspectd_inference::engine::EngineError;
use axum::body::BodyDataStream;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use futures_util::StreamExt;
use prometheus::IntCounterVec;
use serde_json::value::RawValue;
use tokio::sync::{Semaphore, oneshot};

use super::access::Access;
use super::probes::Probes;
use super::refusal::Refusal;
use crate::settings::HttpSettings;

/// A client that sends slowly holds one of the few places.
pub const BODY_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Api {
    limits: HttpSettings,
    access: Arc<Access>,
    /// Set once the model is warm.
    analyzer: Arc<OnceLock<Analyzer>>,
    probes: Probes,
    requests: IntCounterVec,
    places: Arc<Semaphore>,
    /// A request has the standard shape, whatever shape the topics have.
    mapping: Mapping,
}

async fn analyze(State(api): State<Arc<Api>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let mut body = body.into_data_stream();
    let answer = api.analyze(&head.headers, &mut body).await;
    if answer.as_ref().is_err_and(|refusal| refusal.status != StatusCode::REQUEST_TIMEOUT) {
        // A client that is still sending would see a broken connection in place of the refusal.
        let rest = async { while let Some(Ok(_)) = body.next().await {} };
        let _ = tokio::time::timeout(BODY_TIMEOUT, rest).await;
    }
    let response = answer.into_response();
    api.requests.with_label_values(&[response.status().as_str()]).inc();
    response
}

impl Api {
    pub fn new(
        limits: &HttpSettings,
        input: &InputSettings,
        access: Arc<Access>,
        analyzer: Arc<OnceLock<Analyzer>>,
        probes: Probes,
        requests: IntCounterVec,
    ) -> Self {
        let mapping = Mapping(InputSettings {
            max_chars: input.max_chars,
            max_depth: input.max_depth,
            ..InputSettings::default()
        });
        let places = Arc::new(Semaphore::new(limits.max_concurrent_requests.into()));
        Self { limits: limits.clone(), access, analyzer, probes, requests, places, mapping }
    }

    pub fn routes(self) -> Router {
        Router::new().route("/v1/analyze", post(analyze)).with_state(Arc::new(self))
    }

    async fn analyze(&self, headers: &HeaderMap, body: &mut BodyDataStream) -> Result<Response, Refusal> {
        let unavailable = |cause| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", cause);
        self.access.check(headers)?;
        if self.probes.shutdown.is_requested() {
            return Err(unavailable("the daemon is stopping".to_owned()));
        }
        let analyzer = self.analyzer.get().ok_or_else(|| unavailable("the model is not warm yet".to_owned()))?;
        let place = Arc::new(self.places.clone().try_acquire_owned().map_err(|_| {
            let limit = self.limits.max_concurrent_requests;
            Refusal::new(
                StatusCode::TOO_MANY_REQUESTS,
                "too_many_requests",
                format!("http.max_concurrent_requests is {limit}"),
            )
        })?);
        let body = tokio::time::timeout(BODY_TIMEOUT, self.read(body)).await;
        let body =
            body.map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body came too slowly"))??;
        let (reviews, is_array) = self.parse(&body)?;

        let mut pending = Vec::new();
        for (origin, review) in reviews {
            // The place stays taken while the engine works, even if the client has gone.
            let ((sender, outcome), place) = (oneshot::channel(), place.clone());
            analyzer.submit(review, origin, Lease::default(), move |outcome| {
                drop(place);
                drop(sender.send(outcome));
            });
            pending.push(outcome);
        }
        let mut events = Vec::new();
        for (index, outcome) in pending.into_iter().enumerate() {
            match outcome.await.map_err(|_| unavailable("the daemon is stopping".to_owned()))? {
                Ok(event) => events.push(event),
                Err(EngineError::Review(cause)) => return Err(Refusal::of_review(index, Code::AnalysisFailed, cause)),
                Err(device) => {
                    tracing::error!("{device}");
                    self.probes.health.set_broken();
                    return Err(unavailable(device.to_string()));
                }
            }
        }
        Ok(if is_array { Json(events).into_response() } else { Json(events.pop()).into_response() })
    }

    async fn read(&self, body: &mut BodyDataStream) -> Result<Vec<u8>, Refusal> {
        let (limit, mut bytes) = (self.limits.max_body_bytes.get(), Vec::new());
        while let Some(chunk) = body.next().await {
            let chunk =
                chunk.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "invalid_json", "the body was cut short"))?;
            if bytes.len() + chunk.len() > limit {
                let message = format!("the body is larger than http.max_body_bytes, which is {limit}");
                return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", message));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    /// The reviews, and whether they came as an array.
    fn parse(&self, body: &[u8]) -> Result<(Vec<(Origin, Review)>, bool), Refusal> {
        let body = aspectd_formats::utf8(body)
            .map_err(|bad| Refusal::new(StatusCode::BAD_REQUEST, "invalid_json", bad.message))?;
        let body = body.as_bytes();
        let is_array = body.trim_ascii_start().starts_with(b"[");
        let records: Result<Vec<&RawValue>, _> =
            if is_array { serde_json::from_slice(body) } else { serde_json::from_slice(body).map(|one| vec![one]) };
        let records = records.map_err(|error| {
            Refusal::new(
                StatusCode::BAD_REQUEST,
                "invalid_json",
                format!("send a review or an array of them as JSON: {error}"),
            )
        })?;
        let limit = self.limits.max_reviews.get();
        if records.len() > limit {
            let message = format!("there are {} reviews, and http.max_reviews is {limit}", records.len());
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "too_many_reviews", message));
        }
        let read = |(index, record): (usize, &RawValue)| match self.mapping.json(record.get().as_bytes()) {
            Ok(review) => Ok((Origin::numbered(index as u64 + 1, record.get().as_bytes()), review)),
            Err(bad) if bad.code == Code::MissingText => {
                Err(Refusal::of_review(index, bad.code, r#"a review is an object such as {"text": "…"}"#.to_owned()))
            }
            Err(bad) => Err(Refusal::of_review(index, bad.code, bad.message)),
        };
        Ok((records.into_iter().enumerate().map(read).collect::<Result<_, _>>()?, is_array))
    }
}
