//! Opinion words, implicit opinions and quotes: in events, in labelled files and in training.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Broker, Daemon, Message, Topics, aspectd, assert_valid, project, run};

const REVIEW: &str = "👍 The screen is bright, but the battery does not last. Much too expensive.";

fn terms(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|one| one["term"].as_str().unwrap()).collect()
}

#[test]
fn each_target_has_its_own_words_and_an_opinion_without_one_is_implicit() {
    let events = run(aspectd().args(["analyze", "--quotes", "--text", REVIEW]), "").ok().events();
    assert_valid("review-1.schema.json", &events);
    let (aspects, implicit) = (&events[0]["aspects"], &events[0]["implicit"]);
    assert_eq!(terms(aspects), ["screen", "battery"]);
    assert_eq!(
        [&aspects[0]["polarity"], &aspects[1]["polarity"], &implicit[0]["polarity"]],
        ["positive", "negative", "negative"]
    );
    assert_eq!(aspects[0]["opinions"], json!([{"term": "bright", "start": 16, "end": 22}]));
    assert!(terms(&aspects[1]["opinions"])[0].ends_with("not last") && terms(implicit)[0].ends_with("too expensive"));
    assert_eq!([&implicit[0]["sentence"]["text"], &events[0]["overall"]], ["Much too expensive.", "mixed"]);
}

#[test]
fn aspect_events_carry_implicit_opinions_only_when_asked() {
    let events = |asked: &str| {
        let mut analyze = aspectd();
        analyze
            .args(["analyze", "--events", "aspect", "--text", REVIEW])
            .env("ASPECTD__OUTPUT__IMPLICIT_EVENTS", asked);
        run(&mut analyze, "").ok().events()
    };
    let (plain, all) = (events("false"), events("true"));
    assert_valid("aspect-1.schema.json", &all);
    assert_eq!((&plain[..], &all[2]["implicit"]), (&all[..2], &json!(true)));
    assert!(plain[0]["sentence"].get("text").is_none());
}

#[test]
fn the_metrics_and_the_page_tell_implicit_opinions_from_aspects() {
    let topics = Topics::new(Broker::shared(), 1);
    topics.produce([REVIEW, "Much too expensive."].map(|text| Message::new(json!({"text": text}).to_string())));
    let mut daemon = Daemon::start(&topics, &["http.api=true"]);
    daemon.wait_until("both are delivered", |daemon| daemon.metric("aspectd_implicit_opinions_total") == 2);
    let counted = ["aspects_total", "reviews_without_aspects_total", r#"reviews_overall_total{overall="mixed"}"#];
    assert_eq!(counted.map(|name| daemon.metric(&format!("aspectd_{name}"))), [2, 1, 1]);
    daemon.wait_until("both are collected", |daemon| daemon.json("/v1/report").is_some_and(|it| it["reviews"] == 2));
    let found = daemon.json("/v1/report").unwrap();
    assert_eq!(
        [&found["complaints"][0]["label"], &found["praise"][0]["label"]],
        ["price: expensive", "screen: bright"]
    );
}

#[test]
fn the_three_common_formats_give_the_same_labels() {
    let (folder, text) = (tempfile::tempdir().unwrap(), "tea is not hot , so sad");
    let part = |words: &str, place: &str| json!([[words], [place]]);
    let structured = json!([{"sent_id": "", "text": text, "opinions": [
        {"Target": part("tea", "0:3"), "Polar_expression": part("not hot", "7:14"), "Polarity": "Negative"},
        {"Target": [[], []], "Polar_expression": part("sad", "20:23"), "Polarity": "Negative"}]}]);
    for content in [
        format!("{text}####[([0], [2, 3], 'NEG'), ([-1], [6], 'NEG')]\n"),
        format!("{text}####[['tea', 'drink', 'negative', 'not hot'], ['NULL', 'general', 'negative', 'sad']]\r\n\r\n"),
        format!("{structured:#}"),
    ] {
        fs::write(folder.path().join("set"), &content).unwrap();
        let mut read = run(aspectd().args(["data", "convert", "set"]).current_dir(&folder), "").ok().events().remove(0);
        let category = read["aspects"][0].as_object_mut().unwrap().remove("category");
        assert_eq!(category, content.contains("drink").then(|| json!("drink")));
        let words = json!([{"term": "not hot", "start": 7, "end": 14}]);
        assert_eq!(
            read["aspects"],
            json!([{"term": "tea", "start": 0, "end": 3, "polarity": "negative", "opinions": words}]),
            "{content}"
        );
        assert_eq!(terms(&read["implicit"]), ["sad"], "{content}");
    }
}

#[test]
fn a_model_of_targets_alone_gives_empty_lists_and_can_be_taught_opinion_words() {
    let folder = tempfile::tempdir().unwrap();
    let versions = project("tests/fixtures/released/registry/shop/versions");
    let released = versions.read_dir().unwrap().map(|entry| entry.unwrap().path()).max().unwrap();
    let event =
        run(aspectd().args(["analyze", "--text", REVIEW, "--model"]).arg(&released), "").ok().events().remove(0);
    assert_eq!(event["implicit"], json!([]));

    let mut train = aspectd();
    train.arg("train").arg(project("config/recipes/smoke-opinions.toml")).arg("--model").arg(&released);
    run(train.args(["--out", "out", "--work", "work"]).current_dir(&folder), "").ok();
    let mut eval = aspectd();
    eval.args(["eval", "--json", "--model", "out"]).arg(project("models/corpus/dev-reviews.jsonl.gz"));
    let scores: Value = serde_json::from_str(&run(eval.current_dir(&folder), "").ok().stdout).unwrap();
    assert!(scores["triplets"]["overlap"]["labelled"].as_u64().unwrap() > 100, "{scores:#}");
    let manifest: Value = serde_json::from_slice(&fs::read(folder.path().join("out/manifest.json")).unwrap()).unwrap();
    assert_eq!(manifest["outputs"], json!({"links": 49, "opinions": 13}));
}
