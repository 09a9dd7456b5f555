//! Dead letters: what becomes one, what stops the daemon instead, and how they come back.

use std::fs;

use aspectd_inference::{Bundle, bundle, kinds};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::daemon::DELIVERIES;
use crate::support::{Broker, Daemon, Message, Topics, copy_of_the_bundled_model, run};

fn codes(letters: &[Message]) -> Vec<&str> {
    letters.iter().map(|letter| &*letter.headers["aspectd.error.code"]).collect()
}

fn ids(topics: &Topics) -> Vec<String> {
    topics.read(&topics.output).iter().map(Message::review_id).collect()
}

#[test]
fn each_bad_record_becomes_a_dead_letter_and_its_neighbours_become_events() {
    let bad = [
        (b"{\"text\": \"secret \xff\"}".to_vec(), "invalid_utf8"),
        (b"{\"text\": \"secret".to_vec(), "invalid_json"),
        (b"".to_vec(), "invalid_json"),
        (br#"{"body": "secret"}"#.to_vec(), "missing_text"),
        (br#"{"text": ["secret"]}"#.to_vec(), "invalid_text"),
        (json!({"text": "secret ".repeat(15_000)}).to_string().into(), "text_too_long"),
        ("[".repeat(100_000).into(), "too_deep"),
        (b"\0\0\0\0\x01secret".to_vec(), "invalid_framing"),
    ];
    for delivery in DELIVERIES {
        let topics = Topics::new(Broker::shared(), 1);
        let pair = |(id, (value, _)): (usize, &(Vec<u8>, _))| {
            [Message::new(value.clone()).keyed("k").with_header("own", "kept"), Message::review(id)]
        };
        topics.produce(bad.iter().enumerate().flat_map(pair));
        let mut daemon = Daemon::start(&topics, &[delivery]);
        daemon.catch_up(&topics);
        assert_eq!(ids(&topics), (0..bad.len()).map(|id| id.to_string()).collect::<Vec<_>>());
        let letters = topics.read(&topics.dead_letters);
        assert_eq!(letters.len(), bad.len());
        for (index, (mut letter, (value, code))) in letters.into_iter().zip(&bad).enumerate() {
            assert!(!letter.headers.remove("aspectd.error.message").unwrap().is_empty());
            let expected = Message::new(value.clone())
                .keyed("k")
                .with_header("own", "kept")
                .with_header("aspectd.error.code", code);
            let expected = expected
                .with_header("aspectd.source.topic", &topics.input)
                .with_header("aspectd.source.partition", "0");
            assert_eq!(letter, expected.with_header("aspectd.source.offset", &(2 * index).to_string()));
        }
        assert_eq!(daemon.metric("aspectd_dead_letters_total{code=\"invalid_json\"}"), 2);
        assert!(!daemon.log().contains("secret"));
    }
}

#[test]
fn a_review_that_breaks_the_model_is_the_only_dead_letter_of_its_batch() {
    let (folder, mut original) =
        (copy_of_the_bundled_model(), Bundle::builtin(aspectd_inference::Builtin::Default).unwrap());
    // All bits set make the scales of this word's row not a number.
    let word = kinds::load(&original, Default::default()).unwrap().tokenizer.sentences("computer").unwrap()[0]
        .tokens
        .last()
        .unwrap()
        .id as usize;
    let row_bytes = original.manifest.width / 32 * 18;
    let mut words = original.read(bundle::WORDS).unwrap().to_vec();
    words[word * row_bytes..][..row_bytes].fill(0xff);
    original.manifest.files.insert(bundle::WORDS.to_owned(), hex::encode(Sha256::digest(&words)));
    fs::write(folder.path().join(bundle::WORDS), words).unwrap();
    fs::write(folder.path().join(bundle::MANIFEST), json!(original.manifest).to_string()).unwrap();

    let topics = Topics::new(Broker::shared(), 1);
    let text = |id: usize| if id == 7 { "computer" } else { ["good", "very good", "very good food"][id % 3] };
    topics.produce((0..30).map(|id| Message::new(json!({"id": id, "text": text(id)}).to_string())));
    Daemon::start(&topics, &[&format!("model.path={}", folder.path().display())]).catch_up(&topics);
    assert_eq!(ids(&topics), (0..30).filter(|&id| id != 7).map(|id| id.to_string()).collect::<Vec<_>>());
    assert_eq!(codes(&topics.read(&topics.dead_letters)), ["analysis_failed"]);
}

/// Small reviews, one whose event is over 4,000 bytes, and one that is over that itself.
fn oversized() -> Vec<Message> {
    let mut messages: Vec<_> = (0..40).map(Message::review).collect();
    messages[10] = Message::new(json!({"id": 10, "text": "The soup was delicious. ".repeat(60)}).to_string());
    messages[20] = Message::new(json!({"id": 20, "text": "Good", "meta": {"photo": "x".repeat(9000)}}).to_string());
    messages
}

#[test]
fn what_is_too_large_for_its_topic_still_makes_progress() {
    // With the second setting aspectd believes in a wrong limit, and hears of the real one from the broker.
    for (delivery, limit) in DELIVERIES
        .into_iter()
        .flat_map(|delivery| [(delivery, "output.max_message_bytes="), (delivery, "output.max_message_bytes=1000000")])
    {
        let topics = Topics::with_output_settings(Broker::shared(), 1, &[("max.message.bytes", "4000")]);
        topics.produce(oversized());
        Daemon::start(&topics, &[delivery, limit]).catch_up(&topics);
        assert_eq!(
            ids(&topics),
            (0..40).filter(|id| ![10, 20].contains(id)).map(|id| id.to_string()).collect::<Vec<_>>(),
            "{delivery} {limit}"
        );
        let letters = topics.read(&topics.dead_letters);
        assert_eq!(codes(&letters), ["event_too_large"; 2], "{delivery} {limit}");
        assert_eq!(letters[0].value, oversized()[10].value);
        assert_eq!(letters[1].headers["aspectd.original.omitted"], "true");
        assert_eq!(letters[1].json(), json!({"topic": topics.input, "partition": 0, "offset": 20}));
    }
}

#[test]
fn without_the_right_to_describe_a_refused_batch_repeats_and_reorders_nothing() {
    let topics = Topics::with_output_settings(Broker::shared(), 3, &[("max.message.bytes", "20000")]);
    // Each is smaller than the last, so that every one is news to the daemon.
    let padding = |id: usize| "x".repeat(if id % 150 == 70 { 40_000 - 10 * id } else { 0 });
    let review = |id| Message::new(json!({"id": id, "text": "Good", "meta": {"photo": padding(id)}}).to_string());
    topics.produce((0..600).map(|id| review(id).keyed((id % 10).to_string())));
    // A wrong limit stands for one that the broker would not tell.
    Daemon::start(&topics, &["output.max_message_bytes=1000000"]).catch_up(&topics);
    let mut found: Vec<usize> = ids(&topics).iter().map(|id| id.parse().unwrap()).collect();
    found.sort_by_key(|id| id % 10);
    let in_order = (0..10).flat_map(|key| (key..600).step_by(10)).filter(|&id| padding(id).is_empty());
    assert_eq!(found, Vec::from_iter(in_order));
    assert_eq!(codes(&topics.read(&topics.dead_letters)), ["event_too_large"; 4]);
}

#[test]
fn an_event_without_a_key_is_a_dead_letter_on_a_compacted_topic() {
    // With a limit, aspectd does not look at the topic, and hears of compaction from the broker.
    let limit = "output.max_message_bytes=1000000";
    for settings in [[DELIVERIES[0], "output.max_message_bytes="], [DELIVERIES[0], limit], [DELIVERIES[1], limit]] {
        let topics = Topics::with_output_settings(Broker::shared(), 1, &[("cleanup.policy", "compact")]);
        topics.produce([Message::review(0), Message::new(r#"{"text": "Good"}"#), Message::review(2)]);
        Daemon::start(&topics, &settings).catch_up(&topics);
        assert_eq!(ids(&topics), ["0", "2"]);
        assert_eq!(codes(&topics.read(&topics.dead_letters)), ["event_rejected"]);
    }
}

#[test]
fn a_topic_of_the_wrong_shape_stops_the_daemon_and_is_not_diverted() {
    for delivery in DELIVERIES {
        let topics = Topics::new(Broker::shared(), 1);
        topics.produce((0..1000).map(|id| Message::new(json!({"id": id, "body": "Good"}).to_string())));
        run(&mut topics.command("run", &[delivery]), "")
            .ends(1, &["200 of the last 200 records failed", "missing_text", "input.text_fields"]);
        Daemon::start(&topics, &[delivery, "input.text_fields=body"]).catch_up(&topics);
        let (events, letters) = (ids(&topics).len(), topics.read(&topics.dead_letters).len());
        assert!(letters < 200 && events + letters >= 1000, "{events} events, {letters} letters");
    }
}

#[test]
fn replay_sends_each_dead_letter_back_once_and_fetches_omitted_originals() {
    let mut topics = Topics::with_output_settings(Broker::shared(), 1, &[("max.message.bytes", "4000")]);
    let originals =
        [Message::new(r#"{"id": 0, "body": "Good"}"#).keyed("k").with_header("own", "kept"), oversized().remove(20)];
    topics.produce(originals.clone());
    Daemon::start(&topics, &[]).catch_up(&topics);

    let input = topics.input.clone();
    let place = |offset: usize| json!({"topic": input, "partition": 0, "offset": offset});
    let replay = |arguments: &[&str]| run(topics.command("replay", &[]).args(arguments), "").ok().stdout;
    assert_eq!(
        replay(&["--dry-run"]).split_whitespace().collect::<Vec<_>>().join(" "),
        "1 event_too_large 1 missing_text 2 waiting"
    );
    assert!(replay(&[]).contains("2 replayed") && replay(&[]).contains("0 replayed"));
    assert_eq!(
        topics.read(&topics.input)[2..],
        [0, 1].map(|offset| originals[offset]
            .clone()
            .with_header("aspectd.replayed", "true")
            .with_header("aspectd.replay.of", &place(offset).to_string()))
    );

    topics.output = Topics::new(Broker::shared(), 1).output;
    Daemon::start(&topics, &["input.text_fields=text,body"]).catch_up(&topics);
    assert_eq!(ids(&topics), ["0", "20"]);
    assert_eq!(topics.read(&topics.output)[1].json()["replay_of"], place(1));
}

#[test]
fn a_bad_stretch_of_a_topic_is_got_past_without_a_person() {
    for (delivery, good_ones) in DELIVERIES.into_iter().zip([300..350, 0..50]) {
        let topics = Topics::new(Broker::shared(), 1);
        topics.produce(
            (0..350).map(|id| if good_ones.contains(&id) { Message::review(id) } else { Message::new("junk") }),
        );
        Daemon::start(&topics, &[delivery]).catch_up(&topics);
        assert_eq!((ids(&topics).len(), topics.read(&topics.dead_letters).len()), (50, 300));
    }
}

#[test]
fn aspect_events_are_refused_a_compacted_topic() {
    let topics = Topics::with_output_settings(Broker::shared(), 1, &[("cleanup.policy", "compact")]);
    for (command, status) in [("check", 1), ("run", 2)] {
        run(&mut topics.command(command, &["output.events=aspect"]), "")
            .ends(status, &["is compacted", "output.events"]);
    }
}
