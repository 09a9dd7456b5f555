//! The API as OpenAPI. The shapes of its answers come from their types.

use aspectd_store::ask::{Answers, Insights, Listing, Question};
use aspectd_store::keep::Request;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::answers::Receipt;
use super::refusal::ErrorBody;
use crate::collect::Status;

const OF_ACCESS: [(&str, &str); 2] = [
    ("401", "The token is missing or wrong."),
    ("403", "There is no token, and the Host header names neither localhost nor an address."),
];
const OF_ANALYZE: [(&str, &str); 6] = [
    ("400", "The body is not JSON."),
    ("408", "The body took more than 15 seconds."),
    ("413", "Past http.max_body_bytes, http.max_reviews or input.max_chars."),
    ("422", "A review has no text, nests too deeply, or cannot be analysed."),
    ("429", "Past http.max_concurrent_requests. See Retry-After."),
    ("503", "The model is not warm, or the device has failed."),
];
const OF_THE_STORE: [(&str, &str); 3] = [
    ("400", "A parameter or the body is wrong."),
    ("429", "Too many questions are waiting. See Retry-After."),
    ("503", "The store cannot be reached."),
];
const OF_CORRECTIONS: [(&str, &str); 2] = [
    ("404", "The review has been edited or deleted, or has no such mention."),
    ("415", "There is no token, and the Content-Type is not application/json."),
];

pub fn openapi() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut generator = settings.for_serialize().into_generator();
    let [error, answers, listing, insights, status, request, receipt] = [
        generator.subschema_for::<ErrorBody>(),
        generator.subschema_for::<Answers>(),
        generator.subschema_for::<Listing>(),
        generator.subschema_for::<Insights>(),
        generator.subschema_for::<Status>(),
        generator.subschema_for::<Request>(),
        generator.subschema_for::<Receipt>(),
    ]
    .map(Value::from);
    let mut schemas = generator.take_definitions(true);
    schemas.insert("Event".to_owned(), json!({"$ref": "review-1.schema.json"}));
    // No type stands behind a request, which is read as leniently as any record.
    let review = json!({"type": "object", "required": ["text"], "properties": {
        "text": {"type": "string"},
        "id": {"type": ["string", "number"]},
        "lang": {"type": "string", "description": "Detected if absent."},
        "timestamp": {"type": ["string", "number"], "description": "RFC 3339, or time since the epoch."},
        "meta": {"type": "object"},
    }});
    schemas.insert("Review".to_owned(), review);

    let responses = |success: &str, schema: &Value, refusals: &[(&str, &str)]| {
        let refusals = refusals.iter().chain(&OF_ACCESS).map(|&(status, cause)| (status, cause, &error));
        let response = |(status, description, schema): (&str, &str, &Value)| {
            (
                status.to_owned(),
                json!({"description": description, "content": {"application/json": {"schema": schema}}}),
            )
        };
        let mut all: Map<_, _> = refusals.chain([("200", success, schema)]).map(response).collect();
        all.sort_keys();
        all
    };
    let get = |id: &str, summary: &str, parameters: &[(&str, &str)], schema: &Value| {
        let parameter = |(name, description): &(&str, &str)| json!({"name": name, "in": "query", "description": description, "schema": {"type": "string"}});
        let parameters: Vec<_> = parameters.iter().map(parameter).collect();
        json!({"get": {"operationId": id, "summary": summary, "parameters": parameters, "responses": responses(summary, schema, &OF_THE_STORE)}})
    };
    let narrowing = [
        &Question::OF_ANSWERS[..],
        &[("meta.FIELD", "With any field of meta for FIELD, only reviews with this value.")],
    ]
    .concat();
    let mut csv = get("reportCsv", "The complaints and the praise as a spreadsheet", &narrowing, &Value::Null);
    csv["get"]["responses"]["200"]["content"] = json!({"text/csv": {"schema": {"type": "string"}}});
    let example = json!({"id": "r-1042", "text": "Le service était lent."});
    let events = "The review's event, or an array of events in the order of the reviews.";
    json!({
        "openapi": "3.1.0",
        "info": {"title": "aspectd", "version": "1", "description": "Served where http.api is true, and by --serve. Only `run` and `demo` serve /v1/analyze."},
        "security": [{}, {"token": []}],
        "paths": {
            "/v1/analyze": {"post": {
                "operationId": "analyze",
                "summary": "Analyse one review, or an array of them",
                "description": "Nothing is written to Kafka. If one review is refused, so is the request.",
                "requestBody": {"required": true, "content": {"application/json": {"schema": one_or_many("Review"), "example": example}}},
                "responses": responses(events, &one_or_many("Event"), &OF_ANALYZE),
            }},
            "/v1/report": get("report", "What reviews complain of and praise, where, and what is changing", &narrowing, &answers),
            "/v1/report.csv": csv,
            "/v1/reviews": get("reviews", "The reviews behind a number", &[&narrowing[..], &Question::OF_A_LIST].concat(), &listing),
            "/v1/insights": get("insights", "The top categories and terms, and the newest reviews", &[], &insights),
            "/v1/status": get("status", "Whether the store is up to date", &[], &status),
            "/v1/corrections": {"post": {
                "operationId": "correct",
                "summary": "Correct one opinion of a review",
                "description": "It replaces any earlier correction of that opinion. A public page with no token refuses it with 403.",
                "requestBody": {"required": true, "content": {"application/json": {"schema": request}}},
                "responses": responses("It is in the answers.", &receipt, &[&OF_THE_STORE[..], &OF_CORRECTIONS].concat()),
            }},
        },
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": "Needed if http.token or http.token_file is set."}},
            "schemas": schemas,
        },
    })
}

fn one_or_many(name: &str) -> Value {
    let one = json!({"$ref": format!("#/components/schemas/{name}")});
    json!({"oneOf": [one, {"type": "array", "items": one}]})
}
