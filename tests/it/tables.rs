//! `aspectd analyze --to`, read back by other libraries: openpyxl, PyArrow and Python's `csv`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{aspectd, json_lines, project, python, run};

#[test]
fn each_opinion_is_a_row_beside_its_own_columns_and_text_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let reviews = json_lines([
        json!({"text": "Great soup, but a rude waiter.", "author": "=1+1", "stars": 3, "order": 12345678901234567890_u64}),
        json!({"text": "", "author": "007", "stars": 4.5, "@later": true}),
    ]);
    for (name, formula, stars) in
        [("a.csv", "'=1+1", json!("3")), ("a.xlsx", "=1+1", json!(3)), ("a.parquet", "=1+1", json!(3.0))]
    {
        let file = folder.path().join(name);
        run(aspectd().args(["analyze", "--out"]).arg(&file), &reviews).ok();
        let rows = run(Command::new(python()).arg(project("tests/table_reader.py")).arg(&file), "").ok().events();
        let cells = |name: &str| Value::from_iter(rows.iter().map(|row| row[name].as_str().unwrap_or_default()));
        assert_eq!(cells("aspectd_aspect"), json!(["soup", "waiter", ""]), "{name}");
        assert_eq!(cells("aspectd_opinion"), json!(["Great", "rude", ""]));
        assert_eq!(cells("author"), json!([formula, formula, "007"]));
        assert_eq!((&rows[1]["stars"], &rows[1]["order"]), (&stars, &json!("12345678901234567890")));
        assert_eq!(cells(if name == "a.csv" { "'@later" } else { "@later" }), json!(["", "", "true"]));
        assert_eq!(run(aspectd().arg("analyze").arg(&file), "").ok().events().len(), 3);
    }
}

#[test]
fn parquet_as_pyarrow_writes_it_gives_its_reviews_and_a_damaged_file_an_error() {
    let folder = tempfile::tempdir().unwrap();
    run(Command::new(python()).arg(project("tests/table_reader.py")).arg(folder.path()), "").ok();
    let events = run(aspectd().arg("analyze").arg(folder.path()), "").ok().events();
    assert_eq!(events.len(), 8);
    for pair in events.chunks(2) {
        assert_eq!((&pair[0]["aspects"][0]["term"], &pair[1]["aspects"]), (&json!("soup"), &json!([])));
        assert_eq!((&pair[0]["timestamp"], &pair[1]["review_id"]), (&json!("2026-03-01T19:30:00Z"), &json!("2")));
    }
    let whole = std::fs::read(folder.path().join("snappy.parquet")).unwrap();
    run(aspectd().arg("analyze"), &whole[..whole.len() / 2]).ends(1, &["standard input"]);
}
