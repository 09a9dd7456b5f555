//! The commands. Each applies its flags to the settings, and calls a member.

mod answers;
mod bench;
mod data;
mod flags;
mod models;
mod picking;
mod reviews;
mod serving;
mod status;
mod training;

use std::io::{self, Write};

use anyhow::Result;
use clap::Subcommand;

use crate::settings::Settings;
use status::Status;

#[derive(Subcommand)]
pub enum Command {
    /// Run the whole daemon on an embedded broker, with sample reviews
    Demo(serving::Demo),
    /// Read reviews from Kafka and write their events
    Run(serving::Run),
    /// Analyse files or standard input, and print one event a line
    Analyze(reviews::Analyze),
    /// Keep the store up to date from the output topic, or load files of events into it
    Collect(answers::Collect),
    /// Say what reviews complain of, where, and whether it is getting worse
    Report(answers::Report),
    /// Draft categories
    #[command(subcommand)]
    Taxonomy(answers::TaxonomyCommand),
    /// Print the category that the taxonomy gives each term
    Categorize(reviews::Categorize),
    /// Score a model on labelled files
    Eval(training::Eval),
    /// Run a recipe and write a model bundle
    Train(training::Train),
    /// Train each kind of model on each set, and test it on all of them
    Compare(training::Compare),
    /// Run one cycle: gather data, train, evaluate, gate, publish
    Retrain(training::Retrain),
    /// List, publish, promote and roll back the registry's models
    Models(models::Models),
    /// Get, convert and translate labelled data
    #[command(subcommand)]
    Data(data::Data),
    /// Send dead letters back to be analysed again
    Replay(serving::Replay),
    /// Measure throughput and latency on this machine, and suggest settings
    Bench(bench::Bench),
    /// Check the settings, runtime, model, device and broker
    Check(serving::Check),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn run(self, settings: Settings, program: fn() -> clap::Command) -> Result<Status> {
        match self {
            Self::Demo(command) => command.run(settings),
            Self::Run(command) => command.run(settings).map(|()| Status::Success),
            Self::Analyze(command) => command.run(settings),
            Self::Report(command) => command.run(settings).map(|()| Status::Success),
            Self::Collect(command) => command.run(settings).map(|()| Status::Success),
            Self::Taxonomy(command) => command.run(settings).map(|()| Status::Success),
            Self::Categorize(command) => command.run(settings).map(|()| Status::Success),
            Self::Eval(command) => command.run(settings).map(|()| Status::Success),
            Self::Train(command) => command.run(settings).map(|()| Status::Success),
            Self::Compare(command) => command.run(settings).map(|()| Status::Success),
            Self::Retrain(command) => command.run(settings),
            Self::Models(command) => command.run(settings).map(|()| Status::Success),
            Self::Data(command) => command.run(settings).map(|()| Status::Success),
            Self::Replay(command) => command.run(settings),
            Self::Bench(command) => command.run(settings).map(|()| Status::Success),
            Self::Check(command) => command.run(settings),
            Self::Completions { shell } => {
                // The generator panics if it cannot write, as into a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut program(), "aspectd", &mut script);
                io::stdout().write_all(&script)?;
                Ok(Status::Success)
            }
        }
    }
}
