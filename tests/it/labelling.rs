//! Labelling tools and spreadsheets: their exports, and the round trip of a correction.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Ran, aspectd, json_lines, project, run};

fn data(folder: &Path, arguments: &str) -> Ran {
    run(aspectd().arg("data").args(arguments.split(' ')).current_dir(folder), "")
}

fn converted(name: &str, content: impl AsRef<[u8]>) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), content).unwrap();
    data(folder.path(), &format!("convert {name}"))
}

/// Such as `soup 6 positive`, for each example.
fn labels(ran: Ran) -> Vec<String> {
    let label =
        |it: &Value| format!("{} {} {}", it["term"].as_str().unwrap(), it["start"], it["polarity"].as_str().unwrap());
    ran.ok()
        .events()
        .iter()
        .map(|it| Vec::from_iter(it["aspects"].as_array().unwrap().iter().map(label)).join(", "))
        .collect()
}

#[test]
fn each_tools_export_gives_its_labels_and_no_unanswered_task() {
    let folder = project("tests/fixtures/exports");
    for file in [
        "doccano.en.jsonl",
        "doccano-entities.en.jsonl",
        "label-studio.en.json",
        "label-studio.en.conll",
        "setfit.en.csv",
    ] {
        let found = labels(data(&folder, &format!("convert {file}")));
        assert!(found.len() == 1 && found[0].starts_with("soup 6 positive"), "{file}: {found:?}");
    }
    let (text, span) = ("Great soup", json!([{"start": 6, "end": 10, "label": "POSITIVE"}]));
    let short = json!([{"start": 6, "end": 10, "text": "soup", "labels": ["Positive"]}]);
    let answer = |status| json!({"fields": {"review": text}, "responses": {"aspects": [{"value": span, "status": status}], "topics": [{"value": [], "status": status}]}});
    let flat = |answers: Value| json!({"text": text, "aspects.responses": answers, "aspects.suggestion": span});
    let studio = json!({"data": {"text": text}, "annotations": [{"result": [{"value": short[0]}]}]});
    for records in [
        [
            json!({"text": text, "spans": span, "answer": "accept"}),
            json!({"text": text, "spans": span, "answer": "reject"}),
        ],
        [answer("submitted"), answer("discarded")],
        [flat(json!([span])), flat(Value::Null)],
        [json!({"text": text, "annotation": [["positive", 6, 10]]}), json!({"text": text, "annotation": null})],
        [json!({"text": text, "feeling": short, "annotation_id": 1}), json!({"text": text})],
        [studio, json!({"data": {"text": text}, "annotations": [{"result": [], "was_cancelled": true}]})],
    ] {
        assert_eq!(labels(converted("a.jsonl", json_lines(records)).ends(0, &["1 tasks"])), ["soup 6 positive"]);
    }
}

#[test]
fn the_newest_answer_counts_and_an_export_with_no_span_is_refused() {
    let answer = |polarity, day| json!({"created_at": day, "result": [{"value": {"start": 5, "end": 10, "labels": [polarity]}}]});
    let task =
        json!({"data": {"text": "Great soup"}, "annotations": [answer("positive", "02"), answer("negative", "01")]});
    assert_eq!(labels(converted("a.json", task.to_string())), ["soup 6 positive"]);
    converted("a.jsonl", r#"{"text": "Great soup", "label": "POSITIVE", "answer": "accept"}"#)
        .ends(1, &["no answer marks a span"]);
    assert_eq!(
        labels(converted("a.jsonl", r#"{"text": "😍😍😍😍 The tea was great", "label": [[13, 16, "positive"]]}"#)),
        ["tea 9 positive"]
    );
}

#[test]
fn offsets_in_utf_16_are_refused_unless_that_is_said_or_a_tool_wrote_them() {
    let line = fs::read_to_string(project("tests/fixtures/exports/utf16-offsets.en.jsonl")).unwrap();
    converted("a.jsonl", &line).ends(1, &["UTF-16"]);
    for line in [
        line.replacen('{', r#"{"offset_unit": "utf16", "#, 1),
        line.replace("aspects", "spans").replace("polarity", "label"),
    ] {
        assert_eq!(labels(converted("a.jsonl", line)), ["soup 8 positive"]);
    }
}

#[test]
fn the_models_answers_go_to_a_tool_or_a_sheet_and_come_back() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("a.jsonl"), json!({"id": "r1", "text": "😀 Great soup. -Rude waiter."}).to_string()).unwrap();
    let whole = ["soup 8 positive, waiter 20 negative"];
    data(folder, "uncertain a.jsonl --to doccano --out doccano.jsonl").ok();
    assert_eq!(labels(data(folder, "convert doccano.jsonl")), whole);
    data(folder, "uncertain a.jsonl --to label-studio --out tasks.json").ok();
    data(folder, "convert tasks.json").ends(1, &["nobody has answered"]);
    let submitted = converted(
        "a.json",
        fs::read_to_string(folder.join("tasks.json")).unwrap().replace("predictions", "annotations"),
    );
    assert_eq!(submitted.events()[0]["id"], "r1");
    assert_eq!(labels(submitted), whole);
    for sheet in ["sheet.csv", "sheet.xlsx"] {
        data(folder, &format!("uncertain a.jsonl --out {sheet}")).ok();
        assert_eq!(labels(data(folder, &format!("convert {sheet}"))), ["soup 8 positive", "waiter 6 negative"]);
    }
}

#[test]
fn a_sheet_takes_terms_as_people_type_them_and_names_the_row_of_a_wrong_one() {
    let sheet =
        |terms: &str| converted("a.csv", format!("Text;Positive;Negative\nTea was good, later tea was not;{terms}\n"));
    assert_eq!(labels(sheet("TEA ;tea")), ["Tea 0 positive, tea 20 negative"]);
    assert_eq!(labels(sheet(";tea (2)")), ["tea 20 negative"]);
    sheet(";ate").ends(1, &["line 2", "under negative", "not in the text"]);
    let table = "text,positive,negative\nFish &amp; chips good. Room service bad but room good,Fish &amp; chips; room,room service\n";
    assert_eq!(
        labels(converted("a.csv", table)),
        ["Fish &amp; chips 0 positive, Room service 23 negative, room 44 positive"]
    );
}

#[test]
fn categories_survive_each_format_that_has_them() {
    let folder = tempfile::tempdir().unwrap();
    let aspects = json!([{"term": "soup", "polarity": "positive", "category": ["FOOD#QUALITY", "FOOD#PRICES"]},
        {"term": "view", "polarity": "negative", "category": "ambience"}]);
    fs::write(folder.path().join("a.jsonl"), json!({"text": "Good soup, bad view", "aspects": aspects}).to_string())
        .unwrap();
    for format in ["jsonl", "semeval", "mabsa"] {
        data(folder.path(), &format!("convert a.jsonl --to {format} --out {format}")).ok();
        let read = data(folder.path(), &format!("convert {format}")).ok().events();
        assert!(
            (0..2).all(|index| read[0]["aspects"][index]["category"] == aspects[index]["category"]),
            "{format}: {read:?}"
        );
    }
    data(folder.path(), "convert a.jsonl --to words").ends(0, &["no categories"]);
}

#[test]
fn a_held_out_set_is_drawn_from_all_of_a_file_and_shares_no_text_with_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    let text = |number: usize| format!("Visit {}", number % 200);
    fs::write(folder.path().join("a.jsonl"), json_lines((0..400).map(|it| json!({"text": text(it), "aspects": []}))))
        .unwrap();
    fs::write(folder.path().join("a.txt"), Vec::from_iter((0..400).map(text)).join("\n")).unwrap();
    let numbers = |arguments| {
        let events = data(folder.path(), arguments).ok().events();
        Vec::from_iter(events.iter().map(|it| it["text"].as_str().unwrap()[6..].parse::<usize>().unwrap()))
    };
    let (held, rest) = (numbers("hold-out a.jsonl --count 40 --rest rest.jsonl"), numbers("convert rest.jsonl"));
    assert!(rest.len() == 320 && rest.iter().all(|number| !held.contains(number)));
    assert!((10..30).contains(&held.iter().filter(|&&number| number < 100).count()));
    assert_eq!(numbers("hold-out a.txt --count 40"), held);
    assert_ne!(numbers("hold-out a.txt --count 40 --seed 1"), held);
    data(folder.path(), "hold-out a.jsonl").ends(2, &["--rest"]);
}
