//! `aspectd analyze` on what shops, scrapers and databases export.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Ran, aspectd, project, run};

pub fn analyze(arguments: &str) -> Ran {
    run(aspectd().arg("analyze").args(arguments.split(' ')).current_dir(project("tests/fixtures/exports")), "")
}

fn column(ran: &Ran, pointer: &str) -> Value {
    ran.events().iter().map(|event| event.pointer(pointer).cloned()).collect()
}

/// Each event's aspects, such as `+soup -waiter`.
fn found(arguments: &str) -> Vec<String> {
    let signed = |aspect: &Value| {
        format!("{}{}", if aspect["polarity"] == "positive" { "+" } else { "-" }, aspect["term"].as_str().unwrap())
    };
    let of_event = |event: &Value| Vec::from_iter(event["aspects"].as_array().unwrap().iter().map(signed)).join(" ");
    analyze(arguments).ok().events().iter().map(of_event).collect()
}

#[test]
fn an_ordinary_export_needs_no_flag_and_a_flag_wins() {
    let ran = analyze("ordinary.csv")
        .ends(0, &[r#"text from "review", id from "review_id", date from "date", rating from "rating""#]);
    assert_eq!([column(&ran, "/review_id"), column(&ran, "/meta/rating")], [json!(["r1", "r2"]), json!([1, 5])]);
    assert_eq!(column(&ran, "/timestamp"), json!(["2026-03-01T00:00:00Z", "2026-03-02T00:00:00Z"]));
    assert_eq!(column(&analyze("ordinary.csv --id-field Rating --limit 1"), "/review_id"), json!(["1"]));

    let ran = analyze("play-console.csv").ends(0, &[r#"text from "Review Title" and "Review Text""#]);
    assert_eq!(column(&ran, "/lang"), json!(["en", "de", "zh-Hans", "iw"]));
    let ran = analyze("mongo-export.jsonl").ok();
    assert_eq!(column(&ran, "/timestamp"), json!(["2026-03-01T19:30:00Z"; 3].to_vec()));
    assert_eq!(ran.events()[2]["review_id"], "65f000000000000000000003");
    let ran = analyze("dates.jsonl").ok();
    assert_eq!(column(&ran, "/timestamp"), column(&ran, "/review_id"));
}

#[test]
fn each_shape_of_file_gives_all_its_reviews() {
    for (arguments, count) in [
        ("sheet.xlsx", 1),
        ("wrapped.json strings.json pandas-columns.json", 6),
        ("cp1254.csv --encoding windows-1254", 2),
        ("unquoted.tsv half-emoji.jsonl double-encoded.jsonl", 9),
        ("no-header.csv --no-header --text-field 2", 3),
        ("unquoted.tsv --sample 3", 3),
    ] {
        assert_eq!(analyze(arguments).ok().events().len(), count, "{arguments}");
    }
    let ran = analyze("spark-backslash.csv --quotes").ok();
    assert_eq!(column(&ran, "/meta/rating"), json!([1, 5, 1, 5]));
    assert!(ran.stdout.contains(r#"The \"fresh\" fish"#));
    let ran = analyze("reviews-per-place.jsonl --each user_reviews --text-field Description --meta-field title").ok();
    assert_eq!(column(&ran, "/meta/title"), json!(["Harbour Cafe", "Harbour Cafe", "Hill Inn"]));
    for (file, envelope, count) in
        [("connect-envelope", "connect", 1), ("cloudevents", "cloudevents", 2), ("debezium-mongo", "debezium", 1)]
    {
        let ran = analyze(&format!("{file}.jsonl --envelope {envelope}")).ok();
        assert_eq!(column(&ran, "/aspects/0/start"), json!(vec![4; count]), "{file}");
    }
}

#[test]
fn a_file_that_cannot_be_read_gets_one_message_with_the_cause() {
    for (file, cause) in [
        ("cp1254.csv --text-field Yorum", "--encoding"),
        ("nan.jsonl", "NaN"),
        ("python-dicts.json", "printed Python"),
        ("rating-only.jsonl", "input.text_optional"),
    ] {
        assert_eq!(analyze(file).ends(1, &[cause]).stderr.matches("error: ").count(), 1, "{file}");
    }
    let optional = run(aspectd().env("ASPECTD__INPUT__TEXT_OPTIONAL", "true").arg("analyze"), r#"{"id": 2}"#);
    assert_eq!(optional.ok().events().len(), 1);
}

#[test]
fn the_order_of_a_date_comes_from_the_file_or_a_flag_and_is_never_guessed() {
    let dates = |rows: &str, flags: &[&str]| {
        run(aspectd().arg("analyze").args(flags), format!("date,text\n03/01/2026,a\n{rows}")).ok()
    };
    assert_eq!(dates("25/01/2026,b", &[]).events()[0]["timestamp"], "2026-01-03T00:00:00Z");
    assert_eq!(dates("", &["--date-order", "month-first"]).events()[0]["timestamp"], "2026-03-01T00:00:00Z");
    let unsure = dates("04/01/2026,b", &[]);
    assert_eq!(
        (column(&unsure, "/timestamp"), unsure.stderr.matches("--date-order").count()),
        (json!([null, null]), 1)
    );
}

#[test]
fn liked_and_disliked_columns_give_bare_things_their_polarity() {
    let expected = ["+location +breakfast -bed -shower", "+Staff -Parking", ""];
    assert_eq!(found("pros-cons.csv"), expected);
    assert_eq!(found("pros-cons.csv --liked-field Negative --disliked-field Positive")[1], "+Parking -Staff");
    assert_eq!(analyze("pros-cons.csv").events()[2]["overall"], "positive");
}

#[test]
fn scraped_text_is_read_as_its_author_meant_it() {
    assert_eq!(
        found(
            "escaped-newlines.jsonl mojibake.jsonl tick-boxes.jsonl stretched-words.jsonl hashtags.jsonl cut-off.jsonl"
        ),
        [
            "-Service +Pizza",
            "+coffee -staff +terrace",
            "-staff -crÃªpes",
            "+cafÃ©",
            "-staff +food",
            "-Graphics +Music",
            "+pizza",
            "+food -service",
            "-Staff -Room",
            "+burgers +terrace"
        ]
    );
    assert_eq!(
        column(&analyze("latin-brand-language.jsonl mojibake.jsonl"), "/lang"),
        json!(["zh", "ja", "ru", "en", "fr"])
    );
}

#[test]
fn a_folder_gives_its_files_in_order_and_is_no_place_for_the_output() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("b")).unwrap();
    for (name, content) in
        [("b/x.csv", "id,review\n2,Fine"), ("a.jsonl", r#"{"id": 1, "text": ""}"#), ("_SUCCESS", ""), ("c.png", "")]
    {
        fs::write(folder.path().join(name), content).unwrap();
    }
    let path = folder.path().display();
    assert_eq!(column(&analyze(&path.to_string()).ends(0, &["c.png"]), "/review_id"), json!(["1", "2"]));
    analyze(&format!("{path} --out {path}/a.jsonl")).ends(2, &["--out"]);
}

#[test]
fn a_workbook_gives_each_sheet_of_reviews_and_one_past_the_limit_is_refused() {
    use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
    let (mut book, folder) = (Workbook::new(), tempfile::tempdir().unwrap());
    book.add_worksheet().set_name("Notes").unwrap().write(0, 0, "Exported on Monday").unwrap();
    for id in [1, 2] {
        let (sheet, day) = (book.add_worksheet(), ExcelDateTime::from_ymd(2026, 3, id).unwrap());
        sheet.write(0, 1, "Reviews").unwrap().write_row(2, 1, ["ID", "Date", "Review"]).unwrap();
        sheet.write(900_000, 1, id).unwrap().write(900_000, 3, 10).unwrap().write(1_000_000, 16_000, " ").unwrap();
        sheet.write_with_format(900_000, 2, day, &Format::new().set_num_format("mm/dd/yy")).unwrap();
    }
    let file = folder.path().join("a.xlsx");
    book.save(&file).unwrap();
    let ran = run(aspectd().arg("analyze"), fs::read(&file).unwrap()).ends(0, &[r#"the sheet "Notes""#]);
    assert_eq!(column(&ran, "/review_id"), json!(["1", "2"]));
    assert_eq!(column(&ran, "/timestamp"), json!(["2026-03-01T00:00:00Z", "2026-03-02T00:00:00Z"]));

    let mut archive = zip::ZipWriter::new(fs::File::create(&file).unwrap());
    archive.start_file("xl/workbook.xml", zip::write::SimpleFileOptions::default().compression_level(Some(1))).unwrap();
    std::io::copy(&mut std::io::Read::take(std::io::repeat(b' '), 129 << 20), &mut archive).unwrap();
    archive.finish().unwrap();
    analyze(file.to_str().unwrap()).ends(1, &["past the limit of 128 MB"]);
}
