//! The times that dmesg, the journal and syslog print.

use std::time::Duration;

use crate::model::WallClock;

const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

fn number(text: &str) -> Option<u64> {
    let is_plain = text.len() <= 12 && text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse().ok().filter(|_| is_plain)
}

/// `1234.567890`, with the six places that the kernel prints.
pub(super) fn seconds(text: &str) -> Option<Duration> {
    let (whole, micros) = text.split_once('.').filter(|(_, micros)| micros.len() == 6)?;
    Some(Duration::from_secs(number(whole)?) + Duration::from_micros(number(micros)?))
}

/// `14:25:56`, and any fraction after it.
pub(super) fn time_of_day(text: &str) -> Option<Duration> {
    let (time, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let mut parts = time.split(':').map(number);
    let (hours, minutes, seconds) = (parts.next()??, parts.next()??, parts.next()??);
    let millis = fraction.get(..3).and_then(number).unwrap_or(0);
    (hours < 24).then(|| {
        Duration::from_secs(hours * 3600 + minutes * 60 + seconds) + Duration::from_millis(millis)
    })
}

fn date(year: u64, month: u64, day: u64) -> Option<Duration> {
    if !(1970..10_000).contains(&year) || !(1..=12).contains(&month) || !(1..=31).contains(&day) {
        return None;
    }
    // Years that start in March have their leap day last.
    const DAYS_TO_1970: u64 = 719_469;
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    Some(WallClock::DAY * u32::try_from(days - DAYS_TO_1970).ok()?)
}

fn named_date(year: u64, month: &str, day: &str) -> Option<Duration> {
    // A prefix such as `<4>` or `kern.log:` can run into the month.
    let month = MONTHS.iter().position(|name| month.ends_with(name))?;
    date(year, month as u64 + 1, number(day)?)
}

fn iso_date(text: &str) -> Option<Duration> {
    let mut parts = text.get(text.len().checked_sub("2026-01-02".len())?..)?.split('-').map(number);
    date(parts.next()??, parts.next()??, parts.next()??)
}

/// `2026-01-02T10:00:00,123456+01:00`.
pub(crate) fn iso(word: &str) -> Option<WallClock> {
    let (day, rest) = word.rsplit_once('T')?;
    let (time, zone) = rest.split_at(rest.find(['+', '-', 'Z']).unwrap_or(rest.len()));
    let local = iso_date(day)? + time_of_day(time)?;
    let hours = zone.get(1..3).and_then(number).unwrap_or(0);
    let minutes = zone.get(3..).and_then(|rest| number(rest.trim_start_matches(':'))).unwrap_or(0);
    let offset = Duration::from_secs(hours * 3600 + minutes * 60);
    Some(WallClock(if zone.starts_with('-') {
        local + offset
    } else {
        local.checked_sub(offset)?
    }))
}

/// Whether the last time in what comes before a message has a zone, or counts from 1970.
pub(super) fn states_zone(header: &str) -> bool {
    let mut times = header.split_ascii_whitespace().rev().filter_map(|word| {
        match word.rsplit_once('T').filter(|_| iso(word).is_some()) {
            Some((_, time)) => Some(time.contains(['+', '-', 'Z'])),
            None if seconds(word).is_some() => Some(true),
            None => time_of_day(word).map(|_| false),
        }
    });
    times.next().unwrap_or(false)
}

/// `Sat Jan  7 14:25:56 2023`, as `dmesg -T` prints it.
pub(crate) fn ctime(text: &str) -> Option<WallClock> {
    let mut words = text.split_ascii_whitespace().skip(1);
    let (month, day, time, year) = (words.next()?, words.next()?, words.next()?, words.next()?);
    Some(WallClock(named_date(number(year)?, month, day)? + time_of_day(time)?))
}

/// The last time in what syslog or the journal puts before a message. Any earlier one is that of
/// a program which passed the line on. `previous` supplies a missing year.
pub(super) fn of_header(header: &str, previous: Option<WallClock>) -> Option<WallClock> {
    let mut words = header.split_ascii_whitespace().rev();
    while let Some(word) = words.next() {
        if let Some(clock) = iso(word).or_else(|| seconds(word).map(WallClock)) {
            return Some(clock);
        }
        let Some(time) = time_of_day(word) else { continue };
        let day = words.next()?;
        if let Some(date) = iso_date(day) {
            return Some(WallClock(date + time));
        }
        return with_year(words.next()?, day, time, previous);
    }
    None
}

/// A date that falls by half a year has passed a new year. A log that runs backwards passes one
/// as a leap from January to December.
fn with_year(
    month: &str,
    day: &str,
    time: Duration,
    previous: Option<WallClock>,
) -> Option<WallClock> {
    const MEAN_YEAR_SECONDS: u64 = 31_556_952;
    let in_year = |year| Some(WallClock(named_date(year, month, day)? + time));
    let Some(previous) = previous else { return in_year(WallClock::UNSTATED_YEAR) };
    let year = 1970 + previous.0.as_secs() / MEAN_YEAR_SECONDS;
    let mut candidates = (year - 1..=year + 1).filter_map(in_year);
    let is_just_before =
        |clock: &WallClock| *clock <= previous && previous.0 - clock.0 < WallClock::DAY * 30;
    if let Some(clock) = candidates.clone().find(is_just_before) {
        return Some(clock);
    }
    let same_year = in_year(year)?;
    if same_year.0 + WallClock::DAY * 183 >= previous.0 {
        return Some(same_year);
    }
    candidates.next_back()
}
