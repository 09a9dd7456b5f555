//! `POST /v1/analyze`, on a daemon that also reads Kafka.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::{Broker, Daemon, Message, Topics, aspectd, assert_valid, json_lines, project, run};

fn start(topics: &Topics, settings: &[&str]) -> Daemon {
    let mut daemon = Daemon::start(topics, &[&["http.api=true"], settings].concat());
    daemon.wait_until("it is ready", |daemon| daemon.get("/readyz").is_some());
    daemon
}

fn post(url: &str, token: &str, body: impl ToString) -> (u16, Value) {
    let request = ureq::post(url).config().http_status_as_error(false).build();
    let mut response = request.header("Authorization", format!("Bearer {token}")).send(body.to_string()).unwrap();
    (response.status().as_u16(), response.body_mut().read_json().unwrap_or_default())
}

#[test]
fn the_api_gives_the_events_of_analyze_and_says_why_it_refuses() {
    let taxonomy = format!("taxonomy.file={}", project("config/restaurants.toml").display());
    let limits =
        ["http.max_reviews=2", "http.max_body_bytes=300", "input.max_chars=60", "http.max_concurrent_requests=1"];
    let topics = Topics::new(Broker::shared(), 1);
    let mut daemon = start(&topics, &[&limits[..], &["http.token=s3cret", &taxonomy]].concat());
    let url = daemon.url("/v1/analyze");

    let reviews =
        [json!({"id": 1, "text": "Les serveurs sont adorables."}), json!({"id": 2, "text": "", "meta": {"a": 1}})];
    let mut analyze = aspectd();
    analyze.arg("analyze").arg("--config").arg(project("config/restaurants.toml"));
    let expected = run(&mut analyze, json_lines(reviews.clone())).ok().events();
    assert_eq!(expected[0]["aspects"][0]["category"], "service");
    assert_valid("review-1.schema.json", &expected);
    assert_eq!(post(&url, "s3cret", json!(reviews)), (200, json!(expected)));
    assert_eq!(post(&url, "s3cret", &reviews[0]), (200, expected[0].clone()));

    let text = |length| json!({"text": "a".repeat(length)});
    for (token, body, status, code, index) in [
        ("wrong", text(1).to_string(), 401, "unauthorized", None),
        ("s3cret", "{".to_owned(), 400, "invalid_json", None),
        ("s3cret", text(400).to_string(), 413, "body_too_large", None),
        ("s3cret", json!([text(1), text(1), text(1)]).to_string(), 413, "too_many_reviews", None),
        ("s3cret", json!([text(1), text(61)]).to_string(), 413, "text_too_long", Some(1)),
        ("s3cret", json!({"text": 5}).to_string(), 422, "invalid_text", Some(0)),
        ("s3cret", json!({"body": "Good"}).to_string(), 422, "missing_text", Some(0)),
    ] {
        let (found, answer) = post(&url, token, body);
        assert_eq!((found, &answer["error"]["code"], &answer["error"]["index"]), (status, &json!(code), &json!(index)));
    }
    assert!(["/", "/v1/insights"].iter().all(|path| daemon.get(path).is_none()));

    // A request whose body never comes holds the only place. It may lose that place to a probe.
    let mut slow = Vec::new();
    daemon.wait_until("the place is taken", |daemon| {
        let mut stream = TcpStream::connect(daemon.url("").trim_start_matches("http://")).unwrap();
        write!(
            stream,
            "POST /v1/analyze HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer s3cret\r\nContent-Length: 9\r\n\r\n"
        )
        .unwrap();
        slow.push(stream);
        post(&url, "s3cret", text(1)).0 == 429
    });
    drop(slow);
    daemon.wait_until("the place is free", |_| post(&url, "s3cret", text(1)).0 == 200);
    assert!(!daemon.log().contains("s3cret") && !daemon.log().contains("serveurs"));
    assert_eq!(topics.read(&topics.output), []);
}

#[test]
fn the_api_and_the_page_are_off_by_default() {
    let mut daemon = Daemon::start(&Topics::new(Broker::shared(), 1), &[]);
    daemon.wait_until("it is ready", |daemon| daemon.get("/readyz").is_some());
    assert_eq!(post(&daemon.url("/v1/analyze"), "", json!({"text": "Good"})).0, 404);
    assert!(["/", "/v1/insights"].iter().all(|path| daemon.get(path).is_none()));
}

#[test]
fn kafka_traffic_goes_on_while_the_api_is_never_idle() {
    let topics = Topics::new(Broker::shared(), 1);
    let mut daemon = start(&topics, &["model.workers=1"]);
    let (url, is_done) = (daemon.url("/v1/analyze"), AtomicBool::new(false));
    let request = json!({"text": "The view from the terrace is lovely. ".repeat(60)});
    std::thread::scope(|scope| {
        for _ in 0..4 {
            // The bound ends the flood if the test fails.
            scope.spawn(|| {
                let rounds = (0..500).take_while(|_| !is_done.load(Ordering::Relaxed));
                assert!(rounds.inspect(|_| assert_eq!(post(&url, "", &request).0, 200)).count() < 500);
            });
        }
        daemon.wait_until("requests wait", |daemon| daemon.metric("aspectd_queued_reviews") > 1);
        topics.produce((0..100).map(Message::review));
        daemon.catch_up(&topics);
        is_done.store(true, Ordering::Relaxed);
    });
}

#[test]
fn off_loopback_the_api_needs_a_token_or_to_be_called_public() {
    let topics = Topics::new(Broker::shared(), 1);
    let open = ["http.api=true", "http.listen=0.0.0.0:0"];
    for command in ["check", "run"] {
        run(&mut topics.command(command, &open), "").ends(2, &["http.token", "http.public"]);
    }
    run(&mut topics.command("check", &[open[0], open[1], "http.public=true"]), "").ok();
}

#[test]
fn silent_connections_do_not_crowd_out_a_probe() {
    let daemon = start(&Topics::new(Broker::shared(), 1), &[]);
    let address = daemon.url("").replace("http://", "");
    let mut silent = Vec::from_iter((0..300).map(|_| TcpStream::connect(&address).unwrap()));
    assert!(daemon.get("/healthz").is_some());
    silent[0].set_nonblocking(true).unwrap();
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0, "the oldest has been closed");
}

#[test]
fn with_a_certificate_every_route_is_served_over_tls() {
    let folder = tempfile::tempdir().unwrap();
    let script = "openssl ecparam -genkey -noout -name prime256v1 -out key &&
        openssl req -x509 -key key -subj /CN=aspectd -addext subjectAltName=IP:127.0.0.1 -out crt";
    run(Command::new("bash").args(["-c", script]).current_dir(&folder), "").ok();
    let [crt, key] = ["crt", "key"].map(|name| folder.path().join(name).display().to_string());
    let topics = Topics::new(Broker::shared(), 1);
    let settings =
        [format!("http.tls_cert_file={crt}"), format!("http.tls_key_file={key}"), format!("http.tls_key_file={crt}")];
    run(&mut topics.command("check", &[&settings[0], &settings[2]]), "").ends(2, &["http.tls_key_file"]);
    let mut daemon = Daemon::start(&topics, &[&settings[0], &settings[1]]);
    daemon.wait_until("it answers over TLS", |daemon| {
        let mut client = Command::new("openssl");
        client.args([
            "s_client",
            "-quiet",
            "-verify_return_error",
            "-CAfile",
            &crt,
            "-connect",
            &daemon.url("").replace("http://", ""),
        ]);
        run(&mut client, "GET /readyz HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n").stdout.ends_with("ok\n")
    });
    assert!(daemon.get("/readyz").is_none());
}

#[test]
fn an_edited_review_counts_once_on_the_page_and_a_replay_of_its_older_text_changes_nothing() {
    let topics = Topics::new(Broker::shared(), 1);
    let version = |text: &str| Message::new(json!({"id": 1, "text": text}).to_string());
    let place = json!({"topic": topics.input, "partition": 0, "offset": 0}).to_string();
    let old = version("The soup was terrible.");
    topics.produce([old.clone(), version("The soup was delicious."), old.with_header("aspectd.replay.of", &place)]);
    // These share only a key, which may name a shop.
    topics.produce(
        ["On Monday.", "On Friday."].map(|text| Message::new(json!({"text": text}).to_string()).keyed("shop")),
    );
    let mut daemon = start(&topics, &[]);
    daemon.catch_up(&topics);
    daemon.wait_until("all five are collected", |daemon| daemon.metric("aspectd_store_events_total") >= 5);
    let insights: Value = daemon.json("/v1/insights").unwrap();
    assert_eq!([&insights["reviews"], &insights["praised"]["terms"][0]["counts"]["positive"]], [3, 1]);
    let events = json_lines(topics.read(&topics.output).iter().map(Message::json));
    run(aspectd().args(["report", "-"]), events)
        .ends(0, &["<b>3</b> reviews", "<b>0</b> complain", "<b>1</b> praise", "review id: 2."]);
}
