//! Tells a file's format from its name and its first lines.

use std::path::Path;

use super::table::{SEPARATORS, can_start_table, find_header, looks_like_names, sample_rows};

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

pub fn format(path: &Path, sample: &str, text_fields: &[String]) -> FileFormat {
    let name = path.to_string_lossy().to_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, extension)| extension);
    let lines: Vec<&str> = sample.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).take(20).collect();
    let after = |bracket: char| sample.trim_start().strip_prefix(bracket).map(str::trim_start);
    let opens_array = after('[').is_some_and(|rest| rest.is_empty() || rest.starts_with(['{', '"', ']']));
    let opens_object = after('{').is_some_and(|rest| rest.is_empty() || rest.starts_with(['"', '}']));
    let whole_objects = lines.iter().filter(|line| line.starts_with("{\"") && line.trim_end().ends_with('}')).count();
    let first_is_whole = lines.first().is_some_and(|line| line.trim_end().ends_with('}'));

    match extension {
        "csv" | "tsv" if !opens_object => FileFormat::Csv,
        _ if (opens_object && first_is_whole) || (!opens_array && whole_objects * 3 > lines.len()) => FileFormat::Jsonl,
        "jsonl" | "ndjson" if !opens_array && lines.first().is_none_or(|line| line.trim() != "{") => FileFormat::Jsonl,
        _ if opens_array || opens_object || extension == "json" => FileFormat::Json,
        _ if is_table(sample, text_fields, extension == "txt") => FileFormat::Csv,
        _ => FileFormat::Text,
    }
}

fn is_table(sample: &str, text_fields: &[String], is_named_as_text: bool) -> bool {
    // Whoever names a field expects fields.
    if text_fields != ["text"] && !is_named_as_text {
        return true;
    }
    let header = find_header(sample, SEPARATORS, text_fields);
    if header.is_some_and(|header| {
        looks_like_names(&header.names) && (header.names.len() > 1 || (header.row == 0 && !is_named_as_text))
    }) {
        return true;
    }
    // A table without the text column must be refused, not read as prose.
    SEPARATORS.iter().any(|&separator| {
        let rows = sample_rows(sample, separator);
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
