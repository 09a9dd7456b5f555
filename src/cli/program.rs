//! Parses the call, runs its command, and turns the outcome into an exit status.

use std::io::{self, Write};
use std::path::PathBuf;

use aspectd_system::{UsageError, threads};
use clap::{CommandFactory, Parser};

use crate::commands::Command;
use crate::logging::{self, LogFormat};
use crate::settings;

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

pub fn main() -> ! {
    let cli = Cli::parse();
    let settings = settings::load(cli.config.as_deref());
    let format = settings.as_ref().map_or(LogFormat::Text, |settings| settings.log.format);
    let is_demo = matches!(cli.command, Command::Demo(_));
    logging::start(if is_demo { "warn,aspectd_inference::runtime=info" } else { "info,object_store=warn" }, format);
    let status = match settings.map_err(Into::into).and_then(|settings| cli.command.run(settings, Cli::command)) {
        Ok(status) => status as u8,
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
    threads::exit(status)
}
