//! Tables and words.

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use gputopo::CpuSet;

/// Tables keep within this many columns where they can.
pub const WIDTH: usize = 120;

pub const UNKNOWN: &str = "unknown";
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn known(value: Option<impl Display>) -> String {
    value.map_or_else(|| paint(DIM, UNKNOWN), |value| value.to_string())
}

pub fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// Each item on a line of its own.
pub fn lines(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| format!("{item}\n")).collect()
}

/// Blocks of lines with a blank line between them. Empty ones are dropped.
pub fn paragraphs(blocks: impl IntoIterator<Item = String>) -> String {
    join(blocks.into_iter().filter(|block| !block.is_empty()), "\n")
}

/// `1 link`, `2 links`.
pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `words`, with a mark in place of all that passes `length` characters.
pub fn cut(words: &str, length: usize) -> String {
    if words.chars().count() > length {
        format!("{words:.0$}…", length - 1)
    } else {
        words.into()
    }
}

pub fn cpus(cpus: Option<&CpuSet>) -> String {
    known(cpus.map(|cpus| if cpus.is_empty() { "none".into() } else { cpus.abridged() }))
}

/// The same as [`table_cut_to_fit`], without the columns that are unknown in every row.
pub fn table_of_known<const N: usize>(
    header: [&str; N],
    long: &str,
    rows: Vec<[String; N]>,
) -> String {
    let unknown = paint(DIM, UNKNOWN);
    let mut kept_header = Vec::new();
    let mut kept_rows = vec![Vec::new(); rows.len()];
    for (column, title) in header.into_iter().enumerate() {
        if rows.iter().all(|row| row[column] == unknown) {
            continue;
        }
        kept_header.push(title);
        for (kept, row) in kept_rows.iter_mut().zip(&rows) {
            kept.push(row[column].clone());
        }
    }
    table_cut_to_fit(&kept_header, long, kept_rows)
}

/// The same as [`table`], with the column `long` cut to fit [`WIDTH`], but never to a mere stub.
/// What was cut follows in full, since its end may be what matters.
fn table_cut_to_fit(header: &[&str], long: &str, mut rows: Vec<Vec<String>>) -> String {
    const SHORTEST: usize = 26;
    let whole = table(header, rows.clone());
    let widest = whole.lines().map(width).max().unwrap_or(0);
    let Some(column) = header.iter().position(|title| *title == long).filter(|_| widest > WIDTH)
    else {
        return whole;
    };
    let longest = rows.iter().map(|row| width(&row[column])).max().unwrap_or(0);
    let kept = longest.saturating_sub(widest - WIDTH).max(SHORTEST);
    let mut in_full = Vec::new();
    for row in rows.iter_mut().filter(|row| width(&row[column]) > kept) {
        let line = paint(DIM, format_args!("{long} in full: {}", row[column]));
        if !in_full.contains(&line) {
            in_full.push(line);
        }
        row[column] = format!("{:.*}…", kept - 1, row[column]);
    }
    table(header, rows) + &lines(in_full)
}

/// How many columns of a terminal it takes, where each character takes one.
pub fn width(text: &str) -> usize {
    anstream::adapter::strip_str(text).map(|part| part.chars().count()).sum()
}

/// Aligned columns below a header, or nothing where there are no rows.
pub fn table<R: IntoIterator<Item = String>>(
    header: impl IntoIterator<Item = impl Display>,
    rows: impl IntoIterator<Item = R>,
) -> String {
    let body = lines(rows.into_iter().map(|row| join(row, "\t")));
    if body.is_empty() {
        return body;
    }
    let header = join(header.into_iter().map(|title| paint(BOLD, title)), "\t");
    let mut writer = tabwriter::TabWriter::new(Vec::new()).ansi(true).minwidth(0);
    // Writing to memory cannot fail.
    let _ = write!(writer, "{header}\n{body}");
    lines(
        String::from_utf8_lossy(&writer.into_inner().unwrap_or_default())
            .lines()
            .map(str::trim_end),
    )
}
