//! `aspectd run` on Apache Kafka, when nothing is wrong.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Broker, Daemon, Message, Topics, aspectd, assert_valid, json_lines, project, run};

pub const DELIVERIES: [&str; 2] = ["kafka.delivery=at-least-once", "kafka.delivery=exactly-once"];

fn ids(topics: &Topics) -> Vec<String> {
    topics.read(&topics.output).iter().map(Message::review_id).collect()
}

#[test]
fn each_review_becomes_one_event_with_the_aspects_that_analyze_gives() {
    let files = ["config/sample-reviews.jsonl", "tests/fixtures/awkward-reviews.jsonl"]
        .map(|file| std::fs::read_to_string(project(file)).unwrap())
        .concat();
    let review =
        |(id, line): (usize, &str)| json!({"id": id, "text": serde_json::from_str::<Value>(line).unwrap()["text"]});
    let reviews: Vec<_> = files.lines().enumerate().map(review).collect();
    let by_id = |events: &[Value]| {
        events
            .iter()
            .map(|event| (event["review_id"].to_string(), event["aspects"].clone()))
            .collect::<BTreeMap<_, _>>()
    };
    let expected = by_id(&run(aspectd().arg("analyze"), json_lines(reviews.clone())).ok().events());
    for delivery in DELIVERIES {
        let topics = Topics::new(Broker::shared(), 3);
        topics.produce(reviews.iter().map(|review| Message::new(review.to_string())));
        let mut daemon = Daemon::start(&topics, &[delivery]);
        daemon.catch_up(&topics);
        let events: Vec<_> = topics.read(&topics.output).iter().map(Message::json).collect();
        assert_valid("review-1.schema.json", &events);
        assert_eq!((events.len(), by_id(&events)), (reviews.len(), expected.clone()));
        assert_eq!(daemon.metric("aspectd_reviews_total"), reviews.len() as u64);
        assert!(daemon.get("/healthz").is_some() && daemon.get("/readyz").is_some());
        daemon.stop();
    }
}

#[test]
fn keys_headers_and_tombstones_pass_through() {
    let topics = Topics::new(Broker::shared(), 1);
    let traced = |message: Message| {
        message.with_header("traceparent", "00-ab-cd-01").with_header("tenant", "a").with_header("cookie", "x")
    };
    topics.produce([
        traced(Message::new(r#"{"text": "Good"}"#).keyed("k")),
        Message::review("r"),
        traced(Message::default().keyed("k")),
    ]);
    Daemon::start(&topics, &["output.forward_headers=tenant"]).catch_up(&topics);
    let [keyed, unkeyed, tombstone] = &topics.read(&topics.output)[..] else { panic!("expected three records") };
    let forwarded = Message::default().keyed("k").with_header("traceparent", "00-ab-cd-01").with_header("tenant", "a");
    let placed = forwarded.clone().with_header("aspectd.source.topic", &topics.input);
    assert_eq!(
        *tombstone,
        placed.with_header("aspectd.source.partition", "0").with_header("aspectd.source.offset", "2")
    );
    assert_eq!((&keyed.key, &keyed.headers, keyed.review_id()), (&forwarded.key, &forwarded.headers, "k".to_owned()));
    assert_eq!(keyed.json()["source"], json!({"topic": topics.input, "partition": 0, "offset": 0}));
    assert!(keyed.json()["timestamp"].is_string());
    assert_eq!(unkeyed.key.as_deref(), Some(&b"r"[..]));
}

#[test]
fn a_second_reading_gives_the_same_events() {
    let mut topics = Topics::new(Broker::shared(), 1);
    topics.produce([Message::review(1), Message::review(1)]);
    Daemon::start(&topics, &[]).catch_up(&topics);
    topics.group += "-again";
    Daemon::start(&topics, &[]).catch_up(&topics);
    let events = topics.read(&topics.output);
    assert_eq!(events[..2], events[2..]);
    assert_ne!(events[0].json()["event_id"], events[1].json()["event_id"]);
}

#[test]
fn a_long_review_is_not_overtaken_by_later_ones_with_its_key() {
    let topics = Topics::new(Broker::shared(), 1);
    let review = |id: usize| json!({"id": id, "text": "Good tea and a fine view. ".repeat(if id.is_multiple_of(20) { 60 } else { id % 2 })});
    topics.produce((0..100).map(|id| Message::new(review(id).to_string()).keyed("one")));
    Daemon::start(&topics, &[]).catch_up(&topics);
    assert_eq!(ids(&topics), (0..100).map(|id| id.to_string()).collect::<Vec<_>>());
}

#[test]
fn sigterm_drains_so_that_a_restart_repeats_nothing() {
    for delivery in DELIVERIES {
        let topics = Topics::new(Broker::shared(), 1);
        topics.produce((0..3000).map(Message::review));
        let mut daemon = Daemon::start(&topics, &[delivery, "kafka.max_in_flight_records=200"]);
        daemon.wait_until("it is under way", |daemon| daemon.metric("aspectd_reviews_total") > 0);
        assert!(daemon.metric("aspectd_in_flight_records") <= 200);
        daemon.stop();
        assert_eq!(topics.lag(), Some(3000 - ids(&topics).len() as i64));
        Daemon::start(&topics, &[delivery]).catch_up(&topics);
        assert_eq!(ids(&topics), (0..3000).map(|id| id.to_string()).collect::<Vec<_>>());
    }
}

#[test]
fn every_codec_is_read_and_written() {
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        let topics = Topics::new(Broker::shared(), 1);
        topics.produce_with(codec, (0..50).map(Message::review));
        Daemon::start(&topics, &[&format!("kafka.properties.compression_type={codec}")]).catch_up(&topics);
        assert_eq!(ids(&topics).len(), 50, "{codec}");
    }
}

#[test]
fn plain_text_goes_in_and_an_event_for_each_aspect_comes_out() {
    for delivery in DELIVERIES {
        let topics = Topics::new(Broker::shared(), 1);
        topics.produce([Message::new("Great soup, but a rude waiter."), Message::new("..."), Message::new("")]);
        let settings =
            [delivery, "input.format=text", "output.events=aspect", "kafka.properties.queue_buffering_max_messages=1"];
        Daemon::start(&topics, &settings).catch_up(&topics);
        let events: Vec<_> = topics.read(&topics.output).iter().map(Message::json).collect();
        assert_valid("aspect-1.schema.json", &events);
        assert_eq!(events.iter().map(|event| &event["term"]).collect::<Vec<_>>(), ["soup", "waiter"]);
    }
}

#[test]
fn a_full_producer_pauses_the_partitions_and_keeps_its_place_in_the_group() {
    let topics = Topics::new(Broker::shared(), 2);
    topics.produce((0..8).map(Message::review));
    // Events linger for longer than the group allows between two polls.
    let group = ["kafka.properties.session_timeout_ms=6000", "kafka.properties.max_poll_interval_ms=6000"];
    let mut daemon = Daemon::start(
        &topics,
        &[group[0], group[1], "kafka.properties.linger_ms=9000", "kafka.max_in_flight_records=5"],
    );
    daemon.wait_until("it pauses", |daemon| daemon.metric("aspectd_paused") == 1);
    daemon.catch_up(&topics);
    assert_eq!(ids(&topics).len(), 8);
    assert_eq!((daemon.metric("aspectd_rebalances_total"), daemon.metric("aspectd_paused")), (1, 0));
}

#[test]
fn a_static_member_comes_back_without_a_rebalance_and_fences_its_double() {
    let topics = Topics::new(Broker::shared(), 2);
    let member = |name: &str| {
        Daemon::start(
            &topics,
            &[DELIVERIES[1], &format!("kafka.instance_id={name}"), "kafka.properties.session_timeout_ms=120000"],
        )
    };
    let has_one = |daemon: &Daemon| daemon.metric("aspectd_assigned_partitions") == 1;
    let (mut a, mut b) = (member("a"), member("b"));
    a.wait_until("a has one partition", has_one);
    b.wait_until("b has one partition", has_one);
    let rebalances = a.metric("aspectd_rebalances_total");
    drop(b);
    let mut b = member("b");
    topics.produce((0..40).map(|id| Message::review(id).keyed(id.to_string())));
    b.catch_up(&topics);
    assert_eq!((ids(&topics).len(), a.metric("aspectd_rebalances_total")), (40, rebalances));
    let _double = member("b");
    assert_eq!(b.exit_status(), 1);
    assert!(b.log().contains("kafka.instance_id"));
}

#[test]
fn check_and_run_name_a_missing_topic_or_broker() {
    let topics = Topics::new(Broker::shared(), 1);
    assert!(run(&mut topics.command("check", &[]), "").ok().stdout.contains("golden examples match"));
    let nobody = format!("kafka.brokers=127.0.0.1:{}", crate::support::free_port());
    for command in ["check", "run"] {
        let with = |setting| run(&mut topics.command(command, &[setting, "kafka.connect_timeout_ms=1"]), "");
        with("input.topics=absent").ends(1, &["the topic absent does not exist"]);
        with(&nobody).ends(1, &["cannot reach a Kafka broker at 127.0.0.1", "Connection refused"]);
    }
}

#[test]
fn under_kip_848_a_second_replica_with_one_id_waits_and_leaves_the_first_alone() {
    let topics = Topics::new(Broker::shared(), 1);
    let settings = [DELIVERIES[1], "kafka.instance_id=a", "kafka.consumer_properties.group_protocol=consumer"];
    let mut first = Daemon::start(&topics, &settings);
    first.wait_until("it has joined", |daemon| daemon.metric("aspectd_assigned_partitions") == 1);
    let mut second = Daemon::start(&topics, &settings);
    second.wait_until("it has been refused twice", |daemon| daemon.metric("aspectd_reconnections_total") > 1);
    topics.produce((0..10).map(Message::review));
    first.catch_up(&topics);
    assert_eq!(first.metric("aspectd_reconnections_total"), 0);
    first.stop();
    topics.produce((10..20).map(Message::review));
    second.catch_up(&topics);
    assert_eq!(ids(&topics).len(), 20);
}

#[test]
fn under_kip_848_a_rebalance_that_stands_still_is_noticed_and_a_settled_group_is_left_alone() {
    use rdkafka::consumer::{BaseConsumer, Consumer};
    let [stuck, settled] = [0, 1].map(|_| Topics::new(Broker::shared(), 2));
    // It goes on with its heartbeats, and never gives up a partition.
    let mut config = stuck.client();
    let deaf: BaseConsumer = config.set("group.id", &stuck.group).set("group.protocol", "consumer").create().unwrap();
    deaf.subscribe(&[&stuck.input]).unwrap();
    while deaf.assignment().unwrap().count() < 2 {
        deaf.poll(std::time::Duration::from_millis(100));
    }
    let [at_ease, mut waiting] =
        [&settled, &stuck].map(|topics| Daemon::start(topics, &["kafka.properties.group_protocol=consumer"]));
    waiting.wait_until("it notices", |daemon| daemon.log().contains("has stood still"));
    drop(deaf);
    waiting.wait_until("it has both", |daemon| daemon.metric("aspectd_assigned_partitions") == 2);
    assert_eq!(at_ease.metric("aspectd_reconnections_total"), 0);
}

#[test]
fn records_that_retention_took_before_they_were_read_are_counted() {
    let topics = Topics::new(Broker::shared(), 1);
    topics.produce((0..3).map(Message::review));
    let mut daemon = Daemon::start(&topics, &[]);
    daemon.catch_up(&topics);
    daemon.stop();
    topics.produce((3..12).map(Message::review));
    topics.expire_before(10);
    let mut daemon = Daemon::start(&topics, &[]);
    daemon.wait_until("the loss is counted", |daemon| daemon.metric("aspectd_expired_records_total") == 7);
    assert!(daemon.log().contains("offsets 3 to 9 of"));
}

/// With one broker, the crash has to fall between two requests. librdkafka's mock cluster gives
/// each request a broker of its own, so that only the second fails.
#[test]
fn a_commit_that_waits_for_the_group_coordinator_does_not_hold_up_a_stop() {
    use rdkafka::mocking::MockCoordinator;
    let cluster = rdkafka::mocking::MockCluster::new(2).unwrap();
    let topics = Topics::named(cluster.bootstrap_servers(), 1);
    for topic in [&topics.input, &topics.output, &topics.dead_letters] {
        cluster.create_topic(topic, 1, 1).unwrap();
        cluster.partition_leader(topic, 0, Some(1)).unwrap();
    }
    cluster.coordinator(MockCoordinator::Transaction(format!("{}-a", topics.group)), 1).unwrap();
    cluster.coordinator(MockCoordinator::Group(topics.group.clone()), 2).unwrap();
    let settings = ["kafka.instance_id=a", "kafka.drain_timeout_ms=1000", "output.max_message_bytes=100000"];
    let mut daemon = Daemon::start(&topics, &[&settings[..], &[DELIVERIES[1]]].concat());
    topics.produce([Message::review(0)]);
    daemon.wait_until("a transaction is committed", |daemon| daemon.metric("aspectd_reviews_total") == 1);
    cluster.broker_down(2).unwrap();
    topics.produce([Message::review(1)]);
    daemon.wait_until("the next event is written", |_| topics.read(&topics.output).len() == 2);
    daemon.signal("TERM");
    assert_eq!(daemon.exit_status(), 1);
    assert!(daemon.log().contains("stopped before it could send offsets"));
}

#[test]
fn under_kip_848_a_heartbeat_that_timed_out_is_followed_by_a_rejoining_that_repeats_nothing() {
    let cluster = rdkafka::mocking::MockCluster::new(1).unwrap();
    let topics = Topics::named(cluster.bootstrap_servers(), 1);
    for topic in [&topics.input, &topics.output, &topics.dead_letters] {
        cluster.create_topic(topic, 1, 1).unwrap();
    }
    let mut daemon =
        Daemon::start(&topics, &["kafka.properties.group_protocol=consumer", "output.max_message_bytes=100000"]);
    topics.produce([Message::review(0)]);
    daemon.catch_up(&topics);
    cluster.broker_round_trip_time(1, std::time::Duration::from_secs(8)).unwrap();
    daemon.wait_until("a heartbeat times out", |daemon| daemon.log().contains("REQTMOUT"));
    cluster.broker_round_trip_time(1, std::time::Duration::ZERO).unwrap();
    daemon.wait_until("it rejoins", |daemon| daemon.log().contains("may have assigned partitions"));
    topics.produce([Message::review(1)]);
    daemon.catch_up(&topics);
    assert_eq!(ids(&topics), ["0", "1"]);
}
