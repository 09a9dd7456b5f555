//! A running `aspectd run`, or `collect`.

use std::process::{Child, Command};

use tempfile::NamedTempFile;

use super::{Topics, eventually, free_port, run};

pub struct Daemon {
    child: Child,
    port: u16,
    log: NamedTempFile,
}

impl Daemon {
    pub fn start(topics: &Topics, settings: &[&str]) -> Self {
        Self::of("run", topics, settings)
    }

    /// Flags may follow the command, after spaces.
    pub fn of(command: &str, topics: &Topics, settings: &[&str]) -> Self {
        let mut words = command.split(' ');
        let (port, log) = (free_port(), NamedTempFile::new().unwrap());
        let child = topics
            .command(words.next().unwrap(), settings)
            .args(words)
            .args(["--listen", &format!("127.0.0.1:{port}")])
            .env("CUDA_VISIBLE_DEVICES", "")
            .stderr(log.reopen().unwrap())
            .spawn()
            .unwrap();
        Self { child, port, log }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    /// The body, if the answer is a success.
    pub fn get(&self, path: &str) -> Option<String> {
        ureq::get(self.url(path)).call().ok()?.body_mut().read_to_string().ok()
    }

    pub fn json(&self, path: &str) -> Option<serde_json::Value> {
        self.get(path).map(|body| serde_json::from_str(&body).unwrap())
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// The sum of the samples whose lines start so.
    pub fn metric(&self, start: &str) -> u64 {
        self.samples(start).iter().sum::<f64>() as u64
    }

    pub fn samples(&self, start: &str) -> Vec<f64> {
        let text = self.get("/metrics").unwrap_or_default();
        let lines = text.lines().filter(|line| line.starts_with(start));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect()
    }

    #[track_caller]
    pub fn wait_for_model(&mut self, version: &str) {
        let info = format!(r#"aspectd_model_info{{device="cpu",version="{version}"#);
        self.wait_until(&format!("{version} serves"), |daemon| daemon.metric(&info) == 1);
    }

    /// Fails as soon as the daemon has ended.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut is_so: impl FnMut(&Self) -> bool) {
        let mut has_happened = false;
        eventually(|| {
            has_happened = is_so(self);
            has_happened || self.child.try_wait().unwrap().is_some()
        });
        assert!(has_happened, "waited in vain until {what}");
    }

    /// Waits for as long as the lag keeps falling.
    #[track_caller]
    pub fn catch_up(&mut self, topics: &Topics) {
        let mut lowest = i64::MAX;
        while lowest > 0 {
            self.wait_until(&format!("the lag is below {lowest}"), |_| {
                topics.lag().filter(|&lag| lag < lowest).map(|lag| lowest = lag).is_some()
            });
            std::thread::sleep(std::time::Duration::from_millis(lowest.min(2000) as u64));
        }
    }

    pub fn signal(&self, name: &str) {
        run(Command::new("bash").args(["-c", &format!("kill -{name} {}", self.child.id())]), "").ok();
    }

    #[track_caller]
    pub fn exit_status(&mut self) -> i32 {
        assert!(eventually(|| self.child.try_wait().unwrap().is_some()), "the daemon does not end");
        let status = self.child.wait().unwrap();
        status.code().unwrap_or_else(|| panic!("the daemon crashed: {status}"))
    }

    #[track_caller]
    pub fn stop(&mut self) {
        self.signal("TERM");
        assert_eq!(self.exit_status(), 0);
    }
}

impl Drop for Daemon {
    /// This is `kill -9`.
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().filter(|line| !line.contains("dead letter:")).collect();
            eprintln!("--- the daemon's log ---\n{}", lines[lines.len().saturating_sub(20)..].join("\n"));
        }
    }
}
