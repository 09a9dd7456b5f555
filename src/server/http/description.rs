//! The API as OpenAPI. The shapes of its answers come from their types.

use aspectd_store::insights::Summary;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::refusal::ErrorBody;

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

pub fn openapi() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut generator = settings.for_serialize().into_generator();
    let (error, insights) =
        (json!(generator.subschema_for::<ErrorBody>()), json!(generator.subschema_for::<Summary>()));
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
    let example = json!({"id": "r-1042", "text": "Le service était lent."});
    let events = "The review's event, or an array of events in the order of the reviews.";
    json!({
        "openapi": "3.1.0",
        "info": {"title": "aspectd", "version": "1", "description": "Served where http.api is true, and by `aspectd demo --serve`."},
        "security": [{}, {"token": []}],
        "paths": {
            "/v1/analyze": {"post": {
                "operationId": "analyze",
                "summary": "Analyse one review, or an array of them",
                "description": "Nothing is written to Kafka. If one review is refused, so is the request.",
                "requestBody": {"required": true, "content": {"application/json": {"schema": one_or_many("Review"), "example": example}}},
                "responses": responses(events, &one_or_many("Event"), &OF_ANALYZE),
            }},
            "/v1/insights": {"get": {
                "operationId": "insights",
                "summary": "What this replica's newest reviews from Kafka praise and blame",
                "responses": responses("What the page shows.", &insights, &[]),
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
