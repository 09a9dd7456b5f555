//! A model registry in a folder or on a real S3 server, used through `aspectd models`.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{Ran, aspectd, eventually, free_port, project, run, variables};

pub struct Registry {
    settings: Vec<String>,
    folder: TempDir,
    server: Option<Child>,
}

impl Registry {
    pub fn in_a_folder() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let settings = vec![format!("model.registry={}", folder.path().display()), "model.poll_interval_ms=200".into()];
        Self { settings, folder, server: None }
    }

    /// On SeaweedFS.
    pub fn on_s3() -> Self {
        let programs = run(&mut Command::new(project("scripts/programs")), "").ok().stdout;
        let (folder, [filer, s3]) = (tempfile::tempdir().unwrap(), [free_port(), free_port()]);
        let ports =
            ["master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port.grpc", "s3.port.grpc"];
        let server = Command::new(Path::new(programs.trim()).join("weed"))
            .args(["server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=.", "-volume.max=40"])
            .args(["-master.volumeSizeLimitMB=256", "-master.telemetry=false", "-s3.port.iceberg=0"])
            .args([format!("-filer.port={filer}"), format!("-s3.port={s3}")])
            .args(ports.map(|name| format!("-{name}={}", free_port())))
            .envs([("AWS_ACCESS_KEY_ID", "tester"), ("AWS_SECRET_ACCESS_KEY", "right-secret")])
            .current_dir(folder.path())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let endpoint = format!("endpoint=http://127.0.0.1:{s3}");
        let options = [&endpoint, "allow_http=true", "access_key_id=tester", "secret_access_key=right-secret"];
        let mut settings = options.map(|option| format!("model.registry_options.aws_{option}")).to_vec();
        settings.push("model.registry=s3://models/shop".to_owned());
        let registry = Self { settings, folder, server: Some(server) };
        assert!(eventually(|| ureq::post(format!("http://127.0.0.1:{filer}/buckets/models/")).send_empty().is_ok()));
        assert!(eventually(|| registry.models(&["list"]).status == 0));
        registry
    }

    /// These, and then `more`.
    pub fn settings<'a>(&'a self, more: &[&'a str]) -> Vec<&'a str> {
        self.settings.iter().map(String::as_str).chain(more.iter().copied()).collect()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = aspectd();
        command.envs(variables(&self.settings(&[]))).arg("models").args(arguments);
        command
    }

    pub fn models(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments), "")
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.models(arguments).ok().stdout).unwrap()
    }

    /// Gives the version.
    #[track_caller]
    pub fn publish(&self, bundle: &TempDir) -> String {
        self.models(&["publish", bundle.path().to_str().unwrap()]).ok().stdout.trim_end().to_owned()
    }

    #[track_caller]
    pub fn live(&self) -> Option<String> {
        self.json(&["list", "--json"])["live"].as_str().map(str::to_owned)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Of a registry in a folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("default").join(name)
    }

    pub fn file_of(&self, version: &str, name: &str) -> PathBuf {
        let list = self.json(&["list", "--json"]);
        let stored = list["versions"].as_array().unwrap().iter().find(|stored| stored["version"] == version).unwrap();
        self.path("versions").join(stored["folder"].as_str().unwrap()).join(name)
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        if let Some(server) = &mut self.server {
            let _ = server.kill();
            let _ = server.wait();
        }
    }
}
