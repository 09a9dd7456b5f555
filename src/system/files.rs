//! Writes the files that a user names.

use std::fs::{File, Permissions};
use std::io::{self, Cursor, ErrorKind, Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::settings::UsageError;

/// Refuses an output that would overwrite an input, or a file in an input folder.
pub fn ensure_apart(flag: &str, out: Option<&Path>, inputs: &[PathBuf]) -> Result<()> {
    let out = out.and_then(|out| out.canonicalize().ok());
    let is_overwritten =
        out.is_some_and(|out| inputs.iter().flat_map(|input| input.canonicalize()).any(|input| out.starts_with(input)));
    ensure!(!is_overwritten, UsageError(format!("{flag} names one of the input files")));
    Ok(())
}

/// To standard output if there is no file.
pub fn write(file: Option<&Path>, content: &[u8]) -> Result<()> {
    copy(Cursor::new(content), file)
}

/// The same, for all of a content that need not fit in memory.
pub fn copy(mut content: impl Read + Seek, file: Option<&Path>) -> Result<()> {
    content.rewind()?;
    match file {
        Some(file) => replace(file, &mut content)
            .or_else(|error| match error.kind() {
                // A file that is mounted by itself, or lies in a closed folder, can only be written in place.
                ErrorKind::ResourceBusy | ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
                    content.rewind().and_then(|()| overwrite(file, &mut content))
                }
                _ => Err(error),
            })
            .with_context(|| format!("cannot write {}", file.display())),
        None => Ok(io::copy(&mut content, &mut io::stdout()).map(drop)?),
    }
}

pub fn temporary() -> Result<File> {
    tempfile::tempfile().context("cannot make a temporary file; set TMPDIR to a folder with room")
}

fn overwrite(file: &Path, content: &mut impl Read) -> io::Result<()> {
    io::copy(content, &mut File::create(file)?).map(drop)
}

/// A failure leaves the earlier file whole.
fn replace(file: &Path, content: &mut impl Read) -> io::Result<()> {
    let earlier = file.metadata().ok();
    // A pipe or a device, such as /dev/stdout, cannot be replaced.
    if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
        return overwrite(file, content);
    }
    let file = file.canonicalize().or_else(|_| std::path::absolute(file))?;
    let mut builder = tempfile::Builder::new();
    let mut draft = builder.permissions(Permissions::from_mode(0o666)).tempfile_in(file.parent().unwrap_or(&file))?;
    earlier.map_or(Ok(()), |earlier| draft.as_file().set_permissions(earlier.permissions()))?;
    io::copy(content, &mut draft)?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(file).map(drop)?)
}
