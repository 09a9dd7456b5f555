//! Finds the files that a name stands for.

use std::path::{Path, PathBuf};
use std::{fs, io};

const EXTENSIONS: [&str; 10] = ["csv", "tsv", "txt", "json", "jsonl", "ndjson", "xlsx", "xlsm", "xls", "parquet"];

/// Of the content, so `csv` for `a.CSV.gz`.
pub fn extension(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = [".gz", ".zst", ".zstd"].iter().find_map(|packing| name.strip_suffix(packing)).unwrap_or(&name);
    name.rsplit_once('.').map_or("", |(_, extension)| extension).to_owned()
}

/// A folder stands for the files below it, in the order of their names. Links to folders are not followed.
pub fn files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    collect(path, &mut found)?;
    found.sort();
    if found.is_empty() {
        Err(io::Error::other(format!("the folder has no file of these kinds: {}", EXTENSIONS.join(", "))))
    } else {
        Ok(found)
    }
}

fn collect(folder: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        // Hidden files, Spark's markers and Excel's locks.
        if entry.file_name().to_string_lossy().starts_with(['.', '_', '~']) {
            continue;
        }
        match entry.path() {
            path if entry.file_type()?.is_dir() => collect(&path, found)?,
            path if EXTENSIONS.contains(&&*extension(&path)) && path.is_file() => found.push(path),
            path => tracing::warn!("{} is not named as a file of reviews, and is passed over", path.display()),
        }
    }
    Ok(())
}
