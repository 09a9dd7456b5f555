//! Reading labelled data, and scoring on it.

use std::fs;

use aspectd_training::corpus::{self, HoldOut};
use serde_json::{Value, json};

use crate::support::{aspectd, json_lines, run};

/// Each example as `lang: text => term/polarity …`.
fn read(name: &str, content: &str) -> Result<Vec<String>, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), content).unwrap();
    let describe = |example: corpus::Example| {
        let labels =
            example.labels.iter().map(|label| format!(" {}/{}", label.span.of(&example.text), label.polarity.name()));
        format!("{}: {} =>{}", example.lang.as_deref().unwrap_or("?"), example.text, labels.collect::<String>())
    };
    corpus::read(&folder.path().join(name))
        .map(|examples| examples.into_iter().map(describe).collect())
        .map_err(|error| format!("{error:#}"))
}

#[test]
fn semeval_xml_is_read_with_its_quirks() {
    let xml = r#"<Reviews><sentence><text>Café &amp; tea, wine</text><Opinions>
        <Opinion target="TEA" polarity="positive" from="7" to="10"/><Opinion target="tea" polarity="positive" from="7" to="10"/>
        <Opinion target="NULL" polarity="negative" from="2" to="4"/><Opinion target="wine" polarity="conflict" from="12" to="16"/>
        <Opinion target="Café" polarity="neutral" from="-1" to="3"/></Opinions></sentence><sentence><text/></sentence></Reviews>"#;
    assert_eq!(read("set-nl-test.xml", xml).unwrap(), ["nl: Café & tea, wine => Café/neutral tea/positive"]);
}

#[test]
fn word_tags_and_mabsa_lines_are_read() {
    let words = "Red\tT-POS\tx\r\nwine\tT-POS\tx\r\nand\tO\r\n\r\n\r\ntea\tB-NEG\r\ncake\tB-NEG";
    assert_eq!(
        read("fr.txt", words).unwrap(),
        ["fr: Red wine and => Red wine/positive", "fr: tea cake => tea/negative cake/negative"]
    );
    let mabsa = "Steam, l'eau, Tea####[['tea', 'a b', 'POS'], ['l'eau', 'c', 'Neg'], ['NULL', 'd', 'POS'], ['gone', 'e', 'POS']]\n";
    assert_eq!(read("a.txt", mabsa).unwrap(), ["?: Steam, l'eau, Tea => l'eau/negative Tea/positive"]);
    assert_eq!(read("a.txt", r#"Good tea####[["tea", "a", "positive"]]"#).unwrap(), ["?: Good tea => tea/positive"]);
}

#[test]
fn a_wrong_label_is_refused_with_its_line() {
    let with =
        |aspect: Value| read("a.jsonl", &format!("\n{}", json!({"text": "é tea or tea, wine", "aspects": [aspect]})));
    assert_eq!(
        with(json!({"term": "wine", "polarity": "neutral"})).unwrap(),
        ["?: é tea or tea, wine => wine/neutral"]
    );
    for (aspect, cause) in [
        (json!({"term": "tea", "polarity": "neutral"}), "more than once"),
        (json!({"term": "tea", "start": 3, "end": 6, "polarity": "neutral"}), "code points"),
        (json!({"start": 5, "end": 99, "polarity": "neutral"}), "not a span"),
        (json!({"start": u64::MAX, "end": 2, "polarity": "neutral"}), "not a span"),
        (json!({"term": "wine", "polarity": "great"}), "polarity"),
    ] {
        let message = with(aspect).unwrap_err();
        assert!(message.contains("line 2") && message.contains(cause), "{message}");
    }
    assert!(
        read("a.jsonl", r#"{"schema": "aspectd.labelled/2", "text": "", "aspects": []}"#)
            .unwrap_err()
            .contains("aspectd.labelled/2")
    );
}

#[test]
fn a_translation_of_a_held_out_sentence_is_held_out() {
    let folder = tempfile::tempdir().unwrap();
    for (lang, lines) in [("en", "It ' s good !####[]\nBad####[]\n"), ("de", "Es ist gut!####[]\nSchlecht####[]\n")] {
        fs::create_dir(folder.path().join(lang)).unwrap();
        fs::write(folder.path().join(lang).join("train.txt"), lines).unwrap();
    }
    let mut hold_out = HoldOut::default();
    hold_out.extend(&[corpus::Example { text: "it's GOOD".to_owned(), ..Default::default() }]);
    let german = corpus::read(&folder.path().join("de/train.txt")).unwrap();
    assert_eq!(german.iter().map(|example| hold_out.contains(example)).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn eval_scores_by_language_and_polarity() {
    let example = |lang, text, term, polarity| json!({"lang": lang, "text": text, "aspects": [{"term": term, "polarity": polarity}]});
    let file = tempfile::NamedTempFile::new().unwrap();
    let examples = [
        example("en", "The soup was delicious.", "soup", "positive"),
        example("EN", "The waiter was rude.", "waiter", "positive"),
        example("fr", "Le service était lent.", "service", "negative"),
        json!({"lang": "de", "text": "Wir kamen am Montag.", "aspects": []}),
    ];
    fs::write(&file, json_lines(examples)).unwrap();
    let scores: Value =
        serde_json::from_str(&run(aspectd().args(["eval", "--json"]).arg(file.path()), "").ok().stdout).unwrap();
    let at = |path| scores.pointer(path).unwrap().as_f64().unwrap();
    assert_eq!([at("/languages/en/f1"), at("/languages/fr/f1"), at("/mean_f1")], [50.0, 100.0, 75.0]);
    assert_eq!(at("/f1_intervals/mean/value"), 75.0);
    assert_eq!(
        [at("/polarities/positive/recall"), at("/polarities/positive/precision"), at("/polarities/negative/precision")],
        [50.0, 100.0, 50.0]
    );
}

#[test]
fn the_report_compares_two_models_and_shows_errors_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let (data, report) = (folder.path().join("a.jsonl"), folder.path().join("report.html"));
    let example = json!({"lang": "<i>", "text": "The waiter was rude. <script>alert(1)</script>", "aspects": [{"term": "waiter", "polarity": "positive"}]});
    fs::write(&data, example.to_string()).unwrap();
    let ran =
        run(aspectd().args(["eval", "--json", "--against", "bundled", "--report"]).args([&report, &data]), "").ok();
    let scores: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(
        (&scores["errors"]["wrong_polarity"], &scores["against"]["f1_gain"]["mean"]),
        (&json!(1), &json!({"value": 0.0, "low": 0.0, "high": 0.0}))
    );
    let html = fs::read_to_string(report).unwrap();
    assert!(html.contains("The <u><mark>waiter</mark></u> was rude. &lt;script&gt;") && html.contains("<svg"));
    assert!(!html.contains("<script") && !html.contains("<i>"));
    run(aspectd().args(["eval", "--report"]).args([&data, &data]), "").ends(2, &["--report"]);
}
