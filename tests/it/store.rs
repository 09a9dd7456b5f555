//! `collect`, on SQLite and on PostgreSQL, from files and from Kafka.

use aspectd_core::review::Source;
use aspectd_store::keep::Change;
use aspectd_store::{Event, Store};
use serde_json::{Value, json};

use crate::support::events::{event, placed, rows};
use crate::support::{Broker, Daemon, Message, Postgres, Ran, Topics, aspectd, eventually, json_lines, project, run};

fn collect(store: &str, flags: &[&str], events: &[Value]) -> Ran {
    run(aspectd().args(["collect", "-", "--store", store]).args(flags), json_lines(events.to_vec()))
}

fn report(store: &str, flags: &[&str]) -> Value {
    serde_json::from_str(&run(aspectd().args(["report", "--json", "--store", store]).args(flags), "").ok().stdout)
        .unwrap()
}

fn in_both(test: impl Fn(&str)) {
    test(tempfile::tempdir().unwrap().path().join("store.db").to_str().unwrap());
    test(&Postgres::start().url());
}

fn review(id: &str, text: &str) -> Message {
    Message::new(json!({"id": id, "text": text}).to_string()).keyed(id)
}

#[track_caller]
fn wait_for(daemon: &mut Daemon, complaints: &[(&str, u64)]) {
    daemon.wait_until(&format!("the complaints are {complaints:?}"), |daemon| {
        daemon.json("/v1/report").is_some_and(|found| rows(&found["complaints"]) == complaints)
    });
}

#[test]
fn repeats_change_nothing_an_edit_replaces_and_a_new_taxonomy_regroups() {
    let odd =
        placed(event("odd\0", "en\0", &["-A {\0cold} [soup\0] '; --"]), 1, json!({"a\0": "b\0", "tags": ["x", "y"]}));
    let (first, edit) = (event(1, "en", &["-The [soup] was {cold}."]), event(1, "en", &["-The [waiter] was {rude}."]));
    let mut events = vec![first.clone(), first.clone(), first.clone(), edit, odd];
    events
        .extend((2..1200).map(|id| {
            placed(event(id, "de", &["-Der [Kellner] war {unhöflich}."]), id % 30, json!({"store": id % 3}))
        }));
    in_both(|store| {
        collect(store, &[], &events).ok();
        let found = report(store, &[]);
        assert_eq!(rows(&found["complaints"]), [("waiter: rude", 1199), ("soup: cold", 1)]);
        collect(store, &[], &events).ends(0, &["stored=0"]);
        collect(store, &[], std::slice::from_ref(&first)).ends(0, &["stored=0"]);
        assert_eq!(report(store, &[]), found);

        let regrouped = report(store, &["--taxonomy", "restaurant"]);
        assert_eq!((rows(&regrouped["complaints"])[0], report(store, &[])), (("service: rude", 1199), found));
        collect(store, &["--taxonomy", "restaurant"], &[]).ok();
        assert_eq!(report(store, &[]), regrouped);
        assert_eq!(report(store, &["--search", "UNHOFLICH", "--where", "store=1"])["reviews"], 399);
    });
}

#[test]
fn row_numbers_of_two_exports_are_not_edits() {
    let row = |id: &str, day, text| {
        let mut row = placed(event(day, "en", &[text]), day, json!({}));
        row["review_id"] = id.into();
        row
    };
    let reviews =
        |id| crate::support::events::answers([row(id, 40, "-{Cold} [soup]."), row(id, 1, "-{Rude} [staff].")], &[]);
    assert_eq!(reviews("1")["reviews"], 2);
    assert_eq!(rows(&reviews("gp:AOqpTOE")["complaints"]), [("soup: cold", 1)]);
}

#[test]
fn retention_deletes_old_reviews_and_their_words_leave_the_file() {
    let mut recent = event(2, "en", &["-The [soup] was {cold}."]);
    recent["timestamp"] = jiff::Timestamp::now().to_string().into();
    let mut old = event(1, "en", &["-The [zyzzyva] was {cold}."]);
    old["timestamp"] = "2020-01-01T00:00:00Z".into();
    in_both(|store| {
        let events = [old.clone(), recent.clone(), event(3, "en", &[])];
        collect(store, &[], &events).ok();
        let has_the_word = || {
            [store.to_owned(), format!("{store}-wal")]
                .iter()
                .flat_map(std::fs::read)
                .any(|bytes| bytes.windows(7).any(|it| it == b"zyzzyva"))
        };
        assert_eq!(has_the_word(), store.ends_with(".db"));
        let mut command = aspectd();
        run(
            command.args(["collect", "-", "--store", store]).env("ASPECTD__STORE__RETENTION_DAYS", "30"),
            json_lines(events),
        )
        .ok();
        let found = report(store, &[]);
        assert_eq!(
            (&found["reviews"], rows(&found["complaints"]), has_the_word()),
            (&json!(2), vec![("soup: cold", 1)], false)
        );
    });
}

#[test]
fn late_repeats_undo_neither_a_deletion_nor_what_was_written_after_it() {
    let source = |offset| Source { topic: "t".to_owned(), partition: 0, offset };
    let written = |offset, text| {
        let mut event = event(1, "en", &[text]);
        event["source"] = json!(source(offset));
        Change::Event(Box::new(Event::parse(event, Some(b"k")).unwrap()))
    };
    let (soup, staff) = (|| written(0, "-{Cold} [soup]."), || written(2, "-{Rude} [staff]."));
    let tombstone = || Change::Tombstone { key: b"k".into(), source: Some(source(1)) };
    for is_one_batch in [true, false] {
        let store = Store::temporary().unwrap();
        let labels = |changes: Vec<Change>| {
            let batches = if is_one_batch { vec![changes] } else { changes.into_iter().map(|it| vec![it]).collect() };
            batches.into_iter().for_each(|batch| drop(store.apply(batch, Default::default()).unwrap()));
            Vec::from_iter(store.answers(&Default::default()).unwrap().complaints.into_iter().map(|it| it.label))
        };
        assert!(labels(vec![soup(), tombstone(), soup()]).is_empty());
        assert_eq!(labels(vec![staff(), tombstone(), soup()]), ["staff: rude"]);
    }
}

#[test]
fn a_store_of_version_1_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("store.db");
    let mut packed =
        flate2::read::GzDecoder::new(std::fs::File::open(project("tests/fixtures/store-1.db.gz")).unwrap());
    std::io::copy(&mut packed, &mut std::fs::File::create(&store).unwrap()).unwrap();
    let store = store.to_str().unwrap();
    let before = report(store, &[]);
    assert_eq!(rows(&before["complaints"]), [("room: damp", 2), ("price: expensive", 1)]);
    assert_eq!(before["complaints"][0]["by"], json!({"rating": {"1": 1, "2": 1}, "store": {"lyon-2": 2}}));
    let again = run(aspectd().args(["collect", "--store", store]).arg(project("tests/fixtures/store-1.jsonl")), "");
    again.ends(0, &["stored=0"]);
    assert_eq!((report(store, &[]), Store::open(store).unwrap().labels().unwrap().len()), (before, 1));
}

#[test]
fn a_wrong_store_is_named_and_its_password_is_not() {
    let (server, folder) = (Postgres::start(), tempfile::tempdir().unwrap());
    let ask = |store: &str| run(aspectd().args(["report", "--store", store]).current_dir(&folder), "");
    ask("absent.db").ends(2, &["there is no store"]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    ask(project("README.md").to_str().unwrap()).ends(1, &["not a database"]);
    for mistyped in ["mysql://me:hunter2@host/db", "postgres:/me:hunter2@host/db"] {
        assert!(!ask(mistyped).ends(2, &["postgres://"]).stderr.contains("hunter2"));
    }
    let refused = ask(&server.url().replace("s3cret", "hunter2")).ends(1, &["password authentication failed"]);
    assert!(!refused.stderr.contains("hunter2"));

    let trusted = format!("sslrootcert={}", server.folder.path().join("server.crt").display());
    ask(&format!("{}?sslmode=verify-full", server.url())).ends(1, &["certificate"]);
    ask(&format!("{}?sslmode=verify-full&{trusted}", server.url())).ends(1, &["certificate"]);
    ask(&format!("{}?sslmode=verify-ca&{trusted}", server.url())).ends(2, &["there is no store"]);
    ask(&format!("{}?sslmode=verify-full&{trusted}", server.url().replace("127.0.0.1", "localhost")))
        .ends(2, &["there is no store"]);
}

#[test]
fn two_collectors_share_postgres_through_a_kill_of_each_and_of_the_database() {
    let (topics, server) = (Topics::new(Broker::shared(), 3), Postgres::start());
    let store = format!("store.url={}", server.url());
    let _daemon = Daemon::start(&topics, &["output.quotes=true", "kafka.delivery=exactly-once"]);
    let start = || Daemon::of("collect", &topics, &[&store, "http.api=true"]);
    let cold =
        |ids: std::ops::Range<u32>| topics.produce(ids.map(|id| review(&format!("r{id}"), "The soup was cold.")));
    let (mut first, mut second) = (start(), start());
    cold(0..300);
    wait_for(&mut first, &[("soup: cold", 300)]);

    server.control("kill").ok();
    cold(300..400);
    topics.produce([review("r1", "The waiter was rude."), Message::default().keyed("r2")]);
    second.wait_until("it fails", |daemon| daemon.metric("aspectd_store_failing") == 1);
    drop(first);
    server.control("start").ok();
    let mut third = start();
    for daemon in [&mut second, &mut third] {
        wait_for(daemon, &[("soup: cold", 398), ("waiter: rude", 1)]);
        daemon.wait_until("all is well", |it| {
            it.json("/v1/status").is_some_and(|it| it["behind"] == 0 && it["problem"].is_null())
        });
        assert!(!daemon.log().contains("s3cret") && !daemon.log().contains("soup"));
    }
    second.stop();
}

#[test]
fn the_page_of_run_has_its_quotes_after_a_restart_and_the_topic_has_none() {
    let topics = Topics::new(Broker::shared(), 2);
    topics.produce((0..24).map(|id| review(&format!("r{id}"), "Sadly, the soup was cold.")));
    let mut daemon = Daemon::start(&topics, &["http.api=true"]);
    wait_for(&mut daemon, &[("soup: cold", 24)]);
    daemon.stop();
    let mut daemon = Daemon::start(&topics, &["http.api=true"]);
    wait_for(&mut daemon, &[("soup: cold", 24)]);
    assert_eq!(daemon.json("/v1/report").unwrap()["complaints"][0]["quotes"], json!(["Sadly, the soup was cold."]));
    assert!(topics.read(&topics.output).iter().all(|event| !event.json().to_string().contains("Sadly")));
    let insights = daemon.json("/v1/insights").unwrap();
    let (top, recent) = (&insights["blamed"]["terms"][0], &insights["recent"][0]);
    assert_eq!([&insights["reviews"], &top["counts"]["negative"]], [24, 24]);
    assert_eq!(
        [&top["name"], &top["quotes"][0]["mention"]["before"], &recent["mentions"][0]["after"]],
        ["soup", "Sadly, the ", " was cold."]
    );
}

#[test]
fn a_correction_shows_at_once_reaches_retraining_and_goes_with_its_review() {
    let (topics, folder) = (Topics::new(Broker::shared(), 1), tempfile::tempdir().unwrap());
    let (store, corrections) = (folder.path().join("store.db"), Topics::new(Broker::shared(), 1));
    let settings =
        [format!("store.url={}", store.display()), format!("retrain.corrections_topic={}", corrections.input)];
    let mut daemon =
        Daemon::start(&topics, &["http.api=true", "taxonomy.preset=restaurant", &settings[0], &settings[1]]);
    topics.produce([review("a", "Nice try. The crème was cold and the waiter was rude.")]);
    daemon.wait_until("it is stored", |it| {
        it.json("/v1/reviews?complaint=food:+cold").is_some_and(|it| it["total"] == 1)
    });
    let listed = daemon.json("/v1/reviews").unwrap()["reviews"][0].take();
    let correct = |term: &str, correction: Value| {
        let mention = listed["mentions"].as_array().unwrap().iter().position(|it| it["term"] == term).unwrap_or(99);
        let request = json!({"review": listed["id"], "event_id": listed["event_id"], "mention": mention, "correction": correction});
        ureq::post(daemon.url("/v1/corrections"))
            .config()
            .http_status_as_error(false)
            .build()
            .send_json(request)
            .unwrap()
            .status()
    };
    assert_eq!(correct("crème", json!({"polarity": "positive", "category": "dessert"})), 200);
    assert_eq!(correct("waiter", json!({"removed": true})), 200);
    assert_eq!([correct("absent", json!({})), correct("waiter", json!({"polarity": "odd"}))], [404, 400]);
    assert!(matches!(ureq::post(daemon.url("/v1/corrections")).send("{}"), Err(ureq::Error::StatusCode(415))));
    let found = daemon.json("/v1/report").unwrap();
    assert!(
        !found["complaints"].to_string().contains("rude") && found["praise"].to_string().contains("\"dessert: "),
        "{found}"
    );

    let settings = aspectd_server::DaemonSettings {
        store: serde_json::from_value(json!({"url": store})).unwrap(),
        ..Default::default()
    };
    let stored = aspectd_server::answering::corrections(&settings).unwrap();
    let example = aspectd_training::corpus::parse_line(&stored[0]).unwrap();
    assert_eq!(
        Vec::from_iter(example.labels.iter().map(|it| (it.span.of(&example.text), it.polarity.name()))),
        [("crème", "positive")]
    );
    assert_eq!(corrections.read(&corrections.input).last().unwrap().json().to_string(), stored[0]);

    topics.produce([Message::default().keyed("a")]);
    assert!(eventually(|| corrections.read(&corrections.input).last().unwrap().value.is_none()));
    assert_eq!(daemon.json("/v1/report").unwrap()["reviews"], 0);
    assert!(aspectd_server::answering::corrections(&settings).unwrap().is_empty());
}

#[test]
fn a_rising_complaint_is_a_metric_with_no_words_of_a_review_and_a_public_page_takes_no_correction() {
    let topics = Topics::new(Broker::shared(), 1);
    let said = |id: usize| match id >= 300 && id.is_multiple_of(4) {
        true => vec!["-The [room] was {damp}.", "-[Zdenka] was {rude}."],
        false => vec!["+A {great} [location]."],
    };
    let events =
        (0..400).map(|id| placed(event(id, "en", &said(id)), id / 10, json!({"store": format!("s{}", id % 4)})));
    let output = Topics { input: topics.output.clone(), ..topics.clone() };
    output.produce(events.map(|event| Message::new(event.to_string())).chain([Message::new("no event")]));
    let folder = tempfile::tempdir().unwrap();
    let store = format!("store.url={}/store.db", folder.path().display());
    let mut daemon =
        Daemon::of("collect", &topics, &[&store, "metrics.meta_fields=store", "http.api=true", "http.public=true"]);
    daemon.wait_until("both rise", |it| {
        it.metric("aspectd_store_reviews") == 400 && it.metric("aspectd_rising_complaints") == 2
    });
    for label in ["room: damp", "other: rude"] {
        assert_eq!(
            daemon
                .samples(&format!(r#"aspectd_rising_complaint_ratio{{complaint="{label}",field="store",value="s0"}}"#)),
            [1.0]
        );
    }
    assert_eq!(daemon.metric(r#"aspectd_store_events_total{outcome="unreadable"}"#), 1);
    assert!(matches!(
        ureq::post(daemon.url("/v1/corrections")).send_json(json!({})),
        Err(ureq::Error::StatusCode(403))
    ));
}
