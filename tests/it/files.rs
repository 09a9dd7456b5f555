//! Files as people save them: each gives the reviews of the clean file, or says what is wrong.

use std::io::{Cursor, Write};

use aspectd_formats::InputSettings;
use aspectd_formats::files::{Entry, FileReader, Problem};

const CSV: &str = "id,text,lang\n1,\"Good soup, \"\"really\"\"\",en\n2,\"Très bon\nMerci\",fr\n3,好吃; 便宜,zh\n";
const JSONL: &str = "{\"id\":1,\"text\":\"Good soup, \\\"really\\\"\",\"lang\":\"en\"}\n{\"id\":2,\"text\":\"Très bon\\nMerci\",\"lang\":\"fr\"}\n{\"id\":3,\"text\":\"好吃; 便宜\",\"lang\":\"zh\"}\n";
const REVIEWS: [&str; 3] = ["1 en Good soup, \"really\"", "2 fr Très bon\nMerci", "3 zh 好吃; 便宜"];

/// Each review as `id lang text`, and each problem as `error: …`.
fn read(name: &str, content: impl Into<Vec<u8>>) -> Vec<String> {
    let describe = |entry: Result<Entry, Problem>| match entry {
        Ok(Entry { review, .. }) => {
            review.id.into_iter().chain(review.lang).chain([review.text]).collect::<Vec<_>>().join(" ")
        }
        Err(problem) => problem.to_string().replacen(name, "error", 1),
    };
    FileReader::new(InputSettings::default()).read(Cursor::new(content.into()), name).map(describe).collect()
}

#[track_caller]
fn assert_starts(found: Vec<String>, expected: &[&str]) {
    assert!(
        found.len() == expected.len()
            && found.iter().zip(expected).all(|(found, expected)| found.starts_with(expected)),
        "{found:#?}"
    );
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn encodings(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{feff}{text}");
    let little = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let (first, second) = text.as_bytes().split_at(text.len() / 2);
    let plain = [text, &marked, &text.replace('\n', "\r\n"), &text.replace('\n', "\r"), text.trim_end()]
        .map(|text| text.as_bytes().to_vec());
    [
        &plain[..],
        &[
            little(&marked),
            little(text),
            big,
            gzip(&little(&marked)),
            [gzip(first), gzip(second)].concat(),
            zstd::encode_all(text.as_bytes(), 1).unwrap(),
        ],
    ]
    .concat()
}

#[test]
fn every_saving_of_a_table_gives_the_same_reviews() {
    let separated = |separator: &str| {
        "id|text|lang\n1|\"Good soup, \"\"really\"\"\"|en\n2|\"Très bon\nMerci\"|fr\n3|\"好吃; 便宜\"|zh\n"
            .replace('|', separator)
    };
    let tables = [
        CSV.to_owned(),
        separated(";"),
        separated("\t"),
        separated("|"),
        separated(", "),
        format!("sep=;\n{}", separated(";")),
        format!("Export of March, all stores\n,,\n\n{CSV}\n,,\n"),
        format!("Text\n\n{CSV}"),
        CSV.replace("id,text,lang", " ID ,\"Text\",LANG"),
        CSV.replace("\n3,", "\n\n,,\nid,text,lang\n3,"),
        CSV.replace(",en\n", ",en,\n").replace(",fr\n", ",fr,\n").replace(",zh\n", ",zh,\n"),
    ];
    for table in tables {
        for (index, bytes) in encodings(&table).into_iter().enumerate() {
            for name in ["a.csv", "A.TSV", "a.txt", "a.csv.gz", "piped"] {
                assert_eq!(read(name, bytes.clone()), REVIEWS, "{name}, encoding {index} of {table:?}");
            }
        }
    }
}

#[test]
fn every_saving_of_json_gives_the_same_reviews() {
    let values: Vec<serde_json::Value> = JSONL.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let pretty: String = values.iter().map(|value| format!("{value:#}\n")).collect();
    let array = serde_json::Value::from(values);
    for json in [
        JSONL.to_owned(),
        format!("\n{}", JSONL.replace('\n', " \n\n")),
        array.to_string(),
        format!("{array:#}"),
        format!(r#"{{"total": 3, "data": {{"reviews": {array}}}}}"#),
        pretty,
    ] {
        for (index, bytes) in encodings(&json).into_iter().enumerate() {
            for name in ["a.json", "a.jsonl", "piped"] {
                assert_eq!(read(name, bytes.clone()), REVIEWS, "{name}, encoding {index} of {json:?}");
            }
        }
    }
}

#[test]
fn prose_is_not_taken_for_a_table_or_json() {
    for lines in [
        ["Good soup, bad wine", "Nice view, rude staff"],
        ["[Update] still good", "{sigh}"],
        ["好吃,便宜", "很慢,很贵"],
    ] {
        assert_eq!(read("piped", lines.join("\n\n")), lines);
    }
    assert_eq!(read("a.csv", "text\nGood soup, bad wine\n\"Great\" view\n"), ["Good soup, bad wine", "\"Great\" view"]);
    assert!(read("a.csv", "").is_empty() && read("a.json", "[]").is_empty());
}

#[test]
fn a_broken_record_spoils_no_other() {
    assert_starts(
        read("a.csv", "id,text\n1,\"open\n2,fine\n3,\"quoted\"\n"),
        &["error: line 2: a quote opens", "2 fine", "3 quoted"],
    );
    assert_starts(
        read("a.csv", "id,text\n1,one, two\n2,fine\n3\n"),
        &["error: line 2: the row has 3 cells", "2 fine", "error: line 4"],
    );
    assert_starts(read("a.csv", b"id,text\n1,caf\xe9\n2,fine\n"), &["error: line 2: not valid UTF-8", "2 fine"]);
    assert_starts(
        read("a.json", "[{\"text\": 1},\n{\"text\": \"a ] }\"},\n7, \"b\""),
        &["error: line 1: the field", "a ] }", "error: line 3", "b", "error: line 3: the file ends"],
    );
    assert_starts(
        read("a.txt", format!("{}\nfine", "x".repeat(6 << 20))),
        &["error: line 1: the record is longer", "fine"],
    );
}

#[test]
fn an_ambiguous_file_is_refused_with_the_cause() {
    for name in ["a.csv", "piped"] {
        assert_starts(
            read(name, "Stars,Words\n5,Good\n"),
            &["error: no column is named \"text\", among [\"Stars\", \"Words\"]; --text-field"],
        );
    }
    assert_starts(read("a.csv", "text,Text\na,b\n"), &["error: two columns are named"]);
    assert_starts(read("a.csv", b"PK\x03\x04rest"), &["error: this zip archive or workbook is damaged"]);
    assert_starts(read("a.csv", "Review,Comment\na,b\n"), &[r#"error: both "Review" and "Comment" could be the text"#]);
}

#[test]
fn a_named_encoding_is_used_and_a_cut_archive_is_an_error() {
    use crate::support::{aspectd, run};
    let events = run(aspectd().args(["analyze", "--encoding", "latin1"]), b"id;text\ncaf\xe9;Bon\n").ok().events();
    assert_eq!(events[0]["review_id"], "café");
    let archive = gzip(JSONL.as_bytes());
    run(aspectd().arg("analyze"), &archive[..archive.len() - 12]).ends(1, &["standard input"]);
}

#[test]
fn a_review_that_says_text_is_not_taken_for_the_header() {
    let lines = ["Great screen", "Fine for calls, text, and email", "Slow"];
    assert_eq!(read("a.txt", lines.join("\n")), lines);
    assert_eq!(read("a.csv", format!("text\n{}", lines.join("\n"))), lines);
    assert_starts(
        read("a.csv", "id,said,type\n1,Good,photo\n2,Bad,text\n3,Nice,video"),
        &["error: no column is named"],
    );
    assert_starts(read("a.txt", "Export\nid,said,stars\n1,Good,5\n2,Bad,1"), &["error: no column is named"]);
}

#[test]
fn a_stray_separator_quote_or_bracket_never_goes_unreported() {
    assert_starts(
        read("a.csv", "id,text,lang\n1,Good soup, bad wine,\n2,fine,en"),
        &["error: line 2: the row has 4 cells", "2 en fine"],
    );
    assert_starts(
        read("a.tsv", "id\ttext\n1\t\"Great\n2\tBad\n3\tScreen is 15\"\n"),
        &["1 \"Great", "2 Bad", "3 Screen is 15\""],
    );
    let json = "[\n{\"text\":\"a\"},\n{\"text\":\"15\" wide\"},\n{\"text\":\"d\"}\n]";
    assert_starts(
        read("a.json", json),
        &["a", "error: line 3: not valid JSON: expected `,` or `}`; the rest cannot be read"],
    );
}

#[test]
fn a_long_array_under_a_key_streams_whole_however_it_is_laid_out() {
    let reviews =
        (0..3000).map(|id| serde_json::json!({"id": id, "body": "Fine", "tags": ["a"], "html": "x".repeat(2000)}));
    let export = serde_json::json!({"page": 1, "errors": [], "items": Vec::from_iter(reviews), "next": null});
    for json in [export.to_string(), format!("{export:#}")] {
        assert_eq!(read("piped", json), Vec::from_iter((0..3000).map(|id| format!("{id} Fine"))));
    }
}

#[test]
fn an_archive_that_swells_without_end_is_refused() {
    let archive = zstd::encode_all(std::io::Read::take(std::io::repeat(b'a'), 200 << 20), 1).unwrap();
    assert_starts(read("a.zst", archive), &["error: the archive unpacks to over 800 times its size"]);
}

#[test]
fn columns_of_any_length_stay_aligned_and_a_reply_or_a_count_is_no_review() {
    let texts = Vec::from_iter((0..300).map(|id| format!("{id}{}", "!".repeat(5000))));
    let read_columns = read("a.json", serde_json::json!({"id": Vec::from_iter(0..300), "text": texts}).to_string());
    assert!(read_columns.into_iter().eq((0..300).map(|id| format!("{id} {}", texts[id]))));
    for (json, expected) in [
        (
            r#"{"id": 1, "message": "Cold", "replies": [{"text": "Thanks"}]}"#,
            &["error: line 1: the record has no text"][..],
        ),
        (r#"{"comment": "Exported", "reviews": [{"id": 1, "text": "Cold"}]}"#, &["1 Cold"]),
        (r#"{"a": {"b": {"items": [{"stars": 5}, {"body": "Cold"}]}}}"#, &["error: line 1, item 1", "Cold"]),
        (r#"{"0": {"text": "Cold"}, "1": {"text": "Hot"}}"#, &["Cold", "Hot"]),
        (r#"{"text": "Cold", "rating": 2, "liked": true, "disliked": 0}"#, &["Cold"]),
    ] {
        assert_starts(read("a.json", json), expected);
    }
    assert_eq!(read("a.csv", "text,rating,positive,negative\nCold,1,0.1,0.9\n"), ["Cold"]);
    assert_eq!(read("a.csv", "id,text,stars\n1,Cold,1\nTotal,,1\n"), ["1 Cold"]);
}
