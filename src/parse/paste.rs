//! Text as people save and paste it: with colour codes, CRLF, odd spaces and a prefix on each line.

use std::collections::BTreeSet;

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_while_m_n};
use nom::character::complete::{one_of, satisfy};
use nom::combinator::recognize;

use crate::model::{ParseError, join, limits};

/// `text` as the program printed it, with `\n` at the end of each line that had an end.
///
/// # Errors
/// If its prefixes name several hosts, or it has too many lines.
pub(crate) fn clean(text: &str) -> Result<String, ParseError> {
    let mut text = without_codes(text);
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    if !text.is_ascii() {
        text = text.replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ");
    }
    if !limits::ENTRIES.allows(text.lines().count()) {
        return Err(ParseError::new(limits::ENTRIES));
    }
    // Quoted mail can hold the output of pdsh, and be quoted again.
    for _ in 0..4 {
        match without_prefix(&text)? {
            Some(stripped) => text = stripped,
            None => break,
        }
    }
    Ok(text)
}

/// What mail, pdsh, clush or `srun -l` may have put before `line`.
fn prefix(line: &str) -> Option<&str> {
    let line = line.trim_start();
    if line.starts_with('>') {
        return Some(">");
    }
    let (name, rest) = line.split_once(':')?;
    // These begin the lines of a kernel log that has lost its timestamps.
    let is_logged =
        ["NVRM", "kernel", "ERROR", "AER"].contains(&name) || name.starts_with("nvidia-");
    let is_name = !is_logged
        && !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    (is_name && (rest.is_empty() || rest.starts_with([' ', '\t']))).then(|| &line[..=name.len()])
}

/// `None` unless nearly every line has a prefix. A prompt, or a greeting, has none.
fn without_prefix(text: &str) -> Result<Option<String>, ParseError> {
    const SAMPLE: usize = 400;
    const SOURCES_NAMED: usize = 4;
    let sample: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).take(SAMPLE).collect();
    let prefixes: Vec<_> = sample.iter().filter_map(|line| prefix(line)).collect();
    let uses = |own: &str| prefixes.iter().filter(|other| **other == own).count();
    let Some(first) = prefixes.iter().copied().find(|own| uses(own) >= 3) else { return Ok(None) };
    // A list of keys and values has many such words, each a few times and never in a run.
    let in_runs = prefixes.windows(2).filter(|pair| pair[0] == pair[1]).count();
    let is_prefixed = if first == ">" {
        uses(first) * 2 > sample.len()
    } else {
        in_runs * 2 > sample.len()
            || prefixes.len() == sample.len() && uses(first) * 4 > sample.len()
    };
    if !is_prefixed {
        return Ok(None);
    }

    if first != ">" {
        let sources: BTreeSet<_> =
            text.lines().filter_map(prefix).map(|own| own.trim_end_matches(':')).collect();
        if sources.len() > 1 {
            let named = join(
                sources.iter().take(SOURCES_NAMED).map(|source| format!("{source:.40}")),
                ", ",
            );
            return Err(ParseError::new(format_args!(
                "it holds the output of several hosts or tasks ({named}); give one at a time"
            )));
        }
    }
    let mut stripped = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let rest = line.trim_start().strip_prefix(first).unwrap_or(line);
        stripped += rest.strip_prefix(' ').unwrap_or(rest);
    }
    Ok(Some(stripped))
}

/// `text` without NULs, byte order marks and terminal codes, even codes that lost their ESC.
fn without_codes(text: &str) -> String {
    let parameters =
        |least| take_while_m_n(least, 32, |c: char| c.is_ascii_digit() || c == ';' || c == '?');
    let title = take_while_m_n(0, 512, |c: char| !c.is_control());
    let mut code = alt((
        recognize((
            alt((tag("\x1b["), tag("^[["))),
            parameters(0),
            satisfy(|c| c.is_ascii_alphabetic()),
        )),
        recognize((tag("\x1b]"), title, alt((tag("\x07"), tag("\x1b\\"))))),
        recognize((tag("\x1b("), one_of("AB0"))),
        recognize((tag("["), parameters(1), tag("m"))),
        recognize(one_of::<_, _, ()>("\0\u{feff}")),
    ));
    let (mut kept, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(start) = rest.find(['\x1b', '^', '[', '\0', '\u{feff}']) {
        kept.push_str(&rest[..start]);
        rest = match code.parse(&rest[start..]) {
            Ok((after, _)) => after,
            Err(_) => {
                kept.push_str(&rest[start..=start]);
                &rest[start + 1..]
            }
        };
    }
    kept + rest
}
