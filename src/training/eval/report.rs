//! One self-contained HTML page: scores, plots, and the errors in their sentences.

use std::fmt::{self, Write};

use aspectd_core::review::{ByteSpan, Polarity};
use html_escape::encode_text;

use super::bootstrap::Estimate;
use super::{Counts, ErrorKind, Judged, Summary, Verdict, calibration, plots};

/// Of each kind, spread evenly over the data.
const ERRORS_SHOWN: usize = 200;
const CONTEXT_BYTES: usize = 300;

pub fn html(summary: &Summary, judged: &[Judged]) -> Result<String, fmt::Error> {
    let (model, mean) = (encode_text(&summary.model), summary.f1_intervals.mean);
    let mut out = format!(
        r#"<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Scores of {model}</title><style>{}</style><h1>{model}</h1>
<p>Mean F1 of the languages on {} examples: <b>{:.1}</b>, with a 95% interval of {:.1} to {:.1}.</p>"#,
        include_str!("report.css"),
        summary.scores.examples,
        mean.value,
        mean.low,
        mean.high,
    );
    if let Some(against) = &summary.against {
        let gain = against.f1_gain.mean;
        let verdict = if gain.excludes_zero() { "more than" } else { "within" };
        write!(
            out,
            "<p>Against {} (squares in the plot) it gains {}, which is {verdict} the noise of this sample.</p>",
            encode_text(&against.model),
            signed(gain)
        )?;
    }
    out.write_str("<h2>F1 by language</h2>")?;
    plots::f1_by_language(&mut out, summary)?;
    scores_table(&mut out, summary)?;
    write!(
        out,
        "<h2>Confidence</h2><p>On average, confidence is {:.3} away from the share of aspects that are right.</p>",
        summary.scores.calibration_error
    )?;
    plots::reliability(&mut out, &calibration::bins(&calibration::outcomes(judged)))?;
    out.write_str(
        "<h2>Errors</h2><p><mark>The label is highlighted</mark>, and <u>the model's span is underlined</u>.</p>",
    )?;
    ErrorKind::ALL.into_iter().try_for_each(|kind| errors_table(&mut out, kind, judged))?;
    Ok(out + "</html>\n")
}

fn signed(gain: Estimate) -> String {
    format!("{:+.1} ({:+.1} to {:+.1})", gain.value, gain.low, gain.high)
}

fn scores_table(out: &mut String, summary: &Summary) -> fmt::Result {
    let gains = summary.against.as_ref().map(|against| &against.f1_gain.languages);
    write!(
        out,
        r#"<div class="scroll"><table><tr><td><th>Labels<th>Precision<th>Recall<th>F1<th>95% interval{}"#,
        if gains.is_some() { "<th>Gain" } else { "" }
    )?;
    let row = |name: &str, counts: &Counts| {
        format!(
            "<tr><th>{}<td>{}<td>{:.1}<td>{:.1}<td><b>{:.1}</b>",
            encode_text(name),
            counts.labelled,
            counts.precision(),
            counts.recall(),
            counts.f1()
        )
    };
    for ((lang, counts), f1) in summary.scores.languages.iter().zip(summary.f1_intervals.languages.values()) {
        write!(out, "{}<td>{:.1} to {:.1}", row(lang, counts), f1.low, f1.high)?;
        if let Some(&gain) = gains.and_then(|gains| gains.get(lang)) {
            write!(out, "<td>{}", signed(gain))?;
        }
    }
    summary.scores.polarities.iter().try_for_each(|(polarity, counts)| out.write_str(&row(polarity.name(), counts)))?;
    write!(out, "{}</table></div>", row("all", &summary.scores.overall))
}

fn errors_table(out: &mut String, kind: ErrorKind, judged: &[Judged]) -> fmt::Result {
    let all = judged.iter().flat_map(|judged| judged.verdicts.iter().map(|verdict| (judged.example, *verdict)));
    let errors: Vec<_> = all.filter(|(_, verdict)| verdict.error() == Some(kind)).collect();
    let shown = errors.iter().step_by(errors.len().div_ceil(ERRORS_SHOWN).max(1));
    let sample =
        if shown.len() < errors.len() { format!(", of which {} are shown", shown.len()) } else { String::new() };
    write!(
        out,
        r#"<details><summary>{}: {}{sample}</summary><table class="errors"><tr><th>Text<th>Label<th>Model"#,
        kind.title(),
        errors.len()
    )?;
    for (example, verdict) in shown {
        let text = &example.text;
        let term = |span: ByteSpan, polarity: Polarity| {
            format!("<bdi>{}</bdi> <small>{}</small>", encode_text(span.of(text)), polarity.name())
        };
        let label = verdict.labelled().map(|label| term(label.span, label.polarity));
        let found = verdict
            .predicted()
            .map(|aspect| format!("{} <small>{:.2}</small>", term(aspect.span, aspect.polarity), aspect.confidence));
        write!(
            out,
            "<tr><td><small>{}</small> <bdi>{}</bdi>",
            encode_text(example.language()),
            marked(text, *verdict)
        )?;
        write!(out, "<td>{}<td>{}", label.unwrap_or_default(), found.unwrap_or_default())?;
    }
    out.write_str("</table></details>")
}

/// The two spans may cross, so the text is cut at each of their ends and marked piece by piece.
fn marked(text: &str, verdict: Verdict) -> String {
    let spans =
        [("mark", verdict.labelled().map(|label| label.span)), ("u", verdict.predicted().map(|aspect| aspect.span))];
    let mut cuts: Vec<_> = spans.iter().filter_map(|(_, span)| *span).flat_map(|span| [span.start, span.end]).collect();
    let first = text.floor_char_boundary(cuts.iter().min().map_or(0, |start| start.saturating_sub(CONTEXT_BYTES)));
    let last = text.ceil_char_boundary(cuts.iter().max().map_or(0, |end| end + CONTEXT_BYTES));
    cuts.extend([first, last]);
    cuts.sort_unstable();
    cuts.dedup();
    let piece = |ends: &[usize]| {
        let piece = ByteSpan::new(ends[0], ends[1]);
        let tags = spans.iter().filter(|(_, span)| span.is_some_and(|span| span.overlaps(piece)));
        tags.fold(encode_text(piece.of(text)).into_owned(), |inner, (tag, _)| format!("<{tag}>{inner}</{tag}>"))
    };
    let ellipsis = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{}{}", ellipsis(first > 0), cuts.windows(2).map(piece).collect::<String>(), ellipsis(last < text.len()))
}
