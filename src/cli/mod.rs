//! The command line: flags in, exit status out.

mod analyze;
mod check;
mod data;
mod demo;
mod eval;
mod flags;
mod replay;
mod show;
mod train;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::config::{self, UsageError};
use crate::daemon::Daemon;
use flags::{KafkaFlags, ModelFlags};

/// Finds what customer reviews praise or blame, in any language.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 success, 1 failure, 2 a wrong call or wrong settings.")]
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
    /// Score a model on labelled files
    Eval(eval::Eval),
    /// Run a recipe and write a model bundle
    Train(train::Train),
    /// Get, convert and translate labelled data
    #[command(subcommand)]
    Data(data::Data),
    /// Send dead letters back to be analysed again
    Replay(replay::Replay),
    /// Check the settings, runtime, model, device and broker
    Check(check::Check),
}

pub fn main() -> ! {
    let cli = Cli::parse();
    start_logging(if matches!(cli.command, Command::Demo(_)) { "warn,aspectd::model=info" } else { "info" });
    let status = match run(cli) {
        Ok(status) => u8::from(status != ExitCode::SUCCESS),
        // Whoever was reading, such as `head`, has had enough.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            0
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            if error.is::<UsageError>() { 2 } else { 1 }
        }
    };
    let _ = io::stdout().flush();
    crate::threads::exit(status)
}

fn run(cli: Cli) -> Result<ExitCode> {
    let mut settings = config::load(cli.config.as_deref())?;
    match cli.command {
        Command::Demo(demo) => demo.run(settings),
        Command::Run { kafka, model, listen } => {
            kafka.apply(&mut settings);
            model.apply(&mut settings);
            settings.http.listen = listen.unwrap_or(settings.http.listen);
            Daemon::new(settings)?.run().map(|()| ExitCode::SUCCESS)
        }
        Command::Analyze(analyze) => analyze.run(settings),
        Command::Eval(eval) => eval.run(settings),
        Command::Train(train) => train.run(&settings),
        Command::Data(data) => data.run(&settings),
        Command::Replay(replay) => replay.run(settings),
        Command::Check(check) => check.run(settings),
    }
}

fn status(is_success: bool) -> ExitCode {
    if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn start_logging(default: &str) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(default));
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .init();
    // The standard message of a panic can quote the review that caused it.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = panic.location().map(ToString::to_string), "a bug in aspectd; please report it")
    }));
}
