//! The report's plots, as SVG.

use std::fmt::{self, Write};

use html_escape::encode_text;

use super::Summary;
use super::calibration::Bin;

/// A dot and its interval for each language, and a square for the other model.
pub fn f1_by_language(out: &mut String, summary: &Summary) -> fmt::Result {
    let languages = &summary.f1_intervals.languages;
    let height = 24 * languages.len() + 10;
    let x = |f1: f64| 60.0 + 5.6 * f1;
    write!(out, r#"<svg role="img" aria-label="F1 by language" width="640" viewBox="0 0 640 {}">"#, height + 22)?;
    for tick in (0..=100).step_by(10) {
        let x = x(tick.into());
        write!(
            out,
            r#"<path class="grid" d="M{x:.1} 0V{height}"/><text x="{x:.1}" y="{}" text-anchor="middle">{tick}</text>"#,
            height + 16
        )?;
    }
    for (row, (lang, f1)) in languages.iter().enumerate() {
        let y = 24 * row + 17;
        write!(out, r#"<text x="50" y="{}" text-anchor="end">{}</text>"#, y + 4, encode_text(lang))?;
        write!(
            out,
            r#"<path class="own" d="M{:.1} {y}H{:.1}"/><circle class="own" cx="{:.1}" cy="{y}" r="3.5"/>"#,
            x(f1.low),
            x(f1.high),
            x(f1.value)
        )?;
        if let Some(other) = summary.against.as_ref().and_then(|against| against.scores.languages.get(lang)) {
            write!(
                out,
                r#"<rect class="other" x="{:.1}" y="{}" width="10" height="10"/>"#,
                x(other.f1()) - 5.0,
                y - 5
            )?;
        }
    }
    out.write_str("</svg>")
}

/// Accuracy against confidence. A dot's area follows its number of aspects.
pub fn reliability(out: &mut String, bins: &[Bin]) -> fmt::Result {
    let (x, y) = (|share: f64| 60.0 + 280.0 * share, |share: f64| 295.0 - 280.0 * share);
    out.write_str(r#"<svg role="img" aria-label="Accuracy against confidence" width="360" viewBox="0 0 360 340">"#)?;
    for tick in [0.0, 0.25, 0.5, 0.75, 1.0] {
        let (x, y) = (x(tick), y(tick));
        write!(
            out,
            r#"<path class="grid" d="M{x} 15V295M60 {y}H340"/><text x="{x}" y="312" text-anchor="middle">{tick}</text>"#
        )?;
        write!(out, r#"<text x="54" y="{}" text-anchor="end">{tick}</text>"#, y + 4.0)?;
    }
    out.write_str(r#"<path class="other" stroke-dasharray="4" d="M60 295L340 15"/><text x="200" y="334" text-anchor="middle">confidence</text>"#)?;
    out.write_str(
        r#"<text transform="translate(14 155) rotate(-90)" text-anchor="middle">share that is right</text>"#,
    )?;
    let most = bins.iter().map(|bin| bin.count).max().unwrap_or(1) as f64;
    for bin in bins {
        let radius = 1.0 + 8.0 * (bin.count as f64 / most).sqrt();
        write!(
            out,
            r#"<circle class="own" cx="{:.1}" cy="{:.1}" r="{radius:.1}"><title>{} aspects</title></circle>"#,
            x(bin.confidence),
            y(bin.accuracy),
            bin.count
        )?;
    }
    out.write_str("</svg>")
}
