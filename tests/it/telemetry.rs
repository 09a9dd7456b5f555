//! ONNX Runtime keeps a device id and a database of events for Microsoft, unless it is stopped.

use std::process::Command;

use crate::support::{aspectd, project, run};

#[test]
fn a_run_writes_nothing_under_the_users_home() {
    let (home, cache) = (tempfile::tempdir().unwrap(), run(&mut Command::new(project("scripts/cache-dir")), ""));
    let mut analyze = aspectd();
    analyze.args(["analyze", "--text", "Good soup."]).env_remove("ORT_DISABLE_TELEMETRY");
    // The first run may have to install ONNX Runtime, and pip has a cache of its own.
    run(&mut analyze, "").ok();
    analyze.env("ASPECTD__CACHE_DIR", cache.stdout.trim()).env("HOME", home.path()).env_remove("XDG_CACHE_HOME");
    run(&mut analyze, "").ok();
    assert_eq!(home.path().read_dir().unwrap().map(|entry| entry.unwrap().path()).next(), None);
}

#[test]
fn the_trainer_switches_telemetry_off_whoever_starts_it() {
    let mut python = Command::new("python3");
    python.args(["-B", "-c", "import aspectd_trainer, os; print(os.environ['ORT_DISABLE_TELEMETRY'])"]);
    python.current_dir(project("src/training/trainer")).env("ORT_DISABLE_TELEMETRY", "0");
    assert_eq!(run(&mut python, "").ok().stdout, "1\n");
}
