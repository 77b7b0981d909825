//! `nvidia-smi topo -p2p`.

use crate::model::{ParseError, limits};

/// Whether each GPU may read or write each other's memory.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct P2p {
    pub cells: Vec<Vec<Option<bool>>>,
}

/// The table does not say which capability it is of, so it counts only after a prompt that does.
pub(crate) fn parse(lines: &[&str], prompt: &str) -> Result<Option<P2p>, ParseError> {
    let mut flags = prompt
        .split_whitespace()
        .skip_while(|word| !word.ends_with("p2p") && *word != "--p2pstatus");
    let is_access = matches!(flags.nth(1), Some("r" | "w" | "rw"));
    let size = lines[0].split_whitespace().count();
    super::within(limits::IMPORTED_COLUMNS, size)?;
    let mut cells = vec![vec![None; size]; size];
    for line in &lines[1..] {
        let mut words = line.split_whitespace();
        let Some(row) = words
            .next()
            .and_then(|label| label.strip_prefix("GPU")?.parse::<usize>().ok())
            .and_then(|row| cells.get_mut(row))
        else {
            continue;
        };
        for (cell, word) in row.iter_mut().zip(words).filter(|_| is_access) {
            *cell = match word {
                "OK" => Some(true),
                "CNS" | "GNS" | "TNS" | "NS" | "DR" => Some(false),
                _ => None,
            };
        }
    }
    Ok((size > 1).then_some(P2p { cells }))
}
