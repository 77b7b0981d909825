//! The output of several hosts, each below a heading with its name, as `clush -b`, `dshbak` and
//! Ansible print it.

use crate::model::{Error, limits};

/// The lines below one heading.
#[derive(Default)]
pub(crate) struct Headed {
    /// All that printed these lines. There is none for the lines above the first heading.
    pub hosts: Vec<String>,
    pub text: String,
}

/// It is empty unless the headings name several hosts.
///
/// # Errors
/// If they name too many, or stand for too much text.
pub(crate) fn by_heading(text: &str) -> Result<Vec<Headed>, Error> {
    if !text.contains(CLUSH_RULE) && !text.contains(" | rc=") {
        return Ok(Vec::new());
    }
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let (mut parts, mut own) = (Vec::new(), Headed::default());
    let (mut rest, mut host_count, mut size) = (&lines[..], 0, 0);
    while let Some(line) = rest.first() {
        if let Some((hosts, line_count)) = heading(rest) {
            host_count += hosts.len();
            limits::TASKS.check(host_count)?;
            parts.push(std::mem::replace(&mut own, Headed { hosts, text: String::new() }));
            rest = &rest[line_count..];
        } else {
            own.text += line;
            size += line.len() * own.hosts.len();
            limits::RETAINED.check(size)?;
            rest = &rest[1..];
        }
    }
    parts.push(own);
    let mut names = parts.iter().flat_map(|part| &part.hosts);
    let first = names.next();
    let are_several = names.any(|name| Some(name) != first);
    Ok(if are_several { parts } else { Vec::new() })
}

/// dshbak's is longer by one.
const CLUSH_RULE: &str = "---------------";

/// The hosts of the heading that `lines` start with, and how many lines it has.
fn heading(lines: &[&str]) -> Option<(Vec<String>, usize)> {
    let is_rule = |line: &str| matches!(line.trim().strip_prefix(CLUSH_RULE), Some("" | "-"));
    if let [above, names, below, ..] = lines
        && is_rule(above)
        && is_rule(below)
    {
        // clush counts them, as in `node[1-3] (3)`.
        let names = names.trim().split(" (").next()?;
        // A script's own title has no number.
        return names.contains(|c: char| c.is_ascii_digit()).then_some((expand(names)?, 3));
    }
    let (host, status) = lines.first()?.trim().split_once(" | ")?;
    let is_ansibles =
        status.contains(" | rc=") && status.ends_with(">>") || status.starts_with("UNREACHABLE!");
    (is_ansibles && is_name(host)).then(|| (vec![host.into()], 1))
}

fn is_name(word: &str) -> bool {
    (1..=256).contains(&word.len())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
}

/// The names in `node[01-03,7],login1`. Past the limit of hosts, the rest are left out.
fn expand(set: &str) -> Option<Vec<String>> {
    let mut is_in_brackets = false;
    let is_separator = move |c: char| {
        is_in_brackets = c == '[' || is_in_brackets && c != ']';
        c == ',' && !is_in_brackets
    };
    let mut pending: Vec<String> = set.split(is_separator).map(String::from).collect();
    let mut names = Vec::new();
    while let Some(pattern) = pending.pop() {
        if pattern.len() > 4096 {
            return None;
        }
        let Some((start, rest)) = pattern.split_once('[') else {
            names.push(is_name(&pattern).then_some(pattern)?);
            if !limits::TASKS.allows(names.len()) {
                break;
            }
            continue;
        };
        let (ranges, end) = rest.split_once(']').filter(|(_, end)| end.len() <= 256)?;
        if start.len() > 256 {
            return None;
        }
        for range in ranges.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let width = Some(first.len()).filter(|width| *width <= 10)?;
            for number in first.parse::<u32>().ok()?..=last.parse().ok()? {
                pending.push(format!("{start}{number:0width$}{end}"));
                if !limits::TASKS.allows(pending.len()) {
                    break;
                }
            }
        }
    }
    (!names.is_empty()).then_some(names)
}
