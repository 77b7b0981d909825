//! What a capture keeps of `numactl`.

use super::parse;
use crate::model::join;

/// The words of `line` up to the first that `is_known` refuses.
fn known_start(line: &str, is_known: fn(&str) -> bool) -> String {
    join(line.split_whitespace().take_while(|word| is_known(word)), " ")
}

pub(super) fn cut(text: &str) -> String {
    let is_known = |word: &str| {
        let number = word.trim_matches(['(', ')', ':']);
        number.bytes().all(|byte| byte.is_ascii_digit() || b",-".contains(&byte))
            || ["available:", "nodes", "node", "cpus:", "size:", "free:", "MB", "distances:"]
                .contains(&word)
    };
    let mut out = String::new();
    for line in text.lines().filter(|line| parse::is_line(line.trim())) {
        let line = known_start(line, is_known);
        if line.contains([':', ' ']) {
            out += &(line + "\n");
        }
    }
    out
}
