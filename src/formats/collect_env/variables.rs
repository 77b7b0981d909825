//! The variables that end vLLM's report. Those in the prose and the commands after it are not the
//! job's: they are as often what someone tried, or was told to try.

use crate::evidence::Variables;
use crate::formats::paste::without_remark;

/// `lines` are trimmed, and start below `vLLM Version`.
pub(super) fn read(lines: &[&str]) -> Variables {
    let is_double_spaced = lines.windows(2).all(|pair| pair[0].is_empty() || pair[1].is_empty());
    let mut variables = Variables::default();
    let mut has_begun = false;
    for line in lines {
        if line.is_empty() && (!has_begun || is_double_spaced) {
            continue;
        }
        if let Some((name, value)) = assignment(line) {
            has_begun = true;
            // With a space, it is a command that sets the variable for itself.
            if !value.contains(char::is_whitespace) {
                variables.set(name, value);
            }
        } else if has_begun && !line.contains('=') || ends_report(line) {
            break;
        }
    }
    variables
}

pub(super) fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = without_remark(line).split_once('=')?;
    let is_name = name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then_some((name, value))
}

/// Whether it is Markdown or a sentence, and so not of the flags, the matrix or its legend.
fn ends_report(line: &str) -> bool {
    const HEADINGS: [&str; 3] = ["Legend", "GPU Topology", "vLLM Build Flags"];
    let is_sentence = line.ends_with([':', '.', '?', '!'])
        && line.contains(char::is_alphabetic)
        && !HEADINGS.iter().any(|heading| line.contains(heading));
    is_sentence
        || ["```", "~~~", "</", "## ", "### ", "$ "].iter().any(|mark| line.starts_with(mark))
}
