//! `analyze`, `demo`, and what every command does with settings and bundles.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{aspectd, assert_valid, copy_of_the_bundled_model, json_lines, project, run};

#[test]
fn a_review_becomes_the_documented_event() {
    let review = json!({"id": "r-1042", "text": "Le service était lent.", "lang": "fr", "timestamp": "2026-03-01T19:30:00Z", "meta": {"store": "lyon-2"}});
    let mut events = run(aspectd().arg("analyze"), review.to_string()).ok().events();
    assert_valid("review-1.schema.json", &events);
    let event = &mut events[0];
    assert!(event["aspects"][0]["confidence"].take().as_f64().unwrap() > 0.5);
    event["event_id"].take();
    let manifest: Value = serde_json::from_slice(&fs::read(project("models/default/manifest.json")).unwrap()).unwrap();
    let aspect = json!({"term": "service", "start": 3, "end": 10, "polarity": "negative", "confidence": null, "sentence": {"start": 0, "end": 22}, "category": null,
        "opinions": [{"term": "lent", "start": 17, "end": 21}]});
    let expected = json!({"schema": "aspectd.review/1", "event_id": null, "review_id": "r-1042", "lang": "fr", "model": manifest["version"],
        "offset_unit": "codepoint", "aspects": [aspect], "implicit": [], "overall": "negative", "timestamp": "2026-03-01T19:30:00Z", "meta": {"store": "lyon-2"}});
    assert_eq!(*event, expected);
}

#[test]
fn offsets_count_in_the_unit_asked_for() {
    for (unit, start) in [("codepoint", 9), ("utf16", 11), ("utf8", 15)] {
        let events =
            run(aspectd().args(["analyze", "--text", "👍🏽 Great soup"]).env("ASPECTD__OUTPUT__OFFSET_UNIT", unit), "")
                .ok()
                .events();
        assert_eq!((&events[0]["offset_unit"], &events[0]["aspects"][0]["start"]), (&json!(unit), &json!(start)));
    }
}

#[test]
fn equal_reviews_get_different_ids_and_a_second_run_gets_the_same() {
    let events = || run(aspectd().arg("analyze"), "Good tea\nGood tea\n").ok().events();
    let first = events();
    assert_ne!(first[0]["event_id"], first[1]["event_id"]);
    assert_eq!(first, events());
}

#[test]
fn a_bad_record_is_reported_with_its_line_and_the_rest_go_on_in_order() {
    let input = format!(
        "{{oops\n{}{{\"text\": 5}}\n{{\"id\": 300, \"text\": \"\"}}",
        json_lines((0..300).map(|id| json!({"id": id, "text": "Good tea. ".repeat(id % 7)})))
    );
    let ran = run(aspectd().arg("analyze"), input)
        .ends(1, &["line 1: not valid JSON", "line 302: the field \"text\" is a number"]);
    assert!(
        ran.events()
            .iter()
            .map(|event| event["review_id"].as_str().unwrap().to_owned())
            .eq((0..=300).map(|id| id.to_string()))
    );
}

#[test]
fn an_event_appears_before_the_input_ends() {
    let mut child = aspectd().arg("analyze").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(child.stdin.as_ref().unwrap(), "The soup was delicious.").unwrap();
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(line.contains("aspectd.review/1"));
    assert!(child.wait().unwrap().success());
}

#[test]
fn there_can_be_one_event_for_each_aspect() {
    let events =
        run(aspectd().args(["analyze", "--events", "aspect"]), "Great soup, but a rude waiter.\n...\n").ok().events();
    assert_valid("aspect-1.schema.json", &events);
    assert_eq!(events.iter().map(|event| &event["term"]).collect::<Vec<_>>(), ["soup", "waiter"]);
    assert_ne!(events[0]["event_id"], events[1]["event_id"]);
    assert_eq!(events[0]["review_event_id"], events[1]["review_event_id"]);
}

#[test]
fn wrong_calls_and_settings_exit_with_2() {
    run(aspectd().args(["analyze", "--colour"]), "").ends(2, &["--colour"]);
    run(aspectd().arg("run").env("ASPECTD__KAFKA__BROKER", "x"), "").ends(2, &["`broker`"]);
    run(aspectd().args(["check", "--config", "absent.toml"]), "").ends(2, &["absent.toml"]);
    run(aspectd().arg("run").env("ASPECTD__KAFKA__PROPERTIES__ACKS", "0"), "").ends(2, &["acks", "lose"]);
    let ran = run(aspectd().arg("run").env("ASPECTD__KAFKA__PROPERTIES__SASL_PASWORD", "hunter2"), "")
        .ends(2, &["sasl.pasword"]);
    assert!(!ran.stderr.contains("hunter2"));
}

#[test]
fn a_missing_runtime_or_gpu_is_named() {
    run(aspectd().args(["analyze", "--text", "x"]).env("ORT_DYLIB_PATH", "absent.so"), "")
        .ends(1, &["ORT_DYLIB_PATH", "absent.so"]);
    run(aspectd().args(["analyze", "--text", "x", "--device", "cuda"]).env("CUDA_VISIBLE_DEVICES", ""), "")
        .ends(1, &["cannot use the device cuda"]);
}

#[test]
fn a_damaged_or_newer_bundle_is_refused() {
    let folder = copy_of_the_bundled_model();
    let analyze = || run(aspectd().args(["analyze", "--text", "x", "--model"]).arg(folder.path()), "");
    analyze().ok();
    fs::write(folder.path().join("cpu.onnx"), "cut short").unwrap();
    analyze().ends(1, &["cpu.onnx", "checksum"]);
    fs::write(folder.path().join("manifest.json"), r#"{"format": "aspectd.bundle/2"}"#).unwrap();
    analyze().ends(1, &["aspectd.bundle/2", "upgrade"]);
}

#[test]
fn the_demo_marks_aspects_in_several_languages() {
    let shown = run(aspectd().arg("demo"), "").ok().stdout;
    for marked in ["en  The [lamb]", "[service]", "fr  ", "[paella]", "ru  ", "zh  ", "- negative", "+ positive"] {
        assert!(shown.contains(marked), "no {marked:?} in\n{shown}");
    }
}

#[test]
fn the_demo_takes_a_table_and_sends_the_terminal_no_commands() {
    let table = format!("Review;Stars\n{}\"The soup was great. \x1b[2J\";5\n", "Lovely wine;4\n".repeat(400));
    let shown = run(aspectd().args(["demo", "--reviews", "-", "--text-field", "review"]), table).ok().stdout;
    assert_eq!(shown.matches("Lovely [wine]").count(), 400);
    assert!(shown.contains("[soup]") && !shown.contains('\x1b'));
}
