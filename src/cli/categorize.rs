//! `aspectd categorize`: tries a taxonomy on terms, with no model.

use std::io::{self, BufRead, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use super::show::harmless;
use crate::config::{Settings, UsageError};
use crate::format::encoding::as_utf8;
use crate::format::language_tag;
use crate::taxonomy::{NO_CATEGORY, Taxonomy};

#[derive(Args)]
pub struct Categorize {
    /// The terms; by default one a line on standard input
    terms: Vec<String>,
    /// The language of the review that they would be in
    #[arg(long, default_value = "und", value_parser = |typed: &str| language_tag(typed).ok_or("not a language's code"))]
    lang: String,
}

impl Categorize {
    pub fn run(self, settings: &Settings) -> Result<ExitCode> {
        let taxonomy = Taxonomy::new(&settings.taxonomy)?;
        ensure!(
            !taxonomy.is_empty(),
            UsageError("there is no taxonomy; try --config config/restaurants.toml".to_owned())
        );
        let show = |term: &str| {
            let category = taxonomy.category(term, &self.lang).unwrap_or(NO_CATEGORY);
            writeln!(io::stdout(), "{}\t{}", harmless(category), harmless(term))
        };
        if self.terms.is_empty() {
            as_utf8(io::stdin(), None)?.lines().try_for_each(|line| show(&line?))?;
        }
        self.terms.iter().try_for_each(|term| show(term))?;
        Ok(ExitCode::SUCCESS)
    }
}
