//! Writes the files that a user names.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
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
        Some(file) => replace(file, content)
            .or_else(|error| match error.kind() {
                // A file that is mounted by itself, or lies in a closed folder, can only be written in place.
                ErrorKind::ResourceBusy | ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
                    fs::write(file, content)
                }
                _ => Err(error),
            })
            .with_context(|| format!("cannot write {}", file.display())),
        None => Ok(io::stdout().write_all(content)?),
    }
}

/// A failure leaves the earlier file whole.
fn replace(file: &Path, content: &[u8]) -> io::Result<()> {
    let earlier = file.metadata().ok();
    // A pipe or a device, such as /dev/stdout, cannot be replaced.
    if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
        return fs::write(file, content);
    }
    let file = file.canonicalize().or_else(|_| std::path::absolute(file))?;
    let mut builder = tempfile::Builder::new();
    let mut draft = builder.permissions(Permissions::from_mode(0o666)).tempfile_in(file.parent().unwrap_or(&file))?;
    earlier.map_or(Ok(()), |earlier| draft.as_file().set_permissions(earlier.permissions()))?;
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(file).map(drop)?)
}
