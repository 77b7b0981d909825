//! Text as people save and paste it: with colour codes, CRLF, odd spaces and a prefix on each line.

mod blocks;
mod ci;
mod headings;
mod prefix;
mod prose;

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_while_m_n};
use nom::character::complete::{one_of, satisfy};
use nom::combinator::recognize;

use crate::model::{ParseError, limits};
pub(super) use blocks::{Block, Blocks, repeated_label, split_labelled};
pub(super) use headings::{Headed, by_heading};
pub(crate) use prefix::{Labelled, Prefixes, has_kernel_stamp, without_kernel_stamp};
pub(super) use prose::{is_prose, typed_command};

/// `text` as the program printed it, with `\n` at the end of each line that had an end.
///
/// # Errors
/// If its prefixes name several hosts, or it has too many lines.
pub(crate) fn clean(text: &str) -> Result<String, ParseError> {
    let text = plain(text);
    if !limits::LINES.allows(text.lines().count()) {
        return Err(ParseError::new(limits::LINES));
    }
    let prefixes = Prefixes::of(&text);
    text.split_inclusive('\n').map(|line| prefixes.strip(line)).collect()
}

/// `text` with no terminal codes, NULs or CI marks, and with plain spaces and line ends.
pub(crate) fn plain(text: impl AsRef<str>) -> String {
    let mut text = without_codes(&ci::without_buildkite_times(text.as_ref()));
    for unseen in ['\0', '\u{feff}'] {
        if text.contains(unseen) {
            text = text.replace(unseen, "");
        }
    }
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    if !text.is_ascii() {
        text = text.replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ");
    }
    ci::without_prefixes(text)
}

/// Whether `line` stands for lines that its sender left out, as `...` and `<snip>` do.
#[cfg(feature = "listings")]
pub(crate) fn is_elision(line: &str) -> bool {
    #[rustfmt::skip]
    const WORDS: [&str; 12] = [
        "snip", "snipped", "cut", "omitted", "truncated", "trimmed", "elided", "skipped",
        "output", "lines", "more", "rest",
    ];
    const MARKS: &str = " \t\n.…[]()<>-#*";
    let line = line.trim();
    if line.len() > 40 {
        return false;
    }
    let is_mark = |c: char| MARKS.contains(c) || c.is_ascii_digit();
    let mut words = line.split(is_mark).filter(|word| !word.is_empty()).peekable();
    if words.peek().is_none() {
        return line.contains("...") || line.contains('…');
    }
    line.contains(['.', '…', '[', '(', '<', '-'])
        && words.all(|word| WORDS.iter().any(|known| known.eq_ignore_ascii_case(word)))
}

/// `text` without what a person wrote at its end, as in `2  # on the bad node`.
pub(crate) fn without_remark(text: &str) -> &str {
    let marks = [" #", "\t#", " <-", " <=", " <<", " //", " ←"];
    let end = marks.iter().filter_map(|mark| text.find(mark)).min();
    text[..end.unwrap_or(text.len())].trim_end()
}

/// `text` without terminal codes, even those that lost their ESC.
fn without_codes(text: &str) -> String {
    let parameters =
        |least| take_while_m_n(least, 32, |c: char| c.is_ascii_digit() || c == ';' || c == '?');
    let title = take_while_m_n(0, 512, |c: char| !c.is_control());
    let note = take_while_m_n(0, 4096, |c: char| c.is_ascii_graphic());
    let mut code = alt((
        // Jenkins hides its notes in the log.
        recognize((tag("\x1b[8mha:"), note)),
        recognize((
            alt((tag("\x1b["), tag("^[["))),
            parameters(0),
            satisfy(|c| c.is_ascii_alphabetic()),
        )),
        recognize((tag("\x1b]"), title, alt((tag("\x07"), tag("\x1b\\"))))),
        recognize((tag("\x1b("), one_of::<_, _, ()>("AB0"))),
        recognize((tag("["), parameters(1), tag("m"))),
    ));
    let (mut kept, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(start) = memchr::memchr3(0x1b, b'^', b'[', rest.as_bytes()) {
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
