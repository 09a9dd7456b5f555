//! Writes the files that a user names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::settings::UsageError;

/// Refuses an output that would overwrite an input.
pub fn ensure_apart(flag: &str, out: Option<&Path>, inputs: &[PathBuf]) -> Result<()> {
    let out = out.and_then(|out| out.canonicalize().ok());
    let is_overwritten = out.is_some() && inputs.iter().any(|file| file.canonicalize().ok() == out);
    ensure!(!is_overwritten, UsageError(format!("{flag} names one of the input files")));
    Ok(())
}

/// To standard output if there is no file.
pub fn write(file: Option<&Path>, content: &[u8]) -> Result<()> {
    match file {
        Some(file) => std::fs::write(file, content).with_context(|| format!("cannot write {}", file.display())),
        None => Ok(std::io::Write::write_all(&mut std::io::stdout(), content)?),
    }
}
