//! Starts `aspectd retrain` on a schedule, as a child that cannot take serving down.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use aspectd_inference::Builtin;
use aspectd_registry::{Outcome, Registry};
use aspectd_system::{Schedule, Shutdown, threads};
use jiff::Timestamp;

const TICK: Duration = Duration::from_millis(250);
const HEARTBEAT: Duration = Duration::from_secs(20);

pub struct Scheduler {
    pub registry: Registry,
    pub brokers: Vec<String>,
    pub builtin: Builtin,
    pub settings_file: Option<PathBuf>,
    pub timeout: Duration,
}

impl Scheduler {
    /// A time that passes while a cycle runs is left out.
    pub fn run(&self, schedule: &Schedule, shutdown: &Shutdown) {
        let registry = &self.registry;
        while let Some(due) = schedule.next_after(Timestamp::now()) {
            while Timestamp::now() < due {
                thread::sleep(TICK);
            }
            if shutdown.is_requested() {
                return;
            }
            let cycle = || {
                if !registry.claim_cycle(due)? {
                    return Ok(());
                }
                let before = registry.cycles().ok();
                let ended = self.supervise();
                // A child that was killed, or that could not read its settings, has recorded nothing.
                let is_unrecorded = registry.cycles().ok() == before;
                let recorded = if is_unrecorded { registry.record_cycle(Outcome::Failed, None) } else { Ok(()) };
                registry.release_claim().and(recorded).and(ended)
            };
            if let Err(error) = cycle() {
                tracing::warn!("the scheduled retraining failed: {error:#}");
            }
        }
    }

    fn supervise(&self) -> Result<()> {
        // This name still leads to the running program after an upgrade has replaced its file.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut command = Command::new(program);
        command.arg0("aspectd");
        command
            .args(["retrain", "--brokers", &self.brokers.join(","), "--builtin", self.builtin.into()])
            .stdin(Stdio::null());
        command.args(self.settings_file.iter().flat_map(|file| ["--config".as_ref(), file.as_os_str()]));
        // SAFETY: `nice` is one system call, which is safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::nice(19);
                Ok(())
            })
        };
        let mut child = threads::tied(&mut command).spawn().context("cannot start aspectd retrain")?;
        // When memory runs out, Linux then picks the child and its trainer.
        let _ = std::fs::write(format!("/proc/{}/oom_score_adj", child.id()), "1000");
        tracing::info!(pid = child.id(), "a retraining cycle has started");
        let (started, mut last_beat) = (Instant::now(), Instant::now());
        loop {
            if let Some(status) = child.try_wait()? {
                return status.code().map(drop).with_context(|| format!("aspectd retrain ended with {status}"));
            }
            if started.elapsed() > self.timeout {
                child.kill().and_then(|()| child.wait())?;
                bail!("the cycle took longer than retrain.timeout_ms, and was stopped");
            }
            if last_beat.elapsed() > HEARTBEAT {
                last_beat = Instant::now();
                self.registry.keep_claim().unwrap_or_else(|error| tracing::warn!("{error:#}"));
            }
            thread::sleep(TICK);
        }
    }
}
