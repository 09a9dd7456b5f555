//! A real Apache Kafka, through `scripts/kafka`.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use super::{free_port, project, run};

pub struct Broker {
    pub address: String,
    variables: Vec<(&'static str, String)>,
    /// Removes the broker when its input closes, which happens however the tests end.
    keeper: Child,
}

impl Broker {
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Broker> = LazyLock::new(|| Broker::new(|_| String::new()));
        &SHARED
    }

    /// `properties` is given the standard listeners, so that it can add to them.
    pub fn new(properties: impl FnOnce(&str) -> String) -> Self {
        Self::on([free_port(), free_port()], "", properties)
    }

    pub fn on([port, controller]: [u16; 2], java_options: &str, properties: impl FnOnce(&str) -> String) -> Self {
        let folder: PathBuf = tempfile::tempdir().unwrap().keep();
        let listeners = format!("PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}");
        let quick_groups = "group.consumer.min.session.timeout.ms=6000\ngroup.consumer.session.timeout.ms=6000\n\
            group.consumer.min.heartbeat.interval.ms=1000\ngroup.consumer.heartbeat.interval.ms=1000\n\
            transaction.abort.timed.out.transaction.cleanup.interval.ms=1000\n";
        std::fs::write(folder.join("more.properties"), quick_groups.to_owned() + &properties(&listeners)).unwrap();
        let variables = vec![
            ("KAFKA_PORT", port.to_string()),
            ("KAFKA_CONTROLLER_PORT", controller.to_string()),
            ("KAFKA_DIR", folder.display().to_string()),
            ("KAFKA_PROPERTIES", folder.join("more.properties").display().to_string()),
            // Starts twice as fast, and the tests never run long enough to want the full compiler.
            ("JAVA_TOOL_OPTIONS", format!("-XX:TieredStopAtLevel=1 {java_options}")),
        ];
        let mut keeper = Command::new("bash")
            .args(["-c", r#"trap '' INT PIPE; "$0" start 2>&1; exec >/dev/null; cat; "$0" kill; rm -r "$KAFKA_DIR""#])
            .arg(project("scripts/kafka"))
            .envs(variables.clone())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let said: Vec<_> = BufReader::new(keeper.stdout.take().unwrap()).lines().map(Result::unwrap).collect();
        assert!(said.iter().any(|line| line.contains("is listening")), "{said:#?}");
        Self { address: format!("127.0.0.1:{port}"), variables, keeper }
    }

    pub fn script(&self) -> Command {
        let mut command = Command::new(project("scripts/kafka"));
        command.envs(self.variables.clone());
        command
    }

    /// `start`, `stop` or `kill`.
    pub fn control(&self, action: &str) {
        run(self.script().arg(action), "").ok();
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        let _ = self.keeper.wait();
    }
}
