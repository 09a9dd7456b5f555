//! What an operator sees: metrics and logs. `tests/outside` has a real Prometheus query them.

use serde_json::{Value, json};

use crate::support::{Broker, Daemon, Message, Topics, project};

const LAG: &str = "aspectd_consumer_lag_records{";

#[test]
fn a_partitions_lag_goes_with_the_partition() {
    let topics = Topics::new(Broker::shared(), 2);
    let mut first = Daemon::start(&topics, &[]);
    first.wait_until("both partitions show", |daemon| daemon.samples(LAG) == [0.0; 2]);
    let mut second = Daemon::start(&topics, &[]);
    second.wait_until("each shows one", |second| [&first, second].iter().all(|daemon| daemon.samples(LAG).len() == 1));
}

#[test]
fn input_cannot_grow_labels_and_json_logs_hold_no_review() {
    let topics = Topics::new(Broker::shared(), 1);
    let review =
        |n| json!({"text": "Rude waiters.", "lang": format!("en-x{n}"), "meta": {"store": format!("\"{n}\n")}});
    topics.produce((0..20).map(|n| Message::new(review(n).to_string())).chain([Message::new("Rude waiters.")]));
    let taxonomy = format!("taxonomy.file={}", project("config/restaurants.toml").display());
    let settings = ["metrics.meta_fields=store", "metrics.max_meta_values=3", "log.format=json", &taxonomy];
    let mut daemon = Daemon::start(&topics, &settings);
    daemon.catch_up(&topics);
    assert_eq!(daemon.samples("aspectd_reviews_total"), [20.0, 0.0]);
    assert_eq!(daemon.metric(r#"aspectd_category_aspects_total{category="service",polarity="negative"}"#), 20);
    assert_eq!(daemon.samples(r#"aspectd_meta_aspects_total{category="service""#), [1.0, 1.0, 1.0, 17.0]);
    daemon.stop();
    let lines: Vec<Value> = daemon.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["level"] == "INFO" && line["device"] == "cpu"));
    assert!(!daemon.log().contains("Rude"));
}
