//! `aspectd report`, on events as people save them. `tests/outside` opens the page in a browser.

use serde_json::{Value, json};

use crate::support::{Broker, Daemon, Message, Ran, Topics, aspectd, json_lines, project, run};

fn events(kind: &str) -> Vec<Value> {
    let reviews = project("tests/fixtures/restaurant-reviews.jsonl");
    run(
        aspectd()
            .env("ASPECTD__OUTPUT__IMPLICIT_EVENTS", "true")
            .args(["analyze", "--quotes", "--events", kind])
            .arg(reviews),
        "",
    )
    .ok()
    .events()
}

fn report(input: impl AsRef<[u8]>) -> Ran {
    run(aspectd().args(["report", "-", "--config"]).arg(project("config/restaurants.toml")), input)
}

#[test]
fn the_page_is_the_same_however_the_events_were_saved_or_repeated() {
    let (reviews, aspects) = (events("review"), events("aspect"));
    let (lines, body) = (json_lines(reviews.clone()), |ran: Ran| ran.stdout.split_once("<main>").unwrap().1.to_owned());
    let expected = body(report(&lines).ok());
    assert!(expected.contains("<b>24</b> reviews") && expected.contains("service: slow"));
    let utf16 = format!("\u{feff}{}", lines.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved: [Vec<u8>; 5] = [
        utf16,
        format!("{:#}", json!(reviews)).into(),
        format!("{lines}\nnull\n{lines}").into(),
        json_lines(aspects.clone()).into(),
        (lines.clone() + &json_lines(aspects)).into(),
    ];
    for (index, file) in saved.iter().enumerate() {
        assert!(body(report(file).ok()) == expected, "file {index}");
    }
    let cut = format!("{}\n{lines}", &lines[..lines.find("},{").unwrap() + 1]);
    assert!(body(report(cut).ends(1, &["line 1: not valid JSON", "leaves out 1 "])) == expected);
    report(r#"{"text": "Good soup."}"#).ends(1, &["`aspectd analyze` makes them"]);
}

#[test]
fn lists_in_meta_count_by_item_and_a_placeholder_time_is_no_time() {
    let mut events = events("review");
    events[0]["meta"] = json!({"tags": ["first-visit", "birthday"]});
    events[0]["timestamp"] = json!("0001-01-01T00:00:00Z");
    events[1]["meta"] = Value::Null;
    report(json_lines(events)).ends(0, &["By <bdi>tags", "first-visit", "birthday", "by day", "far from the rest: 1."]);
}

#[test]
fn equal_lines_of_two_exports_are_two_reviews_and_a_second_run_adds_none() {
    let analyze =
        |rows: &str| run(aspectd().arg("analyze"), format!("rating,text\n5,Lovely tea\n{rows}\n")).ok().stdout;
    report(["1,Cold soup", "2,Rude waiter", "1,Cold soup"].map(analyze).concat()).ends(0, &["<b>4</b> reviews"]);
}

#[test]
fn a_write_that_fails_leaves_the_earlier_report_whole() {
    let (folder, lines) = (tempfile::tempdir().unwrap(), json_lines(events("review")));
    let write = |limit: &str| {
        let script = format!("trap '' XFSZ; ulimit -f {limit}; exec \"$0\" report - --out page.html");
        let mut bash = std::process::Command::new("bash");
        run(
            bash.args(["-c", &script, env!("CARGO_BIN_EXE_aspectd")]).current_dir(&folder),
            lines.lines().next().unwrap(),
        )
    };
    write("unlimited").ok();
    let earlier = std::fs::read(folder.path().join("page.html")).unwrap();
    write("2").ends(1, &["cannot write page.html"]);
    assert!(std::fs::read(folder.path().join("page.html")).unwrap() == earlier);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_deleted_review_is_left_out_unless_it_is_written_again() {
    let review = |id, thing| Message::new(json!({"id": id, "text": format!("The {thing} was awful.")}).to_string());
    let deleted = |id| Message::default().keyed(id);
    for kind in ["output.events=review", "output.events=aspect"] {
        let topics = Topics::new(Broker::shared(), 1);
        let [soup, bread, steak] = [("a", "soup"), ("b", "bread"), ("c", "steak")].map(|(id, thing)| review(id, thing));
        let replayed =
            review("b", "cake").with_header("aspectd.replay.of", r#"{"topic":"t","partition":0,"offset":0}"#);
        // This one was written after its tombstone, and became a dead letter.
        let place = json!({"topic": topics.input, "partition": 0, "offset": 99}).to_string();
        let rewritten = review("d", "beer").with_header("aspectd.replay.of", &place);
        topics.produce([
            soup,
            bread,
            steak,
            deleted("b"),
            deleted("c"),
            review("c", "wine"),
            replayed,
            deleted("d"),
            rewritten,
        ]);
        Daemon::start(&topics, &[kind]).catch_up(&topics);
        let page = run(topics.command("report", &[]).arg("--from-topic"), "").ok().stdout;
        let shown =
            ["soup", "bread", "steak", "wine", "cake", "beer"].map(|thing| page.contains(&format!(">{thing}<")));
        assert_eq!(shown, [true, false, false, true, false, true], "{kind}");
        assert!(page.contains("<b>3</b> reviews") && page.contains("Deleted reviews left out: 3."));
    }
    report(json_lines(events("review")) + "null\n").ends(0, &["read the topic itself"]);
}

#[test]
fn a_file_is_written_as_its_name_says_and_a_formula_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let events = json_lines([crate::support::events::event(1, "en", &["-=1+1 the [soup] was {cold}."])]);
    let write = |name: &str| run(aspectd().args(["report", "-", "--out", name]).current_dir(&folder), &events);
    let [csv, xlsx, json] = ["a.CSV", "a.xlsx", "a.json"]
        .map(|name| (write(name).ok(), std::fs::read(folder.path().join(name)).unwrap()).1);
    let csv = String::from_utf8(csv).unwrap();
    assert!(
        csv.contains(r#""complaint","soup: cold","",1,1.0,"#) && csv.contains(r#""'=1+1 the soup was cold.""#),
        "{csv}"
    );
    assert!(zip::ZipArchive::new(std::io::Cursor::new(xlsx)).unwrap().by_name("xl/workbook.xml").is_ok());
    assert_eq!(serde_json::from_slice::<Value>(&json).unwrap()["complaints"][0]["label"], "soup: cold");
    write("a.pdf").ends(2, &[".html, .csv"]);
}
