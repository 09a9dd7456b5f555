//! Runs Python: once to install ONNX Runtime, and for training. Serving itself needs none.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Runs a command to its end, with its output on standard error.
pub fn run(command: &mut Command, purpose: &str) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status =
        crate::threads::tied(command).stdin(Stdio::null()).stdout(std::io::stderr()).status().with_context(|| {
            format!("cannot {purpose}: {program} did not start; install Python 3.11 or later, with pip and venv")
        })?;
    ensure!(status.success(), "cannot {purpose}: {program} ended with {status}; its message is above");
    Ok(())
}

/// Builds `folder` unless an earlier call finished doing so. Other processes wait their turn.
pub fn install_once(folder: &Path, install: impl FnOnce() -> Result<()>) -> Result<()> {
    let marker = folder.join(".installed");
    if marker.exists() {
        return Ok(());
    }
    let unwritable = || format!("cannot write to {}; set cache_dir to a folder that can be written", folder.display());
    fs::create_dir_all(folder).with_context(unwritable)?;
    let lock = File::create(folder.join(".lock")).with_context(unwritable)?;
    lock.lock()?;
    if !marker.exists() {
        install()?;
        File::create(marker)?;
    }
    Ok(())
}

/// Makes a virtual environment that holds `requirements`, and gives its interpreter.
pub fn environment(folder: &Path, requirements: &[&str]) -> Result<PathBuf> {
    let python = folder.join("bin/python");
    install_once(folder, || {
        tracing::info!(folder = %folder.display(), "installing {} with pip; this happens once", requirements.join(", "));
        run(
            Command::new("python3").args(["-m", "venv"]).arg(folder),
            "make a Python environment (on Debian it needs python3-venv)",
        )?;
        let pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile"];
        run(Command::new(&python).args(pip).args(requirements), "install Python packages")
    })?;
    Ok(python)
}
