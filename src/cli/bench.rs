//! `aspectd bench`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::flags::{FileFlags, ModelFlags};
use super::samples;
use crate::bench::{self, Benchmark, Latency, Trial};
use crate::config::Settings;
use crate::registry::chosen_bundle;

const MOST_REVIEWS: usize = 10_000;

#[derive(Args)]
pub struct Bench {
    /// Reviews like your own; by default the demo's, which are short
    reviews: Option<PathBuf>,
    /// How long reviews are fed in for each measurement; there are up to seven
    #[arg(long, default_value = "5", value_parser = seconds)]
    seconds: Duration,
    /// Print every figure as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    file: FileFlags,
    #[command(flatten)]
    model: ModelFlags,
}

fn seconds(typed: &str) -> Result<Duration, &'static str> {
    let seconds = typed.parse().ok().filter(|seconds| (0.1..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number from 0.1 to 3600")
}

impl Bench {
    pub fn run(self, mut settings: Settings) -> Result<ExitCode> {
        self.model.apply(&mut settings);
        let records = match &self.reviews {
            Some(file) => self.file.reader(&settings).open(file).with_context(|| file.display().to_string())?,
            None => samples::records()?,
        };
        let mut reviews = Vec::new();
        for record in records.take(MOST_REVIEWS) {
            let record = record?;
            match record.review {
                Ok(review) => reviews.push(review),
                Err(cause) => tracing::warn!("line {} is left out: {cause}", record.line),
            }
        }
        ensure!(!reviews.is_empty(), "the file holds no review to measure with");
        let bundle = &chosen_bundle(&settings.model)?;
        let found = bench::Bench { bundle, settings: &settings, reviews: &reviews, duration: self.seconds }.run()?;
        if self.json {
            writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&found)?)?;
        } else {
            print(&mut io::stdout().lock(), &found, reviews.len())?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print(out: &mut impl Write, found: &Benchmark, reviews: usize) -> io::Result<()> {
    writeln!(out, "{} on {}, drawing from {reviews} reviews, without Kafka\n", found.model, found.device)?;
    writeln!(out, "workers  batch_tokens  reviews/s  tokens/s  padding")?;
    for Trial { workers, batch_tokens, reviews_per_second, tokens_per_second, padding_share } in &found.trials {
        let padding = 100.0 * padding_share;
        writeln!(
            out,
            "{workers:7}  {batch_tokens:12}  {reviews_per_second:9.0}  {tokens_per_second:8.0}  {padding:6.1}%"
        )?;
    }
    if let Some(limit) = found.limit_tokens_per_second {
        writeln!(out, "The CPU's int8 matrix rate allows {limit:.0} tokens/s.")?;
    }
    if let Some(megabytes) = found.peak_megabytes {
        writeln!(out, "Peak memory with the first row's settings: {megabytes} MB.")?;
    }
    let Trial { workers, batch_tokens, .. } = found.suggested;
    writeln!(out, "\nSuggested: model.workers = {workers}, model.batch_tokens = {batch_tokens}")?;
    for Latency { load, reviews, p50_ms, p99_ms } in &found.latencies {
        writeln!(out, "At {:.0}% load: p50 {p50_ms:.1} ms, p99 {p99_ms:.1} ms, of {reviews} reviews", 100.0 * load)?;
    }
    Ok(())
}
