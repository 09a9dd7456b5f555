//! `aspectd replay`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::flags::KafkaFlags;
use crate::config::Settings;
use crate::stream::replay;

#[derive(Args)]
pub struct Replay {
    /// Write to this topic, not to the one that each record came from
    #[arg(long, value_name = "TOPIC")]
    to: Option<String>,
    /// Only count the waiting letters by code
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    kafka: KafkaFlags,
}

impl Replay {
    pub fn run(self, mut settings: Settings) -> Result<ExitCode> {
        self.kafka.apply(&mut settings);
        let replayed =
            replay::Replay { settings: &settings, to: self.to.as_deref(), is_dry_run: self.dry_run }.run()?;
        let mut out = io::stdout().lock();
        for (code, count) in &replayed.by_code {
            writeln!(out, "{count:>8} {code}")?;
        }
        writeln!(
            out,
            "{:>8} {}",
            replayed.by_code.values().sum::<u64>(),
            if self.dry_run { "waiting" } else { "replayed" }
        )?;
        Ok(super::status(replayed.skipped == 0))
    }
}
