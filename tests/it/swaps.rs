//! A running daemon follows the registry.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::{Value, json};

use crate::support::{Broker, Daemon, Message, Registry, Topics, bundle};

const SENTENCES: usize = 12;

#[test]
fn a_swap_under_load_loses_nothing_and_gives_each_review_to_one_model() {
    let (registry, topics) = (Registry::in_a_folder(), Topics::new(Broker::shared(), 2));
    registry.publish(&bundle("silent", |manifest| manifest["decoding"]["outside_bias"] = 100.into()));
    let mut daemon = Daemon::start(&topics, &registry.settings(&["kafka.delivery=exactly-once"]));
    daemon.wait_for_model("default-");
    // Sentences of unequal length go into different batches.
    let text: String = (0..SENTENCES).map(|n| format!("The soup was {}delicious. ", "very ".repeat(n % 4))).collect();
    let mut sent = 0;
    let mut send = || {
        topics.produce((sent..sent + 10).map(|id| Message::new(json!({"id": id, "text": text}).to_string())));
        sent += 10;
    };
    for (change, version) in [(&["promote", "silent"][..], "silent"), (&["rollback"], "default-")] {
        send();
        registry.models(change).ok();
        daemon.wait_until(&format!("{version} serves"), |daemon| {
            if daemon.metric("aspectd_queued_reviews") < 10 {
                send();
            }
            daemon.metric(&format!(r#"aspectd_model_info{{device="cpu",version="{version}"#)) == 1
        });
        send();
        daemon.catch_up(&topics);
    }
    let events: Vec<_> = topics.read(&topics.output).iter().map(Message::json).collect();
    let ids: BTreeSet<_> = events.iter().map(|event| event["review_id"].as_str().unwrap().parse().unwrap()).collect();
    assert_eq!((events.len(), ids), (sent, (0..sent).collect()));
    let mut counts = BTreeMap::<_, BTreeSet<_>>::new();
    for event in &events {
        counts.entry(event["model"] == "silent").or_default().insert(event["aspects"].as_array().unwrap().len());
    }
    assert_eq!(counts, [(false, [SENTENCES].into()), (true, [0].into())].into());
    assert_eq!(daemon.metric(r#"aspectd_model_swaps_total{outcome="swapped"}"#), 2);
}

#[test]
fn a_bundle_that_cannot_serve_is_refused_and_the_old_model_goes_on() {
    let (registry, topics) = (Registry::in_a_folder(), Topics::new(Broker::shared(), 1));
    for version in ["good", "damaged", "newer"] {
        registry.publish(&bundle(version, |_| ()));
    }
    registry.models(&["promote", "good"]).ok();
    let mut daemon = Daemon::start(&topics, &registry.settings(&[]));
    daemon.wait_for_model("good");

    // `promote` would refuse both, so they are spoilt after it, while the daemon is frozen.
    let damage = || fs::write(registry.file_of("damaged", "words.q4"), "cut short").unwrap();
    let as_a_later_release_would = || {
        let file = registry.file_of("newer", "manifest.json");
        let (old, new) = (fs::read(&file).unwrap(), r#"{"format": "aspectd.bundle/2"}"#);
        fs::write(file, new).unwrap();
        let entry = registry.path("log").read_dir().unwrap().map(|entry| entry.unwrap().path()).max().unwrap();
        let checksum = |bytes: &[u8]| hex::encode(<sha2::Sha256 as sha2::Digest>::digest(bytes));
        let changed = fs::read_to_string(&entry).unwrap().replace(&checksum(&old), &checksum(new.as_bytes()));
        fs::write(entry, changed).unwrap();
    };
    let cases: [(_, &dyn Fn(), _); 2] =
        [("damaged", &damage, "does not match its checksum"), ("newer", &as_a_later_release_would, "upgrade aspectd")];
    for (count, (version, spoil, cause)) in (1..).zip(cases) {
        daemon.signal("STOP");
        registry.models(&["promote", version]).ok();
        spoil();
        daemon.signal("CONT");
        daemon.wait_until("it is refused", |daemon| {
            daemon.metric(r#"aspectd_model_swaps_total{outcome="refused"}"#) == count
                && daemon.metric("aspectd_model_refused") == 1
        });
        assert!(daemon.log().contains(cause));
    }
    Daemon::start(&Topics::new(Broker::shared(), 1), &registry.settings(&[])).wait_for_model("good");

    fs::rename(registry.path("log"), registry.path("unmounted")).unwrap();
    daemon.wait_until("the loss is seen", |daemon| daemon.metric("aspectd_registry_errors_total") > 0);
    topics.produce([Message::review(1)]);
    daemon.catch_up(&topics);
    assert_eq!(topics.read(&topics.output)[0].json()["model"], Value::from("good"));
}
