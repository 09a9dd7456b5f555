//! The routes that ask the store, and the one that corrects it.

use std::sync::Arc;

use anyhow::Result;
use aspectd_core::taxonomy::Taxonomy;
use aspectd_formats::tables::TableFormat;
use aspectd_store::ask::{Answers, Question};
use aspectd_store::keep::{Corrected, NoSuchMention};
use aspectd_store::{Store, view};
use aspectd_system::UsageError;
use axum::extract::{RawQuery, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use tokio::sync::Semaphore;

use super::access::Access;
use super::analysis::BODY_TIMEOUT;
use super::refusal::Refusal;
use crate::collect::{CorrectionsTopic, Progress, Status};

const LARGEST_CORRECTION: usize = 4096;
const MOST_WAITING: usize = 32;
const REMEMBERED_ANSWERS: usize = 8;

#[derive(Clone)]
pub struct Answering {
    pub store: Store,
    pub progress: Arc<Progress>,
    pub corrections: Option<CorrectionsTopic>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Corrected")]
pub struct Receipt {
    /// Whether retraining will learn from its sentence. It cannot where the event had no quotes.
    for_retraining: bool,
}

struct Asked {
    answering: Answering,
    access: Arc<Access>,
    analyzes: bool,
    waiting: Arc<Semaphore>,
    /// Questions take turns, so that a connection is always left for the collector and for the status.
    turn: Mutex<Vec<(i64, Question, Arc<Answers>)>>,
    /// The choices of the page's form, which may be a little old.
    unfiltered: Mutex<Option<(Question, Arc<Answers>)>>,
}

type Work = fn(&Asked, &str) -> Result<Response>;

pub fn routes(answering: Answering, access: Arc<Access>, analyzes: bool) -> Router {
    let ask = |work: Work| {
        get(move |State(asked): State<Arc<Asked>>, headers: HeaderMap, RawQuery(query): RawQuery| async move {
            asked.access.check(&headers)?;
            asked.run(move |asked| work(asked, &query.unwrap_or_default())).await
        })
    };
    let waiting = Arc::new(Semaphore::new(MOST_WAITING));
    Router::new()
        .route("/v1/report", ask(|asked, query| Ok(Json(&*asked.answers(Question::parse(query)?)?).into_response())))
        .route("/v1/report.csv", ask(Asked::csv))
        .route("/v1/reviews", ask(Asked::reviews))
        .route("/v1/insights", ask(|asked, _| Ok(Json(asked.in_turn(Store::insights)?).into_response())))
        .route("/v1/status", ask(Asked::status))
        .route("/view", ask(Asked::view))
        .route("/v1/corrections", post(correct))
        .with_state(Arc::new(Asked {
            answering,
            access,
            analyzes,
            waiting,
            turn: Mutex::default(),
            unfiltered: Mutex::default(),
        }))
}

async fn correct(State(asked): State<Arc<Asked>>, request: Request) -> Result<Response, Refusal> {
    asked.access.check_a_change(request.headers())?;
    let invalid = |cause: String| Refusal::new(StatusCode::BAD_REQUEST, "invalid_json", cause);
    let body = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(request.into_body(), LARGEST_CORRECTION)).await;
    let body = body
        .ok()
        .and_then(Result::ok)
        .ok_or_else(|| invalid("the body is too large, or came too slowly".to_owned()))?;
    let request = serde_json::from_slice(&body).map_err(|error| invalid(format!("this is no correction: {error}")))?;
    let work = move |Asked { answering: Answering { store, corrections, .. }, .. }: &Asked| {
        let corrected = store.correct(request)?;
        if let Some(Err(error)) = corrections.as_ref().map(|topic| topic.send(&corrected)) {
            return Err(error.context("the answers are corrected, but retraining has not been told; send it again"));
        }
        Ok(Json(Receipt { for_retraining: matches!(corrected, Corrected::Labelled(_)) }).into_response())
    };
    asked.run(work).await
}

impl Asked {
    /// On a thread that may wait for the database.
    async fn run(
        self: Arc<Self>,
        work: impl FnOnce(&Self) -> Result<Response> + Send + 'static,
    ) -> Result<Response, Refusal> {
        let busy =
            |_| Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too_many_requests", "too many questions are waiting");
        let place = self.waiting.clone().try_acquire_owned().map_err(busy)?;
        let outcome = tokio::task::spawn_blocking(move || (work(&self), place).0).await;
        outcome.map_err(Into::into).flatten().map_err(|error| match error.root_cause() {
            cause if cause.is::<UsageError>() => {
                Refusal::new(StatusCode::BAD_REQUEST, "invalid_question", cause.to_string())
            }
            cause if cause.is::<NoSuchMention>() => {
                Refusal::new(StatusCode::NOT_FOUND, "no_such_mention", cause.to_string())
            }
            _ => Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", format!("{error:#}")),
        })
    }

    fn in_turn<T>(&self, ask: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        let _turn = self.turn.lock();
        ask(&self.answering.store)
    }

    fn answers(&self, question: Question) -> Result<Arc<Answers>> {
        let (mut remembered, question) = (self.turn.lock(), question.of_answers());
        let revision = self.answering.store.revision()?;
        remembered.retain(|(then, ..)| *then == revision);
        if let Some((.., answers)) = remembered.iter().find(|(_, asked, _)| *asked == question) {
            return Ok(answers.clone());
        }
        let answers = Arc::new(self.answering.store.answers(&question)?);
        remembered.truncate(REMEMBERED_ANSWERS - 1);
        remembered.insert(0, (revision, question, answers.clone()));
        Ok(answers)
    }

    fn status(&self, _: &str) -> Result<Response> {
        let (revision, analyzes) = (self.answering.store.revision()?, self.analyzes);
        Ok(Json(Status { revision, analyzes, ..self.answering.progress.status() }).into_response())
    }

    fn reviews(&self, query: &str) -> Result<Response> {
        let question = Question::parse(query)?;
        Ok(Json(self.in_turn(|store| store.list(&question))?).into_response())
    }

    fn csv(&self, query: &str) -> Result<Response> {
        let csv = view::sheet(&*self.answers(Question::parse(query)?)?, TableFormat::Csv)?.into_bytes()?;
        let file = (header::CONTENT_DISPOSITION, "attachment; filename=\"complaints.csv\"");
        Ok(([(header::CONTENT_TYPE, "text/csv; charset=utf-8"), file], csv).into_response())
    }

    /// It is sent as text, since only the page's own script may put it into a document.
    fn view(&self, query: &str) -> Result<Response> {
        let question = Question::parse(query)?;
        if question.is_list {
            let taxonomy = self.answering.store.taxonomy()?;
            let categories = Taxonomy::names(&taxonomy).map_err(anyhow::Error::msg)?;
            let categories = self.access.allows_changes().then_some(&categories[..]);
            return Ok(view::page_of_reviews(&self.in_turn(|store| store.list(&question))?, &question, categories)
                .into_response());
        }
        let (answers, plain) =
            (self.answers(question.clone())?, Question { by: question.by.clone(), ..Question::default() });
        let known = self.unfiltered.lock().clone().filter(|(asked, _)| *asked == plain && question != plain);
        let all = known.map_or_else(|| self.answers(plain.clone()), |(_, all)| Ok(all))?;
        *self.unfiltered.lock() = Some((plain, all.clone()));
        Ok(view::page_of_answers(&answers, &question, &all).into_response())
    }
}
