//! `nvidia-smi pmon`.

use std::collections::BTreeMap;

use super::{ProcessLoad, SmiIndex, SmiProcess, program_name};
use crate::model::{Bytes, Percent};

fn columns(line: &str) -> Option<Vec<&str>> {
    let columns: Vec<_> = line.strip_prefix('#')?.split_whitespace().take(64).collect();
    (columns.contains(&"gpu") && columns.contains(&"pid")).then_some(columns)
}

pub(crate) fn is_header(line: &str) -> bool {
    columns(line).is_some()
}

/// Samples repeat, so each process is kept once, as it was last seen.
pub(crate) fn parse(lines: &[&str]) -> Vec<(SmiIndex, SmiProcess)> {
    let mut header = Vec::new();
    let mut seen = BTreeMap::new();
    for line in lines {
        header = columns(line).unwrap_or(header);
        let get =
            |name| line.split_whitespace().nth(header.iter().position(|column| *column == name)?);
        let (Some(Ok(gpu)), Some(Ok(pid))) =
            (get("gpu").map(str::parse), get("pid").map(str::parse))
        else {
            continue;
        };
        let memory_bytes = get("fb")
            .and_then(|mib| mib.parse::<u32>().ok())
            .map(|mib| Bytes(u64::from(mib) << 20));
        let load = ProcessLoad {
            share: get("sm").and_then(Percent::load),
            memory_busy: get("mem").and_then(Percent::load),
        };
        if get("command").is_some() {
            seen.insert(
                (gpu, pid),
                SmiProcess { pid, name: get("command").and_then(program_name), memory_bytes, load },
            );
        }
    }
    seen.into_iter().map(|((gpu, _), process)| (gpu, process)).collect()
}
