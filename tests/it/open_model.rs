//! The bundled model that a company may use: choosing it, and retraining it with no research data.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Broker, Daemon, Registry, Topics, aspectd, json_lines, project, run, variables};

fn manifest() -> Value {
    serde_json::from_slice(&fs::read(project("models/open/manifest.json")).unwrap()).unwrap()
}

#[test]
fn the_flag_and_the_setting_serve_it_until_a_version_is_live() {
    let (registry, version) = (Registry::in_a_folder(), manifest()["version"].take());
    let analyze = |flags: &[&str], settings: &[&str]| {
        let text = ["analyze", "--text", "La chambre était sale, mais le personnel est adorable."];
        run(aspectd().args(text).args(flags).envs(variables(settings)), "").ok().events().remove(0)
    };
    let (flag, setting) = (["--builtin", "open"], ["model.builtin=open"]);
    for event in [analyze(&flag, &[]), analyze(&[], &setting), analyze(&flag, &registry.settings(&[]))] {
        let found = event["aspects"].as_array().unwrap().iter().map(|one| json!([one["term"], one["polarity"]]));
        assert_eq!(Value::from_iter(found), json!([["chambre", "negative"], ["personnel", "positive"]]));
        assert_eq!(event["model"], version);
    }
    assert!(analyze(&["--builtin", "default"], &setting)["model"].as_str().unwrap().starts_with("default-"));
    registry.models(&["promote", &registry.publish(&crate::support::tiny_bundle("own"))]).ok();
    assert_eq!(analyze(&flag, &registry.settings(&[]))["model"], "own");
}

#[test]
fn its_manifest_records_open_terms_for_every_source() {
    let manifest = manifest();
    assert_eq!([&manifest["terms"], &manifest["recipe"]["encoder_terms"]], ["open"; 2]);
    for (name, data) in manifest["recipe"]["data"].as_object().unwrap() {
        assert_eq!(manifest["data"][name]["terms"], "open", "{name}");
        for file in data["files"].as_array().unwrap().iter().map(|file| file.as_str().unwrap()) {
            let open = ["../../models/corpus/", "opinions/open/", "mams/", "semeval2016/hotels-ar-"];
            assert!(open.iter().any(|folder| file.starts_with(folder)), "{file}");
        }
    }
}

#[test]
fn check_says_which_to_pick_and_needs_no_download_for_the_open_one() {
    let (topics, empty) = (Topics::new(Broker::shared(), 1), tempfile::tempdir().unwrap());
    let data = format!("train.data_dir={}", empty.path().display());
    let check = |builtin| run(&mut topics.command("check", &[builtin, &data, "evaluate.schedule=@daily"]), "");
    let (default, open) = (check("model.builtin=default").stdout, check("model.builtin=open").ok().stdout);
    assert!(default.contains("--builtin open") && default.contains("semeval-dev cannot be read"), "{default}");
    assert!(open.contains("may be used commercially") && open.contains("corpus-dev"), "{open}");
}

#[test]
fn retraining_keeps_it_open_and_refuses_what_would_not() {
    let (registry, folder) = (Registry::in_a_folder(), tempfile::tempdir().unwrap());
    let labelled = |opening: &str| {
        let things = ["soup", "bread", "steak", "wine", "salad", "pasta"].into_iter();
        json_lines(things.flat_map(|thing| {
            [("zorpy", "positive"), ("blick", "negative")].map(|(word, polarity)| {
                json!({"lang": "en", "text": format!("{opening} {thing} was so {word}."), "aspects": [{"term": thing, "polarity": polarity}]})
            })
        }))
    };
    // The built-in recipe, with a hundredth of the work.
    let small = fs::read_to_string(project("config/recipes/retrain-open.toml")).unwrap();
    let small = small.replace("count = 6000", "count = 60").replace("per_epoch = 1500", "per_epoch = 15");
    let small = small.replace("bundled = \"dev\"", "bundled = \"dev\"\ncount = 150");
    let mixed = small.replace("terms = \"open\"\n", "").replace("count = 60", "count = 60\nterms = \"research\"");
    let files = [
        ("small.toml", small),
        ("mixed.toml", mixed),
        ("fixes.jsonl", labelled("The")),
        ("own.jsonl", labelled("Our")),
    ];
    files.iter().for_each(|(name, content)| fs::write(folder.path().join(name), content).unwrap());
    let retrain = |recipe| {
        let own = ["retrain.corrections_files=fixes.jsonl", "retrain.held_out=own.jsonl", "retrain.sample_size=0"];
        let lenient = ["retrain.max_slowdown=1000", "retrain.tolerance=100", "train.data_dir=absent"];
        let settings = registry.settings(&[&own[..], &lenient, &[recipe]].concat());
        let mut command = aspectd();
        command.args(["retrain", "--builtin", "open"]).envs(variables(&settings)).env("OMP_NUM_THREADS", "1");
        run(command.current_dir(&folder), "")
    };
    retrain("retrain.recipe=mixed.toml").ends(2, &["data.corpus is for research only"]);

    let version = retrain("retrain.recipe=small.toml").ok().stdout;
    let stored: Value =
        serde_json::from_slice(&fs::read(registry.file_of(version.trim(), "manifest.json")).unwrap()).unwrap();
    assert_eq!([&stored["terms"], &stored["data"]["corrections"]["terms"]], ["open", "own"]);
    assert_eq!(registry.json(&["show"])["report"]["live"], manifest()["version"]);
    fs::write(folder.path().join("fixes.jsonl"), labelled("That")).unwrap();
    retrain("retrain.recipe=mixed.toml").ends(2, &["data.corpus is for research only"]);
}

#[test]
fn a_scheduled_cycle_starts_from_the_model_that_the_flag_chose() {
    let (topics, registry) = (Topics::new(Broker::shared(), 1), Registry::in_a_folder());
    // It states no terms, which only an open live model minds.
    let recipe = format!("retrain.recipe={}", project("config/recipes/smoke-retrain.toml").display());
    let settings = registry.settings(&[&recipe, "retrain.schedule=*/2 * * * * *", "retrain.sample_size=0"]);
    let checked = run(topics.command("check", &settings).args(["--builtin", "open"]), "").stdout;
    assert!(checked.contains("the model is to be open"), "{checked}");
    let mut daemon = Daemon::of("run --builtin open", &topics, &settings);
    daemon.wait_until("the cycle refuses", |daemon| daemon.log().contains("the model is to be open"));
}
