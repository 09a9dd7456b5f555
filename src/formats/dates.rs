//! Reads dates as people and spreadsheets spell them.

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::Offset;

use crate::settings::DateOrder;

const LONGEST_BYTES: usize = 120;

/// A word is a month if it is one of these, or three or more letters that start only one month's.
const MONTHS: [&str; 12] = [
    "january janvier januar jänner enero gennaio janeiro januari января stycznia ocak",
    "february février fevrier februar febrero febbraio fevereiro februari февраля lutego şubat",
    "march mars märz mrz marzo março maart mrt maret марта marca mart",
    "april avril abril aprile апреля kwietnia nisan",
    "may mai mayo maggio maio mei maj мая maja mayıs",
    "june juin juni junio giugno junho июня czerwca haziran",
    "july juillet juli julio luglio julho июля lipca temmuz",
    "august août aout agosto augustus augusti agustus августа sierpnia ağustos",
    "september septembre septiembre settembre setembro сентября września eylül",
    "october octobre oktober octubre ottobre outubro октября października ekim",
    "november novembre noviembre novembro ноября listopada kasım",
    "december décembre decembre dezember diciembre dicembre dezembro desember декабря grudnia aralık",
];
/// Hours from UTC. A name with several meanings, such as IST, is left out.
const ZONES: [(&str, i32); 15] = [
    ("z", 0),
    ("utc", 0),
    ("gmt", 0),
    ("cet", 1),
    ("cest", 2),
    ("eet", 2),
    ("eest", 3),
    ("jst", 9),
    ("est", -5),
    ("edt", -4),
    ("cdt", -5),
    ("mst", -7),
    ("mdt", -6),
    ("pst", -8),
    ("pdt", -7),
];
/// These come before the time.
const HALVES: [(&str, &str); 7] =
    [("午前", "am"), ("上午", "am"), ("오전", "am"), ("午後", "pm"), ("下午", "pm"), ("晚上", "pm"), ("오후", "pm")];

/// With no `order`, `03/01/2026` is not read, since it is two dates.
pub fn parse(text: &str, order: Option<DateOrder>) -> Option<Timestamp> {
    // JavaScript names the zone again, in brackets.
    let text = (text.len() <= LONGEST_BYTES).then_some(text)?.split(" (").next()?.to_lowercase().replace(". m.", "m");
    let text = match text
        .split_once('h')
        .filter(|(hour, minute)| hour.ends_with(char::is_numeric) && minute.starts_with(char::is_numeric))
    {
        Some((hour, minute)) => format!("{hour}:{minute}"),
        None => text,
    };
    let is_clock = |&(at, _): &(usize, &str)| text[..at].ends_with(|digit: char| digit.is_ascii_digit());
    let Some((colon, _)) = text.match_indices(':').find(is_clock) else {
        return Offset::UTC.to_timestamp(date(&text, order)?.into()).ok();
    };
    let before = text[..colon].trim_end_matches(|digit: char| digit.is_ascii_digit());
    let after = text[colon..].trim_start_matches(|it: char| it.is_ascii_digit() || matches!(it, ':' | '.'));
    let (clock, mut rest) = (&text[before.len()..text.len() - after.len()], before.to_owned());
    let mut time: Time = format!("{}{clock}", if colon - before.len() == 1 { "0" } else { "" }).parse().ok()?;
    let mut seconds = 0;
    let half = HALVES.iter().find(|(name, _)| before.contains(name)).map_or("", |(_, half)| half);
    let after = format!("{after} {half}");
    for word in after.split([' ', ',', '\u{202f}', '\u{a0}']).filter(|word| !word.is_empty()) {
        match word.replace('.', "").as_str() {
            half @ ("am" | "pm") => {
                time = time.with().hour(time.hour() % 12 + 12 * i8::from(half == "pm")).build().ok()?
            }
            "uhr" | "h" | "hs" | "hrs" => {}
            _ => match zone(word) {
                Some(offset) => seconds = offset,
                // What follows the time is the date, or its year, or a zone that is not known.
                None if word.contains(|digit: char| digit.is_ascii_digit()) || !before.contains(char::is_numeric) => {
                    rest.extend([" ", word]);
                }
                None => return None,
            },
        }
    }
    Offset::from_seconds(seconds).ok()?.to_timestamp(date(&rest, order)?.to_datetime(time)).ok()
}

/// In seconds from UTC.
fn zone(word: &str) -> Option<i32> {
    let Some(at) = word.find(['+', '-']) else {
        return ZONES.iter().find(|(name, _)| *name == word).map(|(_, hours)| hours * 3600);
    };
    let digits = word[at + 1..].replace(':', "");
    let number = i32::from(digits.parse::<u16>().ok().filter(|_| ["", "utc", "gmt"].contains(&&word[..at]))?);
    let minutes = if digits.len() <= 2 { number * 60 } else { number / 100 * 60 + number % 100 };
    Some(if word.contains('-') { -60 * minutes } else { 60 * minutes })
}

fn month(word: &str) -> Option<i16> {
    let having = |fits: &dyn Fn(&str) -> bool| {
        let mut months = (1..).zip(MONTHS).filter(|(_, names)| names.split(' ').any(fits)).map(|(month, _)| month);
        months.next().filter(|_| months.next().is_none())
    };
    having(&|name| name == word).or_else(|| having(&|name| word.chars().count() >= 3 && name.starts_with(word)))
}

fn date(text: &str, order: Option<DateOrder>) -> Option<Date> {
    let digits: Vec<_> = text.split(|digit: char| !digit.is_ascii_digit()).filter(|part| !part.is_empty()).collect();
    let numbers: Vec<i16> = digits.iter().map(|part| part.parse().ok()).collect::<Option<_>>()?;
    // The last, since a weekday or a country's name before it may start like a month.
    let named = text.rsplit(|letter: char| !letter.is_alphabetic()).find_map(month);
    let (year, month, day) = match (named, &numbers[..]) {
        (Some(month), &[year, day]) if year > 999 => (year, month, day),
        // In `2 nights, March 2026` that number is no day.
        (Some(_), &[_, _]) if has_long_word_after_number(text) => return None,
        (Some(month), &[day, year]) => (year, month, day),
        (_, &[year, month, day]) if year > 999 => (year, month, day),
        (_, &[first, second, year]) => match order_of(first, second).or(order) {
            Some(DateOrder::MonthFirst) => (year, first, second),
            Some(DateOrder::DayFirst) => (year, second, first),
            // Nobody who writes the month first puts full stops between.
            None => (first == second || text.matches('.').count() >= 2).then_some((year, second, first))?,
        },
        _ => return None,
    };
    let has_short_year = digits.last()?.len() == 2 && year < 100;
    // `26/03/01` is likelier of 2026 than of 2001, and there is no telling.
    if has_short_year && named.is_none() && order.is_none() && numbers[0] > 12 && year < 15 {
        return None;
    }
    let year = if has_short_year { year + if year < 90 { 2000 } else { 1900 } } else { year };
    Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok().filter(|_| (1990..2100).contains(&year))
}

fn has_long_word_after_number(text: &str) -> bool {
    let words =
        text.split(char::is_numeric).skip(1).flat_map(|rest| rest.split(|letter: char| !letter.is_alphabetic()));
    let mut between = words.take_while(|word| month(word).is_none());
    text.split(char::is_numeric).next().is_some_and(|before| !before.split(' ').any(|word| month(word).is_some()))
        && between.any(|word| word.chars().count() > 2)
}

fn order_of(first: i16, second: i16) -> Option<DateOrder> {
    (first > 12).then_some(DateOrder::DayFirst).or((second > 12).then_some(DateOrder::MonthFirst))
}

/// The order that some of these dates show, if none shows the other.
pub fn common_order<'a>(dates: impl Iterator<Item = &'a str>) -> Option<DateOrder> {
    let shown = |text: &str| {
        let mut numbers =
            text.trim().split(['/', '-', '.']).map(|part| part.parse().ok().filter(|number| *number <= 31));
        order_of(numbers.next()??, numbers.next()??).filter(|_| parse(text, None).is_some())
    };
    let mut orders = dates.filter_map(shown);
    orders.next().filter(|first| orders.all(|order| order == *first))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_one_day_reads_the_same() {
        let read = |text| parse(text, None).map(|time| time.to_string());
        for text in [
            "25/03/2026",
            "3/25/26",
            "25.3.2026",
            "2026/3/25",
            "25-Mar-26",
            "March 25th, 2026",
            "25. März 2026",
            "mardi 25 mars 2026",
            "25 de marzo de 2026",
            "25 марта 2026 г.",
            "2026年3月25日",
            "2026. 3. 25.",
            "Reviewed in the United States on March 25, 2026",
        ] {
            assert_eq!(read(text).as_deref(), Some("2026-03-25T00:00:00Z"), "{text}");
        }
        for text in [
            "3/25/2026 7:30 PM",
            "25.03.2026, 19:30 Uhr",
            "2026-03-25 20:30:00.000 +01:00",
            "Wed Mar 25 19:30:00 +0000 2026",
            "Mar 25, 2026 at 3:30:00\u{202f}p.m. EDT",
            "Wed Mar 25 2026 14:30:00 GMT-0500 (Eastern Time)",
            "19:30 25 March 2026",
            "2026. 3. 25. 오후 7:30",
            "25/03/2026 19h30",
            "25/03/2026 7:30 p. m.",
        ] {
            assert_eq!(read(text).as_deref(), Some("2026-03-25T19:30:00Z"), "{text}");
        }
        for text in [
            "03/01/2026",
            "March 2026",
            "2 weeks ago",
            "2 nights · March 2026",
            "26/03/01",
            "31/31/2026",
            "25/03/2026 19:30 IST",
            "19:30",
            "1.2.3",
            "é:",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn a_file_shows_its_order_unless_it_shows_both() {
        let order = common_order(["03/01/2026", "3/25/2026 19:30", "2026-03-25"].into_iter());
        assert_eq!(parse("03/01/2026", order).unwrap().to_string(), "2026-03-01T00:00:00Z");
        assert_eq!(common_order(["25/03/2026", "3/25/2026"].into_iter()), None);
    }
}
