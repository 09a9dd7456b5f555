//! Avro, JSON and Protobuf in the Confluent framing, written and read by Confluent's own Python client.
//! Outages and refusals come from a stand-in registry, which speaks the part of the interface that clients use.

use std::collections::HashMap;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};

use crate::support::{
    Broker, Daemon, Message, Topics, assert_valid, eventually, free_port, project, python, run, serve_http,
};

#[derive(Default)]
struct Registry {
    /// Ids count from 1.
    schemas: Vec<Value>,
    subjects: HashMap<String, usize>,
    is_down: bool,
    /// As under a strict compatibility rule.
    refuses_new_schemas: bool,
}

impl Registry {
    fn answer(&mut self, method: &Method, path: &str, body: &str) -> (StatusCode, Value) {
        let parts: Vec<_> = path.trim_matches('/').split('/').collect();
        if self.refuses_new_schemas && method == Method::POST {
            return (StatusCode::CONFLICT, json!({"error_code": 409, "message": "incompatible"}));
        }
        if let (&Method::POST, ["subjects", subject, "versions"]) = (method, &parts[..]) {
            self.schemas.push(serde_json::from_str(body).unwrap());
            self.subjects.insert((*subject).to_owned(), self.schemas.len());
        }
        let (id, code) = match parts[..] {
            ["schemas", "ids", id] => (id.parse().ok().filter(|id| (1..=self.schemas.len()).contains(id)), 40403),
            ["subjects", subject, ..] => (self.subjects.get(subject).copied(), 40401),
            _ => (None, 404),
        };
        let Some(id) = id else { return (StatusCode::NOT_FOUND, json!({"error_code": code, "message": "not found"})) };
        let mut found = self.schemas[id - 1].clone();
        found["id"] = id.into();
        if let ["subjects", subject, ..] = parts[..] {
            (found["subject"], found["version"]) = (subject.into(), 1.into());
        }
        (StatusCode::OK, found)
    }
}

/// Gives the address and the state. The account is `app`, with the password `hunter2`.
fn serve() -> (String, Arc<Mutex<Registry>>) {
    let registry = Arc::new(Mutex::new(Registry::default()));
    let state = registry.clone();
    let handle = move |method: Method, uri: Uri, headers: HeaderMap, body: String| async move {
        let mut registry = state.lock().unwrap();
        let (status, answer) = match headers.get("authorization") {
            _ if registry.is_down => (StatusCode::SERVICE_UNAVAILABLE, json!({})),
            Some(given) if given == "Basic YXBwOmh1bnRlcjI=" => registry.answer(&method, uri.path(), &body),
            _ => (StatusCode::UNAUTHORIZED, json!({})),
        };
        (status, answer.to_string())
    };
    (serve_http(axum::Router::new().fallback(handle)), registry)
}

fn confluent_client(action: &str, url: &str, input: String) -> String {
    run(Command::new(python()).arg(project("tests/confluent_client.py")).args([action, url]), input).ok().stdout
}

/// Apicurio Registry, which ends when this is dropped.
struct RealRegistry(Child);

impl Drop for RealRegistry {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn all_three_framings_go_in_and_out_through_a_real_registry() {
    let port = free_port().to_string();
    run(Command::new(project("scripts/schema-registry")).arg("install"), "").ok();
    let mut start = Command::new(project("scripts/schema-registry"));
    let _registry =
        RealRegistry(aspectd_system::threads::tied(start.arg(&port)).stdout(Stdio::null()).spawn().unwrap());
    let url = format!("http://127.0.0.1:{port}/apis/ccompat/v7");
    assert!(eventually(|| ureq::get(format!("{url}/subjects")).call().is_ok()));
    let framed = ["write", "write-references"].map(|action| confluent_client(action, &url, String::new())).concat();
    let address = format!("schema_registry.url={url}");
    for (format, events) in
        [("protobuf", "review"), ("protobuf", "aspect"), ("avro", "review"), ("json-schema", "review")]
    {
        let topics = Topics::new(Broker::shared(), 1);
        topics.produce(framed.lines().map(|line| Message::new(hex::decode(line).unwrap())));
        let output = [format!("output.format={format}"), format!("output.events={events}")];
        let settings = [
            &*address,
            "input.text_fields=review.title,review.body",
            "input.meta_fields=stars",
            &output[0],
            &output[1],
        ];
        Daemon::start(&topics, &settings).catch_up(&topics);
        assert_eq!(topics.read(&topics.dead_letters), []);
        let written: String =
            topics.read(&topics.output).into_iter().map(|event| hex::encode(event.value.unwrap()) + "\n").collect();
        let action = if format == "protobuf" { format!("protobuf-{events}") } else { format.to_owned() };
        let read = confluent_client(&action, &url, written);
        assert_eq!(read.lines().count(), 4);
        for event in read.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            let aspect = if events == "review" { &event["aspects"][0] } else { &event };
            assert_eq!(
                (&aspect["term"], &aspect["start"], &event["review_id"]),
                (&json!("soup"), &json!(11), &json!("7"))
            );
            assert_eq!((&event["timestamp"], &event["meta"]), (&json!("2026-03-01T19:30:00Z"), &json!({"stars": 5})));
        }
        run(topics.command("report", &[&address]).arg("--from-topic"), "").ends(0, &["stars on average"]);
    }
}

#[test]
fn framed_records_go_in_and_out_and_an_outage_makes_no_dead_letter() {
    let (url, registry) = serve();
    let framed: Vec<_> =
        confluent_client("write", &url, String::new()).lines().map(|line| hex::decode(line).unwrap()).collect();
    let address = format!("schema_registry.url={url}");
    let base = [
        &*address,
        "schema_registry.username=app",
        "input.text_fields=review.title,review.body",
        "input.meta_fields=stars",
    ];
    let topics = Topics::new(Broker::shared(), 1);
    let wrong_password = [&base[..], &["schema_registry.password=wrong", "output.format=avro"]].concat();
    run(&mut topics.command("run", &wrong_password), "").ends(1, &["401", "schema_registry.username and password"]);

    for (format, events) in
        [("avro", "review"), ("avro", "aspect"), ("json-schema", "review"), ("json-schema", "aspect")]
    {
        let topics = Topics::new(Broker::shared(), 1);
        let output = [format!("output.format={format}"), format!("output.events={events}")];
        let mut daemon = Daemon::start(
            &topics,
            &[&base[..], &["schema_registry.password=hunter2", &output[0], &output[1]]].concat(),
        );
        daemon.wait_until("it has registered its schema", |daemon| daemon.metric("aspectd_assigned_partitions") == 1);
        registry.lock().unwrap().is_down = true;
        let bad = [b"\0\0\0\x03\xe7{}".to_vec(), framed[0][..framed[0].len() / 2].to_vec()];
        topics.produce(framed.iter().chain(&bad).cloned().map(Message::new));
        daemon.wait_until("it waits for the registry", |daemon| {
            daemon.log().contains("cannot reach the schema registry")
        });
        registry.lock().unwrap().is_down = false;
        daemon.catch_up(&topics);

        let letters = topics.read(&topics.dead_letters);
        assert_eq!(
            letters.iter().map(|letter| &letter.headers["aspectd.error.code"]).collect::<Vec<_>>(),
            ["unknown_schema", "invalid_avro"]
        );
        let written: String =
            topics.read(&topics.output).into_iter().map(|event| hex::encode(event.value.unwrap()) + "\n").collect();
        let read: Vec<Value> =
            confluent_client(format, &url, written).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_valid(&format!("{events}-1.schema.json"), &read);
        assert_eq!(read.len(), 2);
        for event in &read {
            let aspect = if events == "review" { &event["aspects"][0] } else { event };
            assert_eq!(
                (&aspect["term"], &aspect["start"], &event["review_id"]),
                (&json!("soup"), &json!(11), &json!("7"))
            );
            assert_eq!((&event["timestamp"], &event["meta"]), (&json!("2026-03-01T19:30:00Z"), &json!({"stars": 5})));
        }
        assert!(!daemon.log().contains("hunter2"));
        let mut report = topics.command("report", &[&base[..], &["schema_registry.password=hunter2"]].concat());
        let page = run(report.arg("--from-topic"), "").ok().stdout;
        assert!(page.contains("<b>1</b> reviews") && page.contains("stars on average"));
    }
}

#[test]
fn an_upgrade_keeps_the_released_schema_where_the_registry_takes_no_other() {
    let (url, registry) = serve();
    let topics = Topics::new(Broker::shared(), 1);
    let address = format!("schema_registry.url={url}");
    let settings =
        [&*address, "schema_registry.username=app", "schema_registry.password=hunter2", "output.format=avro"];
    let register = |schema: String| {
        let mut registry = registry.lock().unwrap();
        registry.schemas = vec![json!({"schema": schema})];
        registry.subjects.insert(format!("{}-value", topics.output), 1);
        registry.refuses_new_schemas = true;
    };
    register(json!({"type": "record", "name": "Order", "fields": []}).to_string());
    run(&mut topics.command("run", &settings), "").ends(1, &["409", "incompatible"]);

    register(std::fs::read_to_string(project("tests/fixtures/released/review-1.avsc")).unwrap());
    topics.produce([Message::new(br#"{"id": 7, "text": "The soup was delicious."}"#.to_vec())]);
    let mut daemon = Daemon::start(&topics, &settings);
    daemon.catch_up(&topics);
    assert!(daemon.log().contains("events keep the schema that is registered"));
    let written = hex::encode(topics.read(&topics.output).remove(0).value.unwrap()) + "\n";
    let event: Value = serde_json::from_str(&confluent_client("avro", &url, written)).unwrap();
    assert_eq!(event["aspects"][0]["term"], "soup");
}

#[test]
fn schemas_are_found_by_context_and_by_header_and_a_forbidden_id_is_a_dead_letter() {
    let schema = |avro: Value| (StatusCode::OK, json!({"schema": avro.to_string()}).to_string());
    let record =
        move |field| schema(json!({"type": "record", "name": "R", "fields": [{"name": field, "type": "string"}]}));
    let url = serve_http(axum::Router::new().fallback(move |uri: Uri| async move {
        match (uri.path(), uri.query()) {
            ("/schemas/types", _) => (StatusCode::OK, "[]".to_owned()),
            ("/schemas/ids/1", Some(query)) if query.ends_with("value") => record("text"),
            ("/schemas/ids/1", Some(_)) => schema(json!("string")),
            ("/schemas/ids/1", None) => record("of_another_context"),
            ("/schemas/guids/41414141-4141-4141-4141-414141414141", _) => record("text"),
            _ => (StatusCode::FORBIDDEN, json!({"error_code": 403}).to_string()),
        }
    }));
    let topics = Topics::new(Broker::shared(), 1);
    topics.produce([
        Message::new(b"\0\0\0\0\x09\x08Good"),
        Message::new(b"\0\0\0\0\x01\x08Good").keyed(b"\0\0\0\0\x01\x06r-1"),
        Message::new(b"\x08Good")
            .keyed(0x0102_4100_u64.to_be_bytes())
            .with_header("__value_schema_id", "\x01AAAAAAAAAAAAAAAA"),
    ]);
    Daemon::start(&topics, &[&format!("schema_registry.url={url}")]).catch_up(&topics);
    assert_eq!(Vec::from_iter(topics.read(&topics.output).iter().map(Message::review_id)), ["r-1", "0000000001024100"]);
    assert_eq!(topics.read(&topics.dead_letters)[0].headers["aspectd.error.code"], "unknown_schema");
}
