//! What CI systems put before each line, beyond the time that any logger gives it.

use std::borrow::Cow;

/// `text` with only the time left of each such prefix.
pub(super) fn without_prefixes(text: String) -> String {
    if !text.contains("Z ") && !text.contains("Z\n") {
        return text;
    }
    let mut kept = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let line = without_job_and_step(line);
        let Some(GitlabLine { time, continues, rest }) = gitlab_line(line) else {
            kept += line;
            continue;
        };
        if continues && kept.ends_with('\n') {
            kept.pop();
        } else {
            kept.extend([time, " "]);
        }
        kept += rest;
    }
    kept
}

/// Whether `word` is a time such as `2025-01-14T10:02:11.1234567Z`.
fn is_time(word: &str) -> bool {
    let bytes = word.as_bytes();
    bytes.len() >= 20
        && (bytes[4], bytes[10], bytes[13]) == (b'-', b'T', b':')
        && word.ends_with('Z')
}

/// `gh run view --log` puts the job's and the step's names, each with a tab, before the time.
fn without_job_and_step(line: &str) -> &str {
    let rest = line.splitn(3, '\t').nth(2);
    rest.filter(|rest| rest.split([' ', '\n']).next().is_some_and(is_time)).unwrap_or(line)
}

struct GitlabLine<'a> {
    time: &'a str,
    /// It is the rest of the line before.
    continues: bool,
    rest: &'a str,
}

/// GitLab's runner follows the time with a stream's number, `O` or `E`, and a space or a `+`.
fn gitlab_line(line: &str) -> Option<GitlabLine<'_>> {
    let (time, rest) = line.split_once(' ').filter(|(time, _)| is_time(time))?;
    let (stream, rest) = rest.split_at_checked(2)?;
    let rest = rest.strip_prefix(['O', 'E'])?;
    if !stream.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    let continues = rest.starts_with('+');
    let rest = if rest == "\n" { rest } else { rest.strip_prefix([' ', '+'])? };
    Some(GitlabLine { time, continues, rest })
}

/// `text` without Buildkite's `ESC _bk;t=1745322209921 BEL`, which can lie in the middle of a
/// word, and can have lost its control characters.
pub(super) fn without_buildkite_times(text: &str) -> Cow<'_, str> {
    const MARK: &str = "_bk;t=";
    const MILLISECOND_DIGITS: usize = 13;
    if !text.contains(MARK) {
        return text.into();
    }
    let mut parts = text.split(MARK);
    let mut kept = String::from(parts.next().unwrap_or_default());
    for part in parts {
        if kept.ends_with('\x1b') {
            kept.pop();
        }
        let digits = part.bytes().take(MILLISECOND_DIGITS).take_while(u8::is_ascii_digit).count();
        let rest = &part[digits..];
        kept += rest.strip_prefix('\x07').or(rest.strip_prefix("\x1b\\")).unwrap_or(rest);
    }
    kept.into()
}
