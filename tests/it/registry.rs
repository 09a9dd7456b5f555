//! `aspectd models`, on a folder and on S3.

use std::fs;
use std::process::Stdio;

use crate::support::{Registry, aspectd, bundle, eventually, run, variables};

fn model_of_analyze(registry: &Registry) -> String {
    let ran = run(aspectd().envs(variables(&registry.settings(&[]))).args(["analyze", "--text", "Good tea."]), "");
    ran.ok().events()[0]["model"].as_str().unwrap().to_owned()
}

fn publish_promote_roll_back_and_prune(registry: &Registry) {
    let bundles = ["a", "b", "c"].map(|version| bundle(version, |_| ()));
    // All at once, so that they race for the same entry of the log.
    let versions = std::thread::scope(|scope| {
        bundles.each_ref().map(|bundle| scope.spawn(|| registry.publish(bundle))).map(|job| job.join().unwrap())
    });
    assert_eq!((versions, registry.live()), (["a", "b", "c"].map(String::from), None));
    let impostor = bundle("a", |manifest| manifest["decoding"]["outside_bias"] = 3.into());
    registry.models(&["publish", impostor.path().to_str().unwrap()]).ends(1, &["versions never change"]);
    registry.models(&["promote", "d"]).ends(1, &["no version \"d\""]);

    registry.models(&["promote", "a"]).ok();
    registry.models(&["promote", "b", "--by", "release job", "--why", "better on hotels"]).ok();
    assert_eq!(model_of_analyze(registry), "b");
    registry.models(&["history"]).ends(0, &["promote   b  by release job: better on hotels"]);
    assert_eq!(registry.json(&["show"])["history"][1]["why"], "better on hotels");
    assert_eq!(registry.json(&["list", "--json", "--name", "other"])["versions"], serde_json::json!([]));

    assert_eq!(registry.models(&["prune", "--keep", "0"]).ok().stdout, "c\n");
    registry.models(&["rollback"]).ends(0, &["a is live"]);
    registry.models(&["rollback"]).ends(0, &["the bundled model is live"]);
    registry.models(&["rollback"]).ends(1, &["nothing to roll back"]);
}

#[test]
fn a_folder_holds_versions_and_their_history() {
    let registry = Registry::in_a_folder();
    publish_promote_roll_back_and_prune(&registry);
    assert_eq!(glob::glob(registry.path("versions/*/manifest.json").to_str().unwrap()).unwrap().count(), 2);
}

#[test]
fn s3_does_the_same_and_a_wrong_secret_is_not_shown() {
    let registry = Registry::on_s3();
    publish_promote_roll_back_and_prune(&registry);
    let wrong = variables(&["model.registry_options.aws_secret_access_key=wrong-secret"]);
    let ran = run(registry.command(&["list"]).envs(wrong), "").ends(1, &["cannot use the model registry", "403"]);
    assert!(!ran.stderr.contains("wrong-secret"));
}

#[test]
fn a_killed_upload_leaves_a_usable_registry() {
    let (registry, bundle) = (Registry::in_a_folder(), bundle("a", |_| ()));
    let mut child =
        registry.command(&["publish", bundle.path().to_str().unwrap()]).stdout(Stdio::null()).spawn().unwrap();
    assert!(eventually(|| registry.path("versions").exists()));
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(registry.live(), None);
    registry.models(&["promote", &registry.publish(&bundle)]).ok();
    assert_eq!(model_of_analyze(&registry), "a");
}

#[test]
fn damage_is_named_and_publishing_again_mends_it() {
    let (registry, bundle) = (Registry::in_a_folder(), bundle("a", |_| ()));
    registry.publish(&bundle);
    fs::write(registry.file_of("a", "cpu.onnx"), "cut short").unwrap();
    registry.models(&["promote", "a"]).ends(1, &["cpu.onnx", "does not match its checksum"]);
    registry.publish(&bundle);
    registry.models(&["promote", "a"]).ok();

    fs::write(registry.path("log/0000000003.json"), "{").unwrap();
    registry.models(&["list"]).ends(1, &["0000000003.json", "it is damaged"]);
    fs::write(registry.path("log/0000000003.json"), r#"{"format": "aspectd.registry/2"}"#).unwrap();
    registry.models(&["rollback"]).ends(1, &["upgrade aspectd"]);
}
