//! The command line: flags in, exit status out.

mod agreement;
mod analyze;
mod bench;
mod categorize;
mod check;
mod compare;
mod data;
mod demo;
mod eval;
mod flags;
mod models;
mod replay;
mod report;
mod retrain;
mod samples;
mod show;
mod train;
mod uncertain;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::config::{self, LogFormat, Settings, UsageError};
use crate::daemon::Daemon;
use crate::engine::{Discards, Engine};
use flags::{KafkaFlags, ModelFlags};

/// Finds what customer reviews praise or blame, in any language.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 success, 1 failure, 2 a wrong call or wrong settings, 3 a candidate rejected by retrain."
)]
struct Cli {
    /// A TOML file of settings
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the whole daemon on an embedded broker, with sample reviews
    Demo(demo::Demo),
    /// Read reviews from Kafka and write their events
    Run {
        #[command(flatten)]
        kafka: KafkaFlags,
        #[command(flatten)]
        model: ModelFlags,
        /// Where to serve /metrics, /healthz and /readyz
        #[arg(long, value_name = "HOST:PORT")]
        listen: Option<String>,
    },
    /// Analyse files or standard input, and print one event a line
    Analyze(analyze::Analyze),
    /// Turn a file of events into one HTML page
    Report(report::Report),
    /// Print the category that the taxonomy gives each term
    Categorize(categorize::Categorize),
    /// Score a model on labelled files
    Eval(eval::Eval),
    /// Run a recipe and write a model bundle
    Train(train::Train),
    /// Train each kind of model on each set, and test it on all of them
    Compare(compare::Compare),
    /// Run one cycle: gather data, train, evaluate, gate, publish
    Retrain(retrain::Retrain),
    /// List, publish, promote and roll back the registry's models
    Models(models::Models),
    /// Get, convert and translate labelled data
    #[command(subcommand)]
    Data(data::Data),
    /// Send dead letters back to be analysed again
    Replay(replay::Replay),
    /// Measure throughput and latency on this machine, and suggest settings
    Bench(bench::Bench),
    /// Check the settings, runtime, model, device and broker
    Check(check::Check),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ! {
    let cli = Cli::parse();
    let settings = config::load(cli.config.as_deref());
    let format = settings.as_ref().map_or(LogFormat::Text, |settings| settings.log.format);
    let is_demo = matches!(cli.command, Command::Demo(_));
    start_logging(if is_demo { "warn,aspectd::model=info" } else { "info,object_store=warn" }, format);
    let status = match settings.map_err(Into::into).and_then(|settings| run(cli.command, settings)) {
        Ok(status) if status == retrain::REJECTED.into() => retrain::REJECTED,
        Ok(status) => u8::from(status != ExitCode::SUCCESS),
        // Whoever was reading, such as `head`, has had enough.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            0
        }
        Err(error) => {
            match format {
                LogFormat::Text => eprintln!("error: {error:#}"),
                LogFormat::Json => tracing::error!("{error:#}"),
            }
            if error.is::<UsageError>() { 2 } else { 1 }
        }
    };
    let _ = io::stdout().flush();
    crate::threads::exit(status)
}

fn run(command: Command, mut settings: Settings) -> Result<ExitCode> {
    match command {
        Command::Demo(demo) => demo.run(settings),
        Command::Run { kafka, model, listen } => {
            kafka.apply(&mut settings);
            model.apply(&mut settings);
            settings.http.listen = listen.unwrap_or(settings.http.listen);
            Daemon::new(settings)?.run().map(|()| ExitCode::SUCCESS)
        }
        Command::Analyze(analyze) => analyze.run(settings),
        Command::Eval(eval) => eval.run(settings),
        Command::Train(train) => train.run(settings),
        Command::Compare(compare) => compare.run(&settings),
        Command::Retrain(retrain) => retrain.run(settings),
        Command::Models(models) => models.run(settings),
        Command::Report(report) => report.run(&settings),
        Command::Categorize(categorize) => categorize.run(&settings),
        Command::Data(data) => data.run(&settings),
        Command::Replay(replay) => replay.run(settings),
        Command::Bench(bench) => bench.run(settings),
        Command::Check(check) => check.run(settings),
        Command::Completions { shell } => {
            // The generator panics if it cannot write, as into a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "aspectd", &mut script);
            io::stdout().write_all(&script)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn status(is_success: bool) -> ExitCode {
    if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn log_discards(engine: &Engine) {
    let discards @ Discards { malformed, absent } = engine.discards();
    if discards != Discards::default() {
        tracing::info!(model = engine.model_version(), malformed, absent, "free decoding wrote what is no aspect");
    }
}

fn start_logging(default: &str, format: LogFormat) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(default));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr).with_target(false);
    match format {
        LogFormat::Text => logs.with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
    // The standard message of a panic can quote the review that caused it.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = panic.location().map(ToString::to_string), "a bug in aspectd; please report it")
    }));
}
