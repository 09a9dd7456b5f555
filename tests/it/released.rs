//! What version 0.1.0 wrote still opens. Its own binary made `tests/fixtures/released`.

use std::collections::HashSet;
use std::fs;
use std::process::Command;

use apache_avro::Schema;
use apache_avro::schema_compatibility::SchemaCompatibility;
use aspectd_formats::{EventKind, schemas};
use aspectd_registry::{Outcome, Registry};
use serde_json::Value;

use crate::support::{aspectd, project, run};

/// A copy, since a test may write to the registry.
fn released() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    run(Command::new("cp").arg("-R").arg(project("tests/fixtures/released/.")).arg(folder.path()), "").ok();
    folder
}

fn call(folder: &tempfile::TempDir, arguments: &[&str]) -> String {
    run(aspectd().current_dir(folder).args(["--config", "settings.toml"]).args(arguments), "").ok().stdout
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// Later releases may add fields, and another CPU's kernels may round a confidence another way.
#[track_caller]
fn assert_holds(now: &Value, then: &Value) {
    match (now, then) {
        (_, Value::Object(fields)) => fields.iter().for_each(|(name, field)| assert_holds(&now[name], field)),
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_holds(now, then))
        }
        _ if then.is_f64() => {
            assert!((now.as_f64().unwrap() - then.as_f64().unwrap()).abs() < 0.02, "{now} was {then}")
        }
        _ => assert_eq!(now, then),
    }
}

#[test]
fn its_settings_and_its_registrys_live_bundle_give_its_events() {
    let folder = released();
    let (now, then) =
        (call(&folder, &["analyze", "reviews.jsonl"]), fs::read_to_string(folder.path().join("events.jsonl")).unwrap());
    assert!(then.contains("\"category\":\"food\""));
    assert_holds(&now.lines().map(json).collect(), &then.lines().map(json).collect());
    assert!(call(&folder, &["report", "events.jsonl"]).contains("bread"));
}

#[test]
fn its_registry_shows_the_same_history_and_gate_report_and_rolls_back() {
    let folder = released();
    let then = json(&fs::read_to_string(folder.path().join("show.json")).unwrap());
    assert_eq!(then["report"]["format"], "aspectd.gate/1");
    assert_holds(&json(&call(&folder, &["models", "show"])), &then);
    call(&folder, &["models", "rollback"]);
    let list = json(&call(&folder, &["models", "list", "--json"]));
    assert_eq!(list["live"], list["versions"][0]["version"]);
}

#[test]
fn its_cycle_log_is_read_and_goes_on_and_its_bundle_retrains() {
    let folder = released();
    let mut model = aspectd::settings::load(Some(&folder.path().join("settings.toml"))).unwrap().model;
    model.registry = Some(folder.path().join("registry").display().to_string());
    let cycles = || Registry::open(&model).unwrap().cycles().unwrap();
    assert_eq!((cycles().last_outcome, cycles().f1["dev"].live.contains_key("mean")), (Some(Outcome::Promoted), true));

    let mut retrain = aspectd();
    retrain.current_dir(&folder).args(["--config", "settings.toml", "retrain", "--force", "--recipe"]);
    let ran = run(retrain.arg(project("config/recipes/smoke-retrain.toml")).env("OMP_NUM_THREADS", "1"), "");
    assert!([0, 3].contains(&ran.status), "{ran:?}");
    assert_eq!(cycles().counts.values().sum::<u64>(), 2);
    let versions = json(&call(&folder, &["models", "list", "--json"]))["versions"].clone();
    assert_eq!(
        versions.as_array().unwrap().iter().map(|one| one["version"].to_string()).collect::<HashSet<_>>().len(),
        3
    );
}

#[test]
fn its_avro_events_and_todays_can_each_be_read_with_the_others_schema() {
    for (name, kind) in [("review", EventKind::Review), ("aspect", EventKind::Aspect)] {
        let then = fs::read_to_string(project(&format!("tests/fixtures/released/{name}-1.avsc"))).unwrap();
        let (then, now) = (Schema::parse_str(&then).unwrap(), Schema::parse(schemas::avro_schema(kind)).unwrap());
        SchemaCompatibility::mutual_read(&then, &now).unwrap();
    }
}
