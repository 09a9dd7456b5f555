//! Tells a file's format from its name and its first lines.

use std::path::Path;

use serde::de::IgnoredAny;

use super::csv::{SEPARATORS, find_header, first_rows};
use super::header::{Wanted, can_start_table, is_same_name, looks_like_names};
use super::source::extension;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum FileFormat {
    /// One JSON object a line
    #[value(alias = "ndjson")]
    Jsonl,
    /// An array of objects, or objects one after another
    Json,
    /// A table with a header, separated by commas, semicolons, tabs or bars
    Csv,
    /// A table with a header, separated by tabs
    Tsv,
    /// One review a line
    #[value(alias = "txt")]
    Text,
}

pub fn format(path: &Path, sample: &str, wanted: &Wanted) -> FileFormat {
    let extension = &*extension(path);
    let lines: Vec<&str> = sample.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).take(20).collect();
    let after = |bracket: char| sample.trim_start().strip_prefix(bracket).map(str::trim_start);
    let opens_array = after('[').is_some_and(|rest| rest.is_empty() || rest.starts_with(['{', '"', ']']));
    let opens_object = after('{').is_some_and(|rest| rest.is_empty() || rest.starts_with(['"', '}']));
    let is_whole = |line: &str, [start, end]: [&str; 2]| line.starts_with(start) && line.trim_end().ends_with(end);
    let is_object = |line: &&&str| is_whole(line, ["{\"", "}"]) || is_whole(line, ["\"{\\\"", "}\""]);
    let whole_objects = lines.iter().filter(is_object).count();
    let first_is_whole = lines.first().is_some_and(|line| serde_json::from_str::<IgnoredAny>(line).is_ok());
    // An array with an item on each line has whole objects too, and a long line is cut wherever the sample ends.
    let wraps_array = opens_object && !first_is_whole && lines.first().is_some_and(|line| line.contains('['));

    match extension {
        "csv" | "tsv" if !opens_object => FileFormat::Csv,
        _ if wraps_array && !matches!(extension, "jsonl" | "ndjson") && whole_objects <= 1 => FileFormat::Json,
        _ if (opens_object && first_is_whole) || (!opens_array && whole_objects * 3 > lines.len()) => FileFormat::Jsonl,
        "jsonl" | "ndjson" if !opens_array && lines.first().is_none_or(|line| line.trim() != "{") => FileFormat::Jsonl,
        _ if opens_array || opens_object || extension == "json" => FileFormat::Json,
        _ if is_table(sample, wanted, extension == "txt") => FileFormat::Csv,
        _ => FileFormat::Text,
    }
}

fn is_table(sample: &str, wanted: &Wanted, is_named_as_text: bool) -> bool {
    // Whoever names a field expects fields.
    if matches!(wanted, Wanted::Numbers)
        || (matches!(wanted, Wanted::Named(fields) if fields != &["text"]) && !is_named_as_text)
    {
        return true;
    }
    let header = find_header(sample, SEPARATORS, wanted);
    if header.is_some_and(|header| {
        // Prose has a space after its commas, and may well say "review".
        let is_plain = matches!(wanted, Wanted::Named(_)) || header.names.iter().any(|name| is_same_name(name, "text"));
        let is_names = is_plain || header.names.iter().all(|name| !name.starts_with(' '));
        is_names
            && looks_like_names(&header.names)
            && (header.names.len() > 1 || (header.rows == 1 && !is_named_as_text))
    }) {
        return true;
    }
    // A table without the text column must be refused, not read as prose.
    SEPARATORS.iter().any(|&separator| {
        let rows = first_rows(sample, separator);
        (0..rows.len().min(5)).any(|index| {
            let (names, rest) = (&rows[index], &rows[index + 1..]);
            let is_name = |name: &String| !name.starts_with(' ') && !name.contains(|c: char| c > '\u{2e7f}');
            let is_header = names.len() > 1
                && looks_like_names(names)
                && names.iter().all(is_name)
                && names.iter().any(|name| !name.is_empty());
            is_header
                && can_start_table(&rows, index)
                && !rest.is_empty()
                && rest.iter().take(3).all(|row| row.len() == names.len())
        })
    })
}
