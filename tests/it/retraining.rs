//! Small real retraining cycles: PyTorch, the bundled model, Apache Kafka and a registry.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    Broker, Daemon, Message, Ran, Registry, Topics, aspectd, bundle, eventually, json_lines, project, run, variables,
};

const TAUGHT: [&str; 10] = ["soup", "bread", "steak", "waiter", "wine", "music", "salad", "pasta", "beer", "cake"];
const UNSEEN: [&str; 4] = ["pizza", "coffee", "fish", "staff"];

/// Reviews in a slang that the bundled model cannot know. `meanings` are those of its two words.
fn slang(things: &[&str], meanings: [&str; 2]) -> Vec<Value> {
    let review = |thing, (word, polarity)| {
        let aspects = [json!({"term": thing, "polarity": polarity})];
        json!({"id": format!("{thing}-{word}"), "lang": "en", "text": format!("The {thing} was so {word}."), "aspects": aspects})
    };
    things
        .iter()
        .flat_map(|thing| ["zorpy", "blick"].into_iter().zip(meanings).map(move |word| review(thing, word)))
        .collect()
}

struct Shop {
    registry: Registry,
    topics: Topics,
    corrections: Topics,
    settings: Vec<String>,
    files: TempDir,
}

impl Shop {
    fn new() -> Self {
        let (files, corrections) = (tempfile::tempdir().unwrap(), Topics::new(Broker::shared(), 2));
        let held_out = files.path().join("held-out.jsonl");
        fs::write(&held_out, json_lines(slang(&UNSEEN, ["positive", "negative"]))).unwrap();
        let settings = vec![
            format!("retrain.recipe={}", project("config/recipes/smoke-retrain.toml").display()),
            format!("retrain.corrections_topic={}", corrections.input),
            format!("retrain.held_out={}", held_out.display()),
            // No test passes or fails on speed.
            "retrain.max_slowdown=1000".to_owned(),
        ];
        let topics = Topics::new(Broker::shared(), 2);
        Self { registry: Registry::in_a_folder(), topics, corrections, settings, files }
    }

    fn settings<'a>(&'a self, more: &[&'a str]) -> Vec<&'a str> {
        self.registry
            .settings(&self.settings.iter().map(String::as_str).chain(more.iter().copied()).collect::<Vec<_>>())
    }

    fn retrain(&self, more: &[&str]) -> Command {
        let mut command = self.topics.command("retrain", &self.settings(more));
        command.env("OMP_NUM_THREADS", "1");
        command
    }

    fn correct(&self, labelled: Vec<Value>) {
        let message = |example: Value| Message::new(example.to_string()).keyed(example["id"].as_str().unwrap());
        self.corrections.produce(labelled.into_iter().map(message));
    }
}

fn cycles(daemon: &Daemon, outcome: &str) -> u64 {
    daemon.metric(&format!(r#"aspectd_retrain_cycles_total{{outcome="{outcome}"}}"#))
}

#[test]
fn a_scheduled_cycle_learns_corrections_and_one_on_wrong_labels_is_rejected() {
    let shop = Shop::new();
    let Shop { registry, topics, .. } = &shop;
    shop.correct(slang(&TAUGHT, ["neutral"; 2]));
    shop.correct(slang(&[&TAUGHT[..], &["pizza", "tea"]].concat(), ["positive", "negative"]));
    shop.corrections.produce([Message::default().keyed("tea-blick")]);
    let review = |id: usize| json!({"id": id, "lang": "en", "text": format!("The {} was delicious.", ["soup", "ham", "pie", "rum", "jam"][id % 5])});
    topics.produce((0..10).map(|id| Message::new(review(id).to_string())));

    let settings = shop.settings(&["retrain.schedule=*/5 * * * * *", "evaluate.schedule=@daily"]);
    let mut replicas = [0, 1].map(|_| Daemon::start(topics, &settings));
    let own_f1 = |daemon: &Daemon| daemon.samples(r#"aspectd_held_out_f1_ratio{lang="en",set="own-dev"}"#).pop();
    replicas[0].wait_until("the live model is scored", |daemon| own_f1(daemon).is_some());
    let (before, mut sent) = (own_f1(&replicas[0]).unwrap(), 10);
    let logs = |replicas: &[Daemon; 2]| replicas[0].log() + &replicas[1].log();
    for stage in ["training a candidate", "epoch 1", "evaluating the candidate", "is live", "the cycle is skipped"] {
        // The child has the lowest priority, so it may have to wait for all the other tests.
        let has_ended = |log: &str| [stage, "error: ", "is rejected"].iter().any(|line| log.contains(line));
        let has_come = (0..10).any(|_| eventually(|| has_ended(&logs(&replicas)))) && logs(&replicas).contains(stage);
        assert!(has_come, "no {stage:?} in {}", logs(&replicas));
        topics.produce((sent..sent + 10).map(Message::review));
        sent += 10;
    }
    let version = registry.live().unwrap();
    for daemon in &mut replicas {
        daemon.wait_for_model(&version);
        daemon.wait_until("the new model scores better", |daemon| own_f1(daemon) > Some(before));
        daemon.wait_until("a cycle is skipped", |daemon| cycles(daemon, "skipped") > 0);
        assert_eq!([cycles(daemon, "promoted"), cycles(daemon, "failed")], [1, 0]);
        assert!(daemon.metric("aspectd_retrain_last_success_timestamp_seconds") > 0);
    }
    assert_eq!(logs(&replicas).matches("training a candidate").count(), 1);
    let report = &registry.json(&["show"])["report"];
    assert_eq!(report["corrections"], json!({"superseded": 20, "withdrawn": 1, "unreadable": 0}));
    assert_eq!([&report["data"]["corrections"]["examples"], &report["data"]["corrections"]["held_out"]], [21, 2]);
    assert_eq!(
        [&report["data"]["recent"]["examples"], &report["shadow"]["languages"]["en"]["same"]],
        [4, 1],
        "five texts"
    );
    replicas[0].catch_up(topics);
    let ids: BTreeSet<_> = topics.read(&topics.output).iter().map(|event| event.review_id().parse().unwrap()).collect();
    assert_eq!(ids, (0..sent).collect());
    replicas.iter_mut().for_each(Daemon::stop);

    let mut daemon = Daemon::start(topics, &shop.settings(&[]));
    shop.correct(slang(&TAUGHT, ["negative", "positive"]));
    let rejected = run(&mut shop.retrain(&[]), "").ends(3, &["the main score, F1 on own-dev, falls"]).stdout;
    assert_eq!(registry.json(&["show", rejected.trim()])["report"]["passed"], false);
    registry.models(&["promote", rejected.trim()]).ends(1, &["the gate rejected"]);
    daemon.wait_until("Prometheus knows", |daemon| cycles(daemon, "rejected") == 1);
    daemon.wait_for_model(&version);
    registry.models(&["rollback"]).ok();
    daemon.wait_for_model("default-");
}

#[test]
fn a_cycle_that_is_killed_at_any_stage_changes_nothing_and_the_next_waits_for_approval() {
    let shop = Shop::new();
    shop.correct(slang(&TAUGHT, ["positive", "negative"]));
    for stage in ["gathering the data", "epoch 1", "evaluating the candidate", "publishing the candidate"] {
        let mut child = shop.retrain(&[]).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(log.any(|line| line.contains(stage)), "{stage}");
        child.kill().unwrap();
        // The log ends only when the trainer has died too.
        log.for_each(drop);
        child.wait().unwrap();
        assert_eq!(shop.registry.live(), None, "{stage}");
    }
    // A passing fault of the registry costs no training either.
    let in_the_way = shop.registry.path("versions");
    let _ = fs::remove_dir_all(&in_the_way);
    fs::write(&in_the_way, "").unwrap();
    run(&mut shop.retrain(&[]), "").ends(1, &["cannot use the model registry"]);
    fs::remove_file(in_the_way).unwrap();
    let ran = run(&mut shop.retrain(&["retrain.approval=manual"]), "").ends(0, &["already trained", "waits for"]);
    assert_eq!(shop.registry.live(), None);
    shop.registry.models(&["promote", ran.stdout.trim()]).ok();

    // Neither a moved held-out file nor a test set is anything new to learn.
    let [moved, test] = ["moved.jsonl", "test.jsonl"].map(|name| shop.files.path().join(name));
    fs::rename(shop.files.path().join("held-out.jsonl"), &moved).unwrap();
    fs::write(&test, json_lines(slang(&["rice"], ["positive", "negative"]))).unwrap();
    let settings = [format!("retrain.held_out={}", moved.display()), format!("retrain.test={}", test.display())];
    run(&mut shop.retrain(&[&settings[0], &settings[1]]), "").ends(0, &["nothing has changed"]);
}

fn dull(name: &str) -> TempDir {
    bundle(name, |manifest| manifest["decoding"]["outside_bias"] = 50.into())
}

/// As if cycles had made these versions. `entry` is the newest of the registry's log.
fn mark_as_passed(registry: &Registry, entry: usize, versions: &[usize]) {
    let last = registry.path(&format!("log/{entry:010}.json"));
    let mut entry: Value = serde_json::from_slice(&fs::read(&last).unwrap()).unwrap();
    versions.iter().for_each(|index| entry["catalogue"]["versions"][index]["passed_gate"] = true.into());
    fs::write(last, entry.to_string()).unwrap();
}

fn retrain_on_wrong_labels(registry: &Registry) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let plain = |opening: &str, meanings| {
        let lines = json_lines(slang(&TAUGHT, meanings));
        lines.replace("zorpy", "good").replace("blick", "awful").replace("The ", opening)
    };
    let right = ["positive", "negative"];
    fs::write(folder.path().join("right.jsonl"), plain("Our ", right) + &plain("My ", right)).unwrap();
    fs::write(folder.path().join("wrong.jsonl"), plain("The ", ["negative", "positive"])).unwrap();
    let recipe = format!("retrain.recipe={}", project("config/recipes/smoke-retrain.toml").display());
    let own = ["retrain.held_out=right.jsonl", "retrain.corrections_files=wrong.jsonl", "retrain.sample_size=0"];
    let settings =
        registry.settings(&[&own[..], &[&recipe, "retrain.keep_versions=1", "retrain.max_slowdown=1000"]].concat());
    run(aspectd().arg("retrain").envs(variables(&settings)).env("OMP_NUM_THREADS", "1").current_dir(&folder), "")
}

#[test]
fn a_candidate_is_held_to_the_bundled_model_that_the_cycles_began_with() {
    let (registry, bundled) = (
        Registry::in_a_folder(),
        aspectd_inference::Bundle::builtin(aspectd_inference::Builtin::Default).unwrap().manifest.version,
    );
    registry.models(&["promote", &registry.publish(&dull("live"))]).ok();
    mark_as_passed(&registry, 2, &[0]);
    fs::write(registry.file_of("live", "report.json"), json!({"live": "other", "began_with": bundled}).to_string())
        .unwrap();
    retrain_on_wrong_labels(&registry).ends(3, &[&format!("on own-dev against {bundled}, en loses")]);
}

#[test]
fn a_candidate_that_beats_the_live_model_is_still_held_to_the_best_before_it() {
    let registry = Registry::in_a_folder();
    for bundle in [dull("stale"), bundle("best", |_| {}), dull("live")] {
        let version = registry.publish(&bundle);
        (version != "stale").then(|| registry.models(&["promote", &version]).ok());
    }
    mark_as_passed(&registry, 5, &[0, 2]);
    let ran = retrain_on_wrong_labels(&registry).ends(3, &["on own-dev against best, en loses"]);
    assert!(!ran.stderr.contains("the main score"));
    let kept = registry.json(&["list", "--json"])["versions"].take();
    assert_eq!(
        Vec::from_iter(kept.as_array().unwrap().iter().map(|one| &one["version"])),
        ["best", "live", ran.stdout.trim()]
    );
}

#[test]
fn a_missing_held_out_set_or_a_hung_trainer_fails_the_cycle() {
    let shop = Shop::new();
    run(&mut shop.retrain(&["retrain.held_out=absent.jsonl"]), "").ends(1, &["own-dev cannot be read"]);
    let empty = tempfile::tempdir().unwrap();
    run(shop.retrain(&["retrain.recipe="]).arg("--data").arg(empty.path()), "").ends(1, &["aspectd data fetch"]);
    let recipe = fs::read_to_string(project("config/recipes/smoke-retrain.toml")).unwrap();
    let file = empty.path().join("recipe.toml");
    let recipe = recipe.replace("../..", env!("CARGO_MANIFEST_DIR"));
    fs::write(&file, recipe.replace("[data.dev]", "[data.dev]\nlanguages = ['en', 'sw']")).unwrap();
    run(shop.retrain(&[]).arg("--recipe").arg(file), "").ends(1, &["no example in sw"]);

    let mut daemon =
        Daemon::start(&shop.topics, &shop.settings(&["retrain.schedule=* * * * * *", "retrain.timeout_ms=1"]));
    daemon.wait_until("the timeout counts", |daemon| cycles(daemon, "failed") > 3);
    assert!(daemon.log().contains("retrain.timeout_ms") && daemon.get("/readyz").is_some());
    assert_eq!(daemon.metric("aspectd_retrain_last_success_timestamp_seconds"), 0);
}

#[test]
fn the_least_confident_reviews_come_out_ready_to_correct() {
    let (samples, topics) = (project("config/sample-reviews.jsonl"), Topics::new(Broker::shared(), 2));
    let mut events = run(aspectd().arg("analyze").arg(&samples), "").ok().events();
    let weakest = |event: &Value| {
        let found = ["aspects", "implicit"].into_iter().flat_map(|list| event[list].as_array().unwrap());
        found.map(|aspect| aspect["confidence"].as_f64().unwrap()).reduce(f64::min).unwrap_or(0.4)
    };
    events.sort_by(|a, b| weakest(a).total_cmp(&weakest(b)));
    topics.produce(fs::read_to_string(&samples).unwrap().lines().map(Message::new));
    for files in [&[&samples][..], &[]] {
        let ran = run(topics.command("data", &[]).args(["uncertain", "--count", "3"]).args(files), "").ok();
        let ids: Vec<_> = ran.events().iter().map(|example| example["id"].clone()).collect();
        assert_eq!(ids, events[..3].iter().map(|event| event["review_id"].clone()).collect::<Vec<_>>());
        let file = tempfile::Builder::new().suffix(".jsonl").tempfile().unwrap();
        fs::write(&file, ran.stdout).unwrap();
        let scores = run(aspectd().args(["eval", "--json"]).arg(file.path()), "").ok().stdout;
        assert_eq!(serde_json::from_str::<Value>(&scores).unwrap()["overall"]["f1"], 100.0);
    }
}
