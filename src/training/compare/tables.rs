//! A comparison as the paper's four tables, and each model's speed, in Markdown.

use std::io::{self, Write};

use super::results::{Cell, Comparison, Entry};

const TABLES: [(&str, bool, bool); 4] = [
    ("In-domain", true, true),
    ("Cross-lingual", false, true),
    ("Cross-domain", true, false),
    ("Cross-lingual and cross-domain", false, false),
];

const LEGEND: &str = "Micro F1 of terms with their polarity, and in brackets the published figure. Terms are \
    compared in lower case, without punctuation and stop words, by their Snowball stems.\n\
    * Not comparable with a published figure: the training set has no translation into the test language.";

pub fn print(out: &mut impl Write, Comparison { cells, .. }: &Comparison) -> io::Result<()> {
    let names: Vec<_> = cells.iter().take(1).flat_map(|cell| &cell.models).map(|entry| entry.name.clone()).collect();
    for (title, is_same_language, is_same_domain) in TABLES {
        let belongs = |cell: &&Cell| (cell.is_same_language, cell.is_same_domain) == (is_same_language, is_same_domain);
        let rows = cells.iter().filter(belongs).map(|cell| {
            let pair = format!("{} → {}{}", cell.train, cell.test, if cell.lacks_translation { " *" } else { "" });
            [vec![pair], cell.models.iter().map(figure).collect(), vec![format!("{:.2}", cell.random_f1)]].concat()
        });
        table(out, [&[title.to_owned()], &names[..], &["random".to_owned()]].concat(), rows.collect())?;
    }
    let speeds = names.iter().enumerate().filter_map(|(index, name)| {
        let measured = || cells.iter().filter_map(|cell| cell.models[index].measured.as_ref());
        let (sentences, seconds) = measured().map(|cell| (cell.sentences, cell.seconds)).reduce(sum)?;
        let (malformed, absent) = measured().map(|cell| (cell.discards.malformed, cell.discards.absent)).reduce(sum)?;
        let rate = format!("{:.0}", sentences as f64 / seconds);
        Some(vec![name.clone(), sentences.to_string(), rate, malformed.to_string(), absent.to_string()])
    });
    let header = ["Model", "Sentences tested", "Sentences/s", "Malformed outputs", "Terms not in the text"];
    table(out, header.map(str::to_owned).into(), speeds.collect())?;
    writeln!(out, "{LEGEND}")
}

fn sum<A: std::ops::Add<Output = A>, B: std::ops::Add<Output = B>>(one: (A, B), other: (A, B)) -> (A, B) {
    (one.0 + other.0, one.1 + other.1)
}

fn figure(entry: &Entry) -> String {
    let own = entry.measured.as_ref().map_or("not run".to_owned(), |measured| format!("{:.2}", measured.f1));
    entry.published_f1.map_or(own.clone(), |published| format!("{own} ({published:.2})"))
}

fn table(out: &mut impl Write, header: Vec<String>, mut rows: Vec<Vec<String>>) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    rows.insert(0, header);
    rows.iter_mut().flatten().for_each(|text| *text = text.escape_debug().to_string().replace('|', "\\|"));
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(widest).collect();
    rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    for row in rows {
        let padded: Vec<_> = row.iter().zip(&widths).map(|(text, width)| format!("{text:width$}")).collect();
        writeln!(out, "| {} |", padded.join(" | "))?;
    }
    writeln!(out)
}
