//! Dates and times, as seconds since the start of 1970 in UTC.

use chrono::{DateTime, NaiveDate, NaiveTime};

/// Spellings of a date that can be read in one way only.
const DATES: [&str; 10] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%d-%b-%y",
    "%a, %d %b %Y",
];
const DAY_FIRST: [&str; 2] = ["%d/%m/%Y", "%d-%m-%Y"];
const MONTH_FIRST: [&str; 2] = ["%m/%d/%Y", "%m-%d-%Y"];
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];

/// The time that a cell holds, if days come before months in a date such as 1/2/2024, and if they come after.
pub fn parse(text: &str) -> [Option<f64>; 2] {
    if text.len() < 4 || !text.contains(|letter: char| letter.is_ascii_digit()) {
        return [None; 2];
    }
    let certain = with_date(text, &DATES).or_else(|| time_of_day(text));
    [&DAY_FIRST, &MONTH_FIRST].map(|formats| certain.or_else(|| with_date(text, formats)))
}

fn with_date(text: &str, formats: &[&str]) -> Option<f64> {
    formats.iter().find_map(|format| {
        // A year of two digits could be of any century, or be a day.
        let (date, rest) = NaiveDate::parse_and_remainder(text, format)
            .ok()
            .filter(|(date, _)| chrono::Datelike::year(date) >= 1000)?;
        let time = rest.trim_start_matches([' ', 'T', ',']);
        Some(
            date.and_hms_opt(0, 0, 0)?.and_utc().timestamp() as f64
                + if time.is_empty() { 0.0 } else { time_of_day(time)? },
        )
    })
}

fn time_of_day(text: &str) -> Option<f64> {
    let text = text.trim_end_matches("UTC").trim_end_matches("GMT").trim_end();
    TIMES.iter().find_map(|format| {
        let (time, zone) = NaiveTime::parse_and_remainder(text, format).ok()?;
        let offset = if zone.is_empty() {
            0
        } else {
            DateTime::parse_from_str(&format!("1970-01-01 00:00 {}", zone.trim()), "%F %R %#z").ok()?.timestamp()
        };
        Some((time - NaiveTime::MIN).as_seconds_f64() + offset as f64)
    })
}
