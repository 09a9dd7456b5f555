//! Reads the ways that records tell the time, and writes RFC 3339.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::Value;

pub fn from_epoch_millis(millis: i64) -> Option<String> {
    Timestamp::from_millisecond(millis).ok().filter(|_| millis >= 0).map(|time| time.to_string())
}

/// RFC 3339 passes through. Other ISO 8601 forms and epoch numbers become UTC.
pub fn parse(value: &Value) -> Option<String> {
    match value {
        Value::Number(number) => from_epoch(&number.to_string()),
        Value::String(text) => from_iso(text.trim()).or_else(|| from_epoch(text.trim())),
        _ => None,
    }
}

fn from_iso(text: &str) -> Option<String> {
    if !text.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    let Ok(time) = text.parse::<Timestamp>() else {
        return Some(TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok()?.to_string());
    };
    let is_at = |index: usize, wanted: u8| text.as_bytes().get(index) == Some(&wanted);
    let has_full_zone = text.ends_with('Z')
        || (is_at(text.len() - 3, b':') && (is_at(text.len() - 6, b'+') || is_at(text.len() - 6, b'-')));
    let is_rfc_3339 = is_at(10, b'T') && is_at(13, b':') && is_at(16, b':') && has_full_zone && !text.contains(',');
    Some(if is_rfc_3339 { text.to_owned() } else { time.to_string() })
}

/// The number of digits tells the unit, for any time from 1973 on.
fn from_epoch(number: &str) -> Option<String> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits_to_nanoseconds = match whole.len() {
        9..=11 => 9,
        12..=14 => 6,
        15..=17 => 3,
        18..=19 => 0,
        _ => return None,
    };
    let nanoseconds: u64 =
        format!("{whole}{}", format!("{fraction:0<9}").get(..digits_to_nanoseconds)?).parse().ok()?;
    Timestamp::from_nanosecond(nanoseconds.into()).ok().map(|time| time.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_of_one_moment_reads_the_same() {
        for value in [
            json!("2026-03-01T19:30:00Z"),
            json!("2026-03-01 19:30:00"),
            json!("2026-03-01T20:30:00+0100"),
            json!(1772393400),
            json!(1772393400.0),
            json!("1772393400000"),
            json!(1772393400000000_u64),
            json!(1772393400000000000_u64),
        ] {
            assert_eq!(parse(&value).as_deref(), Some("2026-03-01T19:30:00Z"), "{value}");
        }
    }

    #[test]
    fn an_offset_is_kept_and_nonsense_is_refused() {
        assert_eq!(parse(&json!("2026-03-01T20:30:00.5+01:00")).unwrap(), "2026-03-01T20:30:00.5+01:00");
        for value in
            [json!("yesterday"), json!("03/01/2026"), json!(5), json!(-1772393400), json!("1772393400.é"), json!(true)]
        {
            assert_eq!(parse(&value), None, "{value}");
        }
    }
}
