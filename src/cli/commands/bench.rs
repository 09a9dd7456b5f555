//! `aspectd bench`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use aspectd_core::review::Review;
use aspectd_formats::files::{Entries, Problem};
use aspectd_inference::bench::{self, Benchmark, Latency, Trial};
use aspectd_registry::chosen_bundle;
use aspectd_server::samples;
use clap::Args;

use super::flags::{FileFlags, ModelFlags, print};
use crate::settings::Settings;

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
    pub fn run(self, mut settings: Settings) -> Result<()> {
        self.model.apply(&mut settings);
        let reviews =
            &sample(self.reviews.map_or_else(samples::entries, |file| self.file.reader(&settings).files(&[file])))?;
        let bench = bench::Bench {
            bundle: &chosen_bundle(&settings.model)?,
            settings: &settings.model,
            most_reviews: settings.kafka.max_in_flight_records.get(),
            most_bytes: settings.kafka.max_in_flight_bytes.get(),
            reviews,
            duration: self.seconds,
        };
        print(&bench.run()?, self.json, |out, found| table(out, found, reviews.len()))
    }
}

fn sample(entries: Entries) -> Result<Vec<Review>> {
    let mut reviews = Vec::new();
    for entry in entries.take(MOST_REVIEWS) {
        match entry {
            Ok(entry) => reviews.push(entry.review),
            Err(Problem::Record(problem)) => tracing::warn!("left out: {problem}"),
            Err(problem) => return Err(problem.into()),
        }
    }
    ensure!(!reviews.is_empty(), "the file holds no review to measure with");
    Ok(reviews)
}

fn table(out: &mut impl Write, found: &Benchmark, reviews: usize) -> io::Result<()> {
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
