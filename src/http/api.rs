//! `POST /v1/analyze` and `GET /v1/insights`. `schemas/openapi.json` describes them.

use std::sync::Arc;
use std::time::Duration;

use axum::body::BodyDataStream;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::StreamExt;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, oneshot};

use super::access::Access;
use super::page;
use crate::config::InputSettings;
use crate::daemon::Daemon;
use crate::engine::EngineError;
use crate::format::{Code, Mapping};
use crate::review::{Origin, Review, ReviewEvent};

/// A client that sends slowly holds one of the few places.
const BODY_TIMEOUT: Duration = Duration::from_secs(15);

struct Api {
    daemon: Arc<Daemon>,
    access: Access,
    places: Arc<Semaphore>,
    /// A request has the standard shape, whatever shape the topics have.
    mapping: Mapping,
}

pub struct Refusal {
    pub status: StatusCode,
    code: &'static str,
    message: String,
    /// Of the review at fault, from 0.
    index: Option<usize>,
}

impl Refusal {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into(), index: None }
    }

    fn of_review(index: usize, code: Code, message: String) -> Self {
        let status =
            if code == Code::TextTooLong { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::UNPROCESSABLE_ENTITY };
        Self { status, code: code.name(), message, index: Some(index) }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some([(header::RETRY_AFTER, "1")]),
            _ => None,
        };
        let error = json!({"error": {"code": self.code, "message": self.message, "index": self.index}});
        (self.status, advice, Json(error)).into_response()
    }
}

pub fn routes(daemon: Arc<Daemon>, access: Access) -> Router {
    let InputSettings { max_chars, max_depth, .. } = daemon.settings.input;
    let mapping = Mapping(InputSettings { max_chars, max_depth, ..InputSettings::default() });
    let places = Arc::new(Semaphore::new(daemon.settings.http.max_concurrent_requests.into()));
    let json = |text: &'static str| get(([(header::CONTENT_TYPE, "application/json")], text));
    Router::new()
        .route("/", get(|State(api): State<Arc<Api>>, headers: HeaderMap| async move { page::answer(api.access.check(&headers)) }))
        .route("/v1/analyze", post(analyze))
        .route("/v1/insights", get(insights))
        .route("/openapi.json", json(include_str!("../../schemas/openapi.json")))
        .route("/review-1.schema.json", json(include_str!("../../schemas/review-1.schema.json")))
        .layer(axum::middleware::map_response(private))
        .with_state(Arc::new(Api { daemon, access, places, mapping }))
}

async fn private(mut response: Response) -> Response {
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

async fn insights(State(api): State<Arc<Api>>, headers: HeaderMap) -> Result<Json<Value>, Refusal> {
    api.access.check(&headers).map(|()| Json(api.daemon.insights.summary()))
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
    api.daemon.metrics.api_requests.with_label_values(&[response.status().as_str()]).inc();
    response
}

impl Api {
    async fn analyze(&self, headers: &HeaderMap, body: &mut BodyDataStream) -> Result<Response, Refusal> {
        let (daemon, unavailable) =
            (&self.daemon, |cause| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", cause));
        self.access.check(headers)?;
        if daemon.is_stopping() {
            return Err(unavailable("the daemon is stopping".to_owned()));
        }
        let router = daemon.api_router.get().ok_or_else(|| unavailable("the model is not warm yet".to_owned()))?;
        let place = Arc::new(self.places.clone().try_acquire_owned().map_err(|_| {
            let limit = daemon.settings.http.max_concurrent_requests;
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
        for (origin, mut review) in reviews {
            // The place stays taken while the engine works, even if the client has gone.
            let ((sender, outcome), place) = (oneshot::channel(), place.clone());
            router.choose(None, &mut review).submit(review, move |outcome| {
                drop(place);
                drop(sender.send(outcome));
            });
            pending.push((origin, outcome));
        }
        let mut events = Vec::new();
        for (index, (origin, outcome)) in pending.into_iter().enumerate() {
            let (review, analysis) = match outcome
                .await
                .map_err(|_| unavailable("the daemon is stopping".to_owned()))?
            {
                Ok(analysed) => analysed,
                Err(EngineError::Review(cause)) => return Err(Refusal::of_review(index, Code::AnalysisFailed, cause)),
                Err(device) => return Err(unavailable(device.to_string())),
            };
            events.push(daemon.taxonomy.categorise(ReviewEvent::new(
                review,
                analysis,
                origin,
                daemon.settings.output.offset_unit,
            )));
        }
        Ok(if is_array { Json(events).into_response() } else { Json(events.pop()).into_response() })
    }

    async fn read(&self, body: &mut BodyDataStream) -> Result<Vec<u8>, Refusal> {
        let (limit, mut bytes) = (self.daemon.settings.http.max_body_bytes.get(), Vec::new());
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
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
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
        let limit = self.daemon.settings.http.max_reviews.get();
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
