//! A summary as a table for the terminal.

use std::io::{self, Write};

use super::{Counts, Summary};

pub fn print(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    let Summary { scores, f1_intervals, against, .. } = summary;
    writeln!(out, "{} on {} examples\n", summary.model, scores.examples)?;
    writeln!(
        out,
        "           labels  precision  recall     F1  95% interval{}",
        if against.is_some() { "   gain  95% interval" } else { "" }
    )?;
    let row = |name: &str, counts: &Counts| {
        format!(
            "{:<9} {:>7} {:>10.1} {:>7.1} {:>6.1}",
            name.escape_debug().to_string(),
            counts.labelled,
            counts.precision(),
            counts.recall(),
            counts.f1()
        )
    };
    for ((lang, counts), f1) in scores.languages.iter().zip(f1_intervals.languages.values()) {
        write!(out, "{}  {:>4.1} to {:>4.1}", row(lang, counts), f1.low, f1.high)?;
        if let Some(gain) = against.as_ref().and_then(|against| against.f1_gain.languages.get(lang)) {
            write!(out, " {:>+6.1}  {:+.1} to {:+.1}", gain.value, gain.low, gain.high)?;
        }
        writeln!(out)?;
    }
    scores.polarities.iter().try_for_each(|(polarity, counts)| writeln!(out, "{}", row(polarity.name(), counts)))?;
    writeln!(out, "{}\n", row("all", &scores.overall))?;
    let mean = f1_intervals.mean;
    writeln!(out, "mean F1 of the languages: {:.2} ({:.1} to {:.1})", mean.value, mean.low, mean.high)?;
    if let Some(against) = against {
        let gain = against.f1_gain.mean;
        writeln!(out, "gain over {}: {:+.2} ({:+.1} to {:+.1})", against.model, gain.value, gain.low, gain.high)?;
    }
    let opinions = &summary.opinions;
    writeln!(
        out,
        "by overlap: F1 {:.1}, with {:.1}% of examples wholly right and {:.1}% of targets reversed",
        opinions.targets_by_overlap.f1(),
        opinions.wholly_right,
        opinions.opposite_polarity
    )?;
    if let Some(triplets) = &opinions.triplets {
        writeln!(out, "triplets: F1 {:.1} exact, {:.1} by overlap", triplets.exact.f1(), triplets.overlap.f1())?;
    }
    if let Some(implicit) = opinions.implicit {
        writeln!(out, "implicit opinions: F1 {:.1} by overlap", implicit.f1())?;
    }
    let errors: Vec<_> =
        summary.errors.iter().map(|(kind, count)| format!("{count} {}", kind.title().to_lowercase())).collect();
    writeln!(out, "errors: {}\ncalibration error: {:.3}", errors.join(", "), scores.calibration_error)
}
