//! Topics that Kafka Connect, Debezium and CloudEvents fill.

use serde_json::{Value, json};

use crate::support::{Broker, Daemon, Message, Topics, project, run};

fn lines(file: &str) -> Vec<Message> {
    std::fs::read_to_string(project("tests/fixtures/exports").join(file)).unwrap().lines().map(Message::new).collect()
}

/// Each output record as its key and its first aspect's polarity, and the dead letters.
fn delivered(setting: &str, messages: Vec<Message>) -> (Value, Vec<Message>) {
    let topics = Topics::new(Broker::shared(), 1);
    topics.produce(messages);
    Daemon::start(&topics, &[setting]).catch_up(&topics);
    let short = |record: &Message| {
        let event = record.value.as_ref().map(|_| record.json());
        json!([
            record.key.as_deref().map(String::from_utf8_lossy),
            event.map(|event| event["aspects"][0]["polarity"].clone())
        ])
    };
    (topics.read(&topics.output).iter().map(short).collect(), topics.read(&topics.dead_letters))
}

#[test]
fn a_debezium_delete_is_a_tombstone_and_its_text_is_in_no_dead_letter() {
    let keyed = Vec::from_iter(lines("debezium.jsonl").into_iter().map(|message| message.keyed("k")));
    let (output, letters) = delivered("input.envelope=debezium", keyed);
    assert_eq!((output, letters), (json!([["k", "negative"], ["k", "positive"], ["k", null], ["k", null]]), vec![]));

    let wrapped = |payload: Value| Message::new(json!({"schema": {}, "payload": payload}).to_string());
    let others = [
        wrapped(json!({"op": "r", "after": {"id": 8, "text": "Good soup"}})),
        wrapped(json!({"op": "d", "before": {"text": "Secret soup"}, "after": null})),
        Message::new(r#"{"id": 9, "text": "Secret soup", "__deleted": "true"}"#),
    ];
    let (output, letters) = delivered("input.envelope=debezium", [&lines("debezium.jsonl")[2..3], &others].concat());
    assert_eq!(output, json!([["7", null], ["8", "positive"], ["9", null]]));
    assert!(letters.len() == 1 && letters[0].value.is_none());

    let (output, letters) = delivered("input.text_fields=text", lines("debezium.jsonl")[1..3].to_vec());
    assert_eq!((output, letters.len()), (json!([["7", null]]), 1));
    assert!(letters[0].headers["aspectd.error.message"].contains(r#"input.envelope, or --envelope, to "debezium""#));
}

#[test]
fn cloud_events_are_read_in_both_modes() {
    let binary =
        |data: &str, kind| Message::new(data).with_header("ce_specversion", "1.0").with_header("ce_type", kind);
    let messages = [
        binary(r#"{"id": 1, "text": "Good soup"}"#, "review.created"),
        binary("Bad soup", "review.created").with_header("content-type", "text/plain; charset=utf-8").keyed("2"),
        binary(r#"{"id": 1, "text": "Good soup"}"#, "review.deleted"),
    ];
    let (output, letters) =
        delivered("input.envelope=cloudevents", [&lines("cloudevents.jsonl")[..], &messages].concat());
    let expected = json!([["7", "negative"], ["7", "negative"], ["1", "positive"], ["2", "negative"], ["1", null]]);
    assert_eq!((output, letters), (expected, vec![]));
}

#[test]
fn check_says_which_fields_it_would_take_or_why_it_cannot() {
    let topics = Topics::new(Broker::shared(), 2);
    let payload = json!({"review_id": 1, "body": "Secret soup", "lang": "en"});
    topics.produce([Message::new(json!({"schema": {}, "payload": payload}).to_string())]);
    for (settings, status, said) in [
        (&[][..], 1, r#"none of the newest 1 records"#),
        (&["input.envelope=connect"], 1, r#"which may be "body""#),
        (
            &["input.envelope=connect", "input.text_fields=body"],
            0,
            r#"give text from "body", language from "lang"; the input settings could also take id from "review_id""#,
        ),
    ] {
        assert!(!run(&mut topics.command("check", settings), "").ends(status, &[said]).stdout.contains("Secret"));
    }
}
