//! Runs the command, and waits for things to happen.

mod broker;
mod daemon;
pub mod events;
mod model;
mod postgres;
mod registry;
mod topics;

use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

pub use broker::Broker;
pub use daemon::Daemon;
pub use model::{model_settings, session};
pub use postgres::Postgres;
pub use registry::Registry;
pub use topics::{Message, Topics};

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn copy_of_the_bundled_model() -> tempfile::TempDir {
    copy_of("models/default")
}

fn copy_of(bundle: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for entry in project(bundle).read_dir().unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    folder
}

/// The bundled model under another version, with other changes to its manifest.
pub fn bundle(version: &str, change: impl FnOnce(&mut Value)) -> tempfile::TempDir {
    changed(copy_of_the_bundled_model(), version, change)
}

/// A model that knows nothing, and takes no time.
pub fn tiny_bundle(version: &str) -> tempfile::TempDir {
    changed(copy_of("tests/fixtures/released/registry/shop/versions/tiny-a66324b5f7c3-a5d2ad98"), version, |_| ())
}

/// Writes past the test runner, which hides what a passing test prints.
pub fn say_skipped(what: &str) {
    std::io::stderr().write_all(format!("skipped: {what}\n").as_bytes()).unwrap();
}

fn changed(folder: tempfile::TempDir, version: &str, change: impl FnOnce(&mut Value)) -> tempfile::TempDir {
    let file = folder.path().join("manifest.json");
    let mut manifest: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    manifest["version"] = version.into();
    change(&mut manifest);
    std::fs::write(file, manifest.to_string()).unwrap();
    folder
}

fn variable(key: &str) -> String {
    format!("ASPECTD__{}", key.to_uppercase().replace('.', "__"))
}

/// Settings written as `kafka.delivery=exactly-once`, for the environment.
pub fn variables<'a>(settings: &[&'a str]) -> Vec<(String, &'a str)> {
    settings.iter().map(|setting| setting.split_once('=').unwrap()).map(|(key, value)| (variable(key), value)).collect()
}

/// One that has the tests' own libraries.
pub fn python() -> PathBuf {
    Path::new(run(&mut Command::new(project("scripts/python-tools")), "").ok().stdout.trim()).join("python")
}

pub fn aspectd() -> Command {
    Command::new(env!("CARGO_BIN_EXE_aspectd"))
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, 0, "{self:#?}");
        self
    }

    /// Asserts the exit status, and that the output holds each of the phrases.
    #[track_caller]
    pub fn ends(self, status: i32, phrases: &[&str]) -> Self {
        assert_eq!(self.status, status, "{self:#?}");
        for phrase in phrases {
            assert!(self.stderr.contains(phrase) || self.stdout.contains(phrase), "no {phrase:?} in {self:#?}");
        }
        self
    }

    pub fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
    std::thread::spawn(move || stdin.write_all(&input));
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { status: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn json_lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

/// The deadline only keeps a broken test from hanging. No test passes or fails on speed.
pub fn eventually(mut is_so: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(180);
    while Instant::now() < deadline {
        if is_so() {
            return true;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    false
}

/// A port below the range that the system hands to outgoing connections, so it stays free.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = 20_000 + (std::process::id() % 40) as u16 * 250;
    let mut candidates = std::iter::repeat_with(|| first + TAKEN.fetch_add(1, Ordering::Relaxed));
    candidates.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

#[track_caller]
pub fn assert_valid(schema_file: &str, events: &[Value]) {
    let mut compiler = boon::Compiler::new();
    compiler.enable_format_assertions();
    let mut schemas = boon::Schemas::new();
    let schema = compiler.compile(project("schemas").join(schema_file).to_str().unwrap(), &mut schemas).unwrap();
    let published: Value =
        serde_json::from_slice(&std::fs::read(project("schemas").join(schema_file)).unwrap()).unwrap();
    assert!(!events.is_empty());
    for event in events {
        schemas.validate(event, schema).unwrap_or_else(|error| panic!("{event}: {error:#}"));
        assert!(
            event.as_object().unwrap().keys().all(|field| published["properties"].get(field).is_some()),
            "{event} has an unpublished field"
        );
    }
}

/// Serves on a free port until the tests end, and gives the address.
pub fn serve_http(routes: axum::Router) -> String {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || runtime.block_on(async { axum::serve(listener, routes).await }));
    url
}
