//! A matrix whose lines a terminal or a mail program has wrapped.

use std::borrow::Cow;

use super::topo;

const TAB_STOP: usize = 8;

fn width(line: &str) -> usize {
    let mut width = 0;
    for character in line.chars() {
        width += if character == '\t' { TAB_STOP - width % TAB_STOP } else { 1 };
    }
    width
}

/// A list of CPUs or nodes, or a piece of one.
pub(crate) fn is_list(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit() || b",-".contains(&byte))
}

/// Whether `line` holds only cells and affinities. Its first and last words may be pieces.
fn is_rest_of_row(line: &str) -> bool {
    let is_piece = |word: &str| {
        word.len() < 4
            && word.bytes().all(|byte| byte.is_ascii_uppercase() || b"/0123456789".contains(&byte))
    };
    let mut words = line.split_whitespace().peekable();
    words.peek().is_some()
        && words.all(|word| topo::is_cell(word) || is_list(word) || is_piece(word))
}

fn begins_row(line: &str) -> bool {
    let mut words = line.split_whitespace();
    words.next().is_some_and(|label| !is_rest_of_row(label))
        && words.next().is_some_and(topo::is_cell)
}

/// How many of `lines`, which start with a header, make up each line of the matrix.
fn pieces_of_each_line(lines: &[&str]) -> Vec<usize> {
    // No terminal is so narrow that a header takes more.
    const MOST_PIECES: usize = 40;
    let header = lines.iter().take(MOST_PIECES).position(|line| begins_row(line)).unwrap_or(0);
    let is_header = |line: &&str| !line.contains(':') && !topo::is_header(line.trim());
    if header == 0 || !lines[1..header].iter().all(is_header) {
        return Vec::new();
    }
    let mut counts = vec![header];
    for line in &lines[header..] {
        match counts.last_mut() {
            _ if begins_row(line) => counts.push(1),
            Some(count) if is_rest_of_row(line) => *count += 1,
            _ => break,
        }
    }
    counts
}

/// `lines`, none of them blank, with the pieces of each line of a matrix joined again.
pub(crate) fn rejoin<'a>(mut lines: &[&'a str]) -> Vec<Cow<'a, str>> {
    let mut joined = Vec::new();
    while let Some(first) = lines.first() {
        let counts =
            if topo::is_header(first.trim()) { pieces_of_each_line(lines) } else { Vec::new() };
        if counts.is_empty() {
            joined.push(Cow::Borrowed(*first));
            lines = &lines[1..];
            continue;
        }
        let mut rows = Vec::new();
        for count in counts {
            let (pieces, rest) = lines.split_at(count);
            rows.push(pieces);
            lines = rest;
        }
        // A terminal breaks every line at one column, even within a word. Mail breaks at spaces.
        let mut widths =
            rows.iter().flat_map(|pieces| &pieces[..pieces.len() - 1]).map(|piece| width(piece));
        let first_width = widths.next();
        let is_by_column = widths.all(|width| Some(width) == first_width);
        for pieces in rows {
            let row = if is_by_column { pieces.concat() } else { join_at_spaces(pieces) };
            joined.push(Cow::Owned(row));
        }
    }
    joined
}

/// A break between two numbers may be within a list, so such affinities are left out.
fn join_at_spaces(pieces: &[&str]) -> String {
    let row = pieces.join(" ");
    let is_in_doubt = pieces.windows(2).any(|pair| {
        !pair[0].ends_with(char::is_whitespace)
            && pair[0].split_whitespace().next_back().is_some_and(is_list)
            && pair[1]
                .split(char::is_whitespace)
                .next()
                .is_some_and(|word| !word.is_empty() && is_list(word))
    });
    if !is_in_doubt {
        return row;
    }
    row.split_whitespace().take_while(|word| !is_list(word)).collect::<Vec<_>>().join(" ")
}
