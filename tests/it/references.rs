//! Holds the reference pages to the code.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::support::{Broker, Daemon, Registry, Topics, aspectd, project, run};

fn quoted(text: &str) -> impl Iterator<Item = String> {
    text.split('`').skip(1).step_by(2).map(str::to_owned)
}

/// The names in the first column of a page's tables.
fn documented(page: &str) -> BTreeSet<String> {
    let page = fs::read_to_string(project(page)).unwrap();
    page.lines().filter_map(|line| line.strip_prefix('|')?.split('|').next()).flat_map(quoted).collect()
}

#[test]
fn the_metrics_page_lists_exactly_the_metrics_and_each_is_there_with_no_traffic() {
    let registry = Registry::in_a_folder();
    fs::create_dir_all(registry.path("")).unwrap();
    let cycles = r#"{"format": "aspectd.cycles/1", "f1": {"dev": {"candidate": {"en": 50}, "live": {"en": 40}}}}"#;
    fs::write(registry.path("cycles.json"), cycles).unwrap();
    let recipe = format!("retrain.recipe={}", project("config/recipes/smoke-retrain.toml").display());
    let settings =
        registry.settings(&["http.api=true", "metrics.meta_fields=store", "evaluate.schedule=@daily", &recipe]);
    let mut daemon = Daemon::start(&Topics::new(Broker::shared(), 1), &settings);
    daemon.wait_until("it has a partition and a score", |daemon| {
        ["aspectd_consumer_lag", "aspectd_held_out_f1"].iter().all(|name| !daemon.samples(name).is_empty())
    });
    let scrape = daemon.get("/metrics").unwrap();
    let names = scrape.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    let real: BTreeSet<_> = names.filter(|name| !name.starts_with("process_")).map(str::to_owned).collect();
    // It has a series only for a complaint that rises, which a test of the store shows.
    assert_eq!(documented("docs/metrics.md"), &real | &["aspectd_rising_complaint_ratio".to_owned()].into());
}

#[test]
fn the_events_page_shows_a_valid_event_with_every_field() {
    let page = fs::read_to_string(project("docs/formats.md")).unwrap();
    let example = page.split("```json").nth(2).unwrap().split("```").next().unwrap();
    let example: Value = serde_json::from_str(example).unwrap();
    crate::support::assert_valid("review-1.schema.json", std::slice::from_ref(&example));
    let mut real = run(aspectd().args(["analyze", "--text", "Le service était lent."]), "").ok().events().remove(0);
    real["source"] = Value::Null;
    let fields = |object: &Value| object.as_object().unwrap().keys().cloned().collect::<BTreeSet<_>>();
    assert_eq!([fields(&example), fields(&example["aspects"][0])], [fields(&real), fields(&real["aspects"][0])]);
}
