//! The API's errors.

use aspectd_formats::Code;
use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Error")]
pub struct ErrorBody {
    error: Refusal,
}

#[derive(Serialize, JsonSchema)]
pub struct Refusal {
    #[serde(skip)]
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

    pub fn of_review(index: usize, code: Code, message: String) -> Self {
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
        (self.status, advice, Json(ErrorBody { error: self })).into_response()
    }
}
