//! `aspectd data`: fetching, converting, projecting and switching.

use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Ran, aspectd, json_lines, project, run, serve_http};

fn data(folder: &Path, arguments: &[&str]) -> Ran {
    run(
        aspectd()
            .arg("data")
            .args(arguments)
            .current_dir(folder)
            .env("ASPECTD__CACHE_DIR", folder)
            .env("ASPECTD__TRANSLATE__API_KEY", "hunter2"),
        "",
    )
}

/// Each record as its text with `[term|polarity]` in place of each aspect.
fn marked(ran: Ran) -> Vec<String> {
    let mark = |record: Value| {
        let mut text: Vec<String> = record["text"].as_str().unwrap().chars().map(String::from).collect();
        for aspect in record["aspects"].as_array().unwrap() {
            text[aspect["start"].as_u64().unwrap() as usize].insert(0, '[');
            text[aspect["end"].as_u64().unwrap() as usize - 1] +=
                &format!("|{}]", &aspect["polarity"].as_str().unwrap()[..3]);
        }
        text.concat()
    };
    ran.ok().events().into_iter().map(mark).collect()
}

fn with_english() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let aspects = json!([{"term": "soup", "polarity": "positive"}, {"term": "tea", "polarity": "negative"}]);
    let lost = json!({"text": "Bad wine", "aspects": [{"term": "wine", "polarity": "negative"}]});
    let records = [
        json!({"text": "Good soup, bad tea", "aspects": aspects}),
        lost,
        json!({"text": "$(touch x) [sic]", "aspects": []}),
    ];
    fs::write(folder.path().join("en.jsonl"), json_lines(records)).unwrap();
    folder
}

#[test]
fn projected_labels_survive_reordering_and_switch_both_ways() {
    let folder = with_english();
    let translator = r#"sed "s/Good \[soup\], bad (tea)/(Thé $TO) raté, bonne [soupe]/; s/\[wine\]/vin/""#;
    let ran =
        data(folder.path(), &["project", "en.jsonl", "--to", "fr,be", "--command", translator, "--out", "fr.jsonl"])
            .ok();
    assert!(
        ran.stderr.contains("fr: kept 2 of 3 sentences, and 1 of the 2 with aspects; 1 lost their marks"),
        "{ran:#?}"
    );
    assert_eq!(
        marked(data(folder.path(), &["convert", "fr.jsonl"]))[..2],
        ["[Thé fr|neg] raté, bonne [soupe|pos]", "$(touch x) [sic]"]
    );
    assert!(!folder.path().join("x").exists());

    let switched = |side| marked(data(folder.path(), &["switch", "fr.jsonl", "--sentences", side]));
    assert_eq!(switched("source"), ["Good [soupe|pos], bad [Thé fr|neg]", "Good [soupe|pos], bad [Thé be|neg]"]);
    assert_eq!(switched("target"), ["[tea|neg] raté, bonne [soup|pos]"; 2]);
    assert_eq!(switched("both").len(), 4);
    data(folder.path(), &["switch", "en.jsonl"]).ends(1, &["example 1", "aspectd data project"]);
    data(folder.path(), &["project", "en.jsonl", "--to", "fr", "--command", "head -1"])
        .ends(1, &["given 3 lines and gave back 1"]);
}

#[test]
fn projection_starts_from_the_language_of_the_data() {
    let folder = with_english();
    let record = json!({"lang": "fr-CA", "text": "Bon thé", "aspects": [{"term": "thé", "polarity": "positive"}]});
    fs::write(folder.path().join("a.jsonl"), record.to_string()).unwrap();
    let flags = ["project", "--to", "de", "--command", r#"sed "s/^/$FROM /""#, "a.jsonl"];
    assert_eq!(marked(data(folder.path(), &flags)), ["fr Bon [thé|pos]"]);
    data(folder.path(), &[&flags[..], &["en.jsonl"]].concat()).ends(2, &["--from"]);
}

#[test]
fn a_translator_that_loses_every_mark_fails_and_its_cache_is_named() {
    let folder = with_english();
    let project = || data(folder.path(), &["project", "en.jsonl", "--to", "de", "--command", "sed s/.*/ERROR/"]);
    project().ends(1, &["no sentence kept its marks in de"]);
    project().ends(1, &["3 lines are cached", "translations"]);
}

#[test]
fn a_sentence_that_lost_a_label_is_not_written_as_if_it_had_none() {
    let folder = tempfile::tempdir().unwrap();
    let lines = "Rude waiter####[['staff', 'x', 'negative']]\nGood tea####[['tea', 'x', 'positive']]\n";
    fs::write(folder.path().join("a.txt"), lines).unwrap();
    let ran = data(folder.path(), &["convert", "a.txt"]).ends(0, &["1 labels", "1 sentences"]);
    assert_eq!(marked(ran), ["Good [tea|pos]"]);
}

#[test]
fn a_service_is_asked_in_batches_retried_and_never_asked_twice() {
    for (flag, path) in [("--libretranslate", ""), ("--google", "/v2")] {
        let batches = Arc::new(Mutex::new(Vec::new()));
        let seen = batches.clone();
        let url = serve_http(axum::Router::new().fallback(move |uri: Uri, headers: HeaderMap, body: String| async move {
            let request: Value = serde_json::from_str(&body).unwrap();
            assert_eq!((&request["source"], &request["target"], &request["format"]), (&json!("en"), &json!("de"), &json!("text")));
            let lines: Vec<_> = request["q"].as_array().unwrap().iter().map(|line| line.as_str().unwrap().replace("tea", "Tee")).collect();
            let mut seen = seen.lock().unwrap();
            seen.push(lines.len());
            let answer = match uri.path() {
                _ if seen.len() == 1 => return (StatusCode::TOO_MANY_REQUESTS, String::new()),
                "/translate" if request["api_key"] == "hunter2" => json!({"translatedText": lines}),
                "/v2" if headers["x-goog-api-key"] == "hunter2" => json!({"data": {"translations": lines.iter().map(|line| json!({"translatedText": line})).collect::<Value>()}}),
                _ => return (StatusCode::FORBIDDEN, String::new()),
            };
            (StatusCode::OK, answer.to_string())
        }));
        let folder = tempfile::tempdir().unwrap();
        let record = |number: usize| json!({"text": format!("tea {}", number % 60), "aspects": [{"term": "tea", "polarity": "neutral"}]});
        fs::write(folder.path().join("en.jsonl"), json_lines((0..70).map(record))).unwrap();
        for _ in 0..2 {
            let projected =
                marked(data(folder.path(), &["project", "en.jsonl", "--to", "de", flag, &format!("{url}{path}")]));
            assert_eq!((projected.len(), &*projected[69]), (70, "[Tee|neu] 9"));
            assert_eq!(*batches.lock().unwrap(), [50, 50, 10]);
        }
        let refused = data(folder.path(), &["project", "en.jsonl", "--to", "de", flag, &format!("{url}/wrong")])
            .ends(1, &["403", "translate.api_key"]);
        assert!(!refused.stderr.contains("hunter2"));
    }
}

#[test]
fn a_real_model_translates_and_keeps_labels() {
    let mut command = aspectd();
    command.args([
        "data",
        "project",
        "--from",
        "en",
        "--to",
        "de",
        "--hub-model",
        "google-t5/t5-small",
        "--prompt",
        "translate {from} to {to}: ",
    ]);
    let projected = marked(run(command.arg(project("tests/fixtures/labelled/train.jsonl")), ""));
    assert!(projected.iter().any(|text| text.contains("[Brot|pos]")), "{projected:#?}");
}

#[test]
fn every_format_is_written_and_read_back() {
    let folder = tempfile::tempdir().unwrap();
    let aspects = json!([{"term": "l'eau & <gaz>", "polarity": "neutral"}, {"term": "服务", "polarity": "negative"}]);
    fs::write(
        folder.path().join("a.jsonl"),
        json!({"text": "👍 l'eau & <gaz>, 但服务慢", "aspects": aspects}).to_string(),
    )
    .unwrap();
    for format in ["jsonl", "semeval", "mabsa", "words"] {
        data(folder.path(), &["convert", "a.jsonl", "--to", format, "--out", format]).ok();
        let mut read = marked(data(folder.path(), &["convert", format])).concat();
        let mut expected = "👍 [l'eau & <gaz>|neu], 但[服务|neg]慢".to_owned();
        if format == "words" {
            (read, expected) = (read.replace(' ', ""), expected.replace(' ', ""));
        }
        assert_eq!(read, expected, "{format}");
    }
    data(folder.path(), &["convert", "a.jsonl", "--out", "./a.jsonl"]).ends(2, &["--out"]);
}

#[test]
fn fetch_shows_the_terms_and_keeps_only_files_that_match_their_checksums() {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("in/side.xml", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(b"packed").unwrap();
    let archive = archive.finish().unwrap().into_inner();
    let url = serve_http(axum::Router::new().fallback(move |uri: Uri| async move {
        match uri.path() {
            "/us/sets/abc/a%20b.xml" => (StatusCode::OK, b"plain".to_vec()),
            "/us/sets/abc/c.zip" => (StatusCode::OK, archive),
            _ => (StatusCode::NOT_FOUND, Vec::new()),
        }
    }));
    let set = |name: &str, files: &[[&str; 3]]| {
        let files: Vec<_> = files
            .iter()
            .map(|[place, path, content]| json!([place, path, hex::encode(Sha256::digest(content))]))
            .collect();
        format!(
            "[sets.{name}]\nabout = 'x'\ncredit = 'x'\nterms = 'Not for sale.'\nrepository = 'us/sets'\ncommit = 'abc'\nfiles = {}\n",
            json!(files)
        )
    };
    let sets = [
        set("good", &[["good/a.xml", "a b.xml", "plain"], ["good/c.xml", "c.zip!in/side.xml", "packed"]]),
        set("changed", &[["changed.xml", "a b.xml", "other"]]),
        set("gone", &[["gone.xml", "gone.xml", ""]]),
    ];
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("sets.toml"), format!("schema = 'aspectd.datasets/1'\n{}", sets.concat())).unwrap();
    let fetch = |name| data(folder.path(), &["fetch", name, "--mirror", &url, "--catalogue", "sets.toml"]);

    fetch("good").ends(0, &["Not for sale.", "2 files downloaded"]);
    fetch("good").ends(0, &["0 files downloaded and 2 already there"]);
    assert_eq!(fs::read(folder.path().join("data/good/c.xml")).unwrap(), b"packed");
    fetch("changed").ends(1, &["checksum"]);
    assert!(!folder.path().join("data/changed.xml").exists());
    fetch("gone").ends(1, &["404"]);
    fetch("unheard-of").ends(2, &["unheard-of"]);
    data(folder.path(), &["fetch"]).ends(0, &["semeval2016", "non-commercial", "m-absa"]);
}
