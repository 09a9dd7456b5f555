//! Reads the ways that records tell the time, and writes RFC 3339.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::dates;
use crate::settings::DateOrder;

const YEAR_1990: i64 = 631_152_000;

pub fn from_epoch_millis(millis: i64) -> Option<String> {
    Timestamp::from_millisecond(millis).ok().filter(|_| millis >= 0).map(|time| time.to_string())
}

/// RFC 3339 passes through. Everything else becomes UTC.
pub fn parse(value: &Value) -> Option<String> {
    parse_in_order(value, None)
}

pub fn parse_in_order(value: &Value, order: Option<DateOrder>) -> Option<String> {
    let text = value.as_str().map(|text| text.trim().to_owned()).or(value.as_number().map(ToString::to_string))?;
    // .NET's JSON.
    let text =
        text.strip_prefix("/Date(").and_then(|rest| rest.split(['+', '-', ')']).next()).unwrap_or(&text).to_owned();
    let spelt = || Some(dates::parse(&text, order)?.to_string());
    from_number(&text, Timestamp::now()).or_else(|| from_serial(&text)).or_else(|| from_iso(&text)).or_else(spelt)
}

/// A spreadsheet's count of days, from 1990 to 2100, which is what a date without its format shows.
fn from_serial(number: &str) -> Option<String> {
    let days = number.parse::<f64>().ok().filter(|days| (32_874.0..73_051.0).contains(days))?;
    from_epoch_millis(((days - 25_569.0) * 86_400.0).round() as i64 * 1000)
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

/// Digits may count from the epoch or spell a date, as `202603011930` does. Where both readings
/// are times at which a review could have been written, there is no telling.
fn from_number(number: &str, now: Timestamp) -> Option<String> {
    let is_recent = |time: &Timestamp| time.as_second() >= YEAR_1990;
    let readings = [from_epoch(number), from_calendar(number)].map(|time| time.filter(is_recent));
    let time = match readings {
        [Some(epoch), Some(calendar)] if epoch.max(calendar) <= now => return None,
        [Some(epoch), Some(calendar)] => epoch.min(calendar),
        [epoch, calendar] => epoch.or(calendar)?,
    };
    Some(time.to_string())
}

/// From `20260301` to `20260301193000123`.
fn from_calendar(number: &str) -> Option<Timestamp> {
    let is_whole = matches!(number.len(), 8 | 10 | 12 | 14 | 17) && number.bytes().all(|byte| byte.is_ascii_digit());
    let digits = is_whole.then(|| format!("{number:0<17}")).filter(|digits| digits.as_str() < "21")?;
    // A leap second would be let through, and is more likely part of another kind of number.
    (&digits[12..14] < "60").then_some(())?;
    format!("{}T{}.{}Z", &digits[..8], &digits[8..14], &digits[14..]).parse().ok()
}

/// The number of digits tells the unit.
fn from_epoch(number: &str) -> Option<Timestamp> {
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
    Timestamp::from_nanosecond(nanoseconds.into()).ok()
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
            json!("46082.8125"),
            json!("Sun, 01 Mar 2026 19:30:00 GMT"),
            json!(202603011930_u64),
            json!("20260301193000"),
            json!(20260301193000000_u64),
            json!(1772393400.0),
            json!("1772393400000"),
            json!(1772393400000000_u64),
            json!(1772393400000000000_u64),
        ] {
            assert_eq!(parse(&value).as_deref(), Some("2026-03-01T19:30:00Z"), "{value}");
        }
    }

    #[test]
    fn a_number_that_could_be_either_kind_of_date_is_read_right_or_refused() {
        let read = |number, year: &str| from_number(number, format!("{year}-06-01T00:00Z").parse().unwrap());
        assert_eq!(read("2026030119", "2026").unwrap(), "2026-03-01T19:00:00Z");
        assert_eq!(read("20260301", "2026").unwrap(), "2026-03-01T00:00:00Z");
        assert_eq!(read("2040030119", "2035").unwrap(), "2034-08-24T11:01:59Z");
        assert_eq!([read("2026030119", "2035"), read("260301193000", "2026")], [None, None]);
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
