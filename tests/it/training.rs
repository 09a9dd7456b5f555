//! A small real training run, on PyTorch and a pretrained encoder.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{aspectd, project, run};

pub fn train(recipe: &Path, folder: &Path) -> Command {
    let mut command = aspectd();
    command.arg("train").arg(recipe).arg("--out").arg(folder.join("bundle")).arg("--work").arg(folder.join("work"));
    command
        .arg("--data")
        .arg(project("tests/fixtures/labelled"))
        .env("OMP_NUM_THREADS", "1")
        .env("CUDA_VISIBLE_DEVICES", "");
    command
}

#[test]
fn the_smoke_recipe_learns_and_an_interrupted_run_resumes_to_the_same_model() {
    let recipe = project("config/recipes/smoke-tagger.toml");
    let (whole, interrupted) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let version = run(&mut train(&recipe, whole.path()), "").ok().stdout;
    let mut eval = aspectd();
    eval.args(["eval", "--json", "--model"])
        .arg(whole.path().join("bundle"))
        .arg(project("tests/fixtures/labelled/train.jsonl"));
    let scores: Value = serde_json::from_str(&run(&mut eval, "").ok().stdout).unwrap();
    assert_eq!(scores["model"], version.trim());
    assert!(scores["overall"]["f1"].as_f64().unwrap() > 50.0, "{scores:#}");

    let mut child = train(&recipe, interrupted.path()).process_group(0).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().contains("student: epoch 2")));
    run(Command::new("bash").args(["-c", &format!("kill -KILL -- -{}", child.id())]), "").ok();
    child.wait().unwrap();
    let resumed = run(&mut train(&recipe, interrupted.path()), "").ok();
    assert!(
        resumed.stderr.contains("already trained") && resumed.stderr.contains("student: resuming at step"),
        "{}",
        resumed.stderr
    );
    assert_eq!(resumed.stdout, version);
}

#[test]
fn a_wrong_recipe_is_refused_before_any_training() {
    let folder = tempfile::tempdir().unwrap();
    let smoke = fs::read_to_string(project("config/recipes/smoke-tagger.toml")).unwrap();
    for (right, wrong, status, cause) in [
        ("epochs", "epoch", 2, "unknown field `epoch`"),
        ("{ teacher = 1.0 }", "{ tutor = 1.0 }", 2, "tutor is not an earlier stage"),
        ("{ data = \"swapped\" }", "{ data = \"dev\" }", 2, "cannot be trained on"),
        ("train-fr.xml", "absent.xml", 1, "no file matches absent.xml"),
        ("\"train.jsonl\", \"train-fr.xml\", \"train-es.txt\"", "\"dev.jsonl\"", 1, "held out"),
    ] {
        let recipe = folder.path().join("recipe.toml");
        fs::write(&recipe, smoke.replace(right, wrong)).unwrap();
        run(&mut train(&recipe, folder.path()), "").ends(status, &[cause]);
    }
}
