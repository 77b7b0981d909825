//! Output that a user saved from `nvidia-smi`, told apart by content.
//!
//! Pasting loses tabs and indentation, so neither carries meaning here. The records are stored in
//! a capture's manifest: their keys are part of the snapshot format.

mod affinity;
mod condition;
mod nvlink;
mod p2p;
mod pmon;
mod query;
mod topo;

use serde::{Deserialize, Serialize};

pub(crate) use condition::Condition;
pub(crate) use nvlink::NvlinkGpu;
pub(crate) use p2p::P2p;
pub(crate) use query::{Query, QueryClock, QueryGpu};
pub(crate) use topo::Topo;

use crate::model::{Bytes, ImportKind, ParseError, Pid, Text, limits};

/// The output of one command.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Output {
    Topo(Topo),
    Nvlink(Vec<NvlinkGpu>),
    Query(Query),
    P2p(P2p),
    /// Each process with the index of its GPU.
    Pmon(Vec<(SmiIndex, SmiProcess)>),
}

number! {
    /// nvidia-smi's number for a GPU: address order, among those that it can reach.
    pub(crate) SmiIndex(u16)
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SmiProcess {
    pub pid: Pid,
    pub name: Option<Text>,
    pub memory_bytes: Option<Bytes>,
}

impl Output {
    pub fn kind(&self) -> ImportKind {
        match self {
            Self::Topo(_) => ImportKind::Topo,
            Self::Nvlink(_) => ImportKind::Nvlink,
            Self::Query(_) => ImportKind::Query,
            Self::Pmon(_) => ImportKind::Pmon,
            Self::P2p(_) => ImportKind::P2p,
        }
    }

    /// Drops the processes that it names.
    #[cfg(feature = "archive")]
    pub fn without_processes(mut self) -> Option<Self> {
        if let Self::Query(query) = &mut self {
            query.gpus.iter_mut().for_each(|(_, gpu)| gpu.processes = None);
        }
        (self.kind() != ImportKind::Pmon).then_some(self)
    }

    #[cfg(feature = "archive")]
    pub fn processes_mut(&mut self) -> Vec<&mut SmiProcess> {
        match self {
            Self::Query(query) => query
                .gpus
                .iter_mut()
                .flat_map(|(_, gpu)| gpu.processes.iter_mut().flatten())
                .collect(),
            Self::Pmon(rows) => rows.iter_mut().map(|(_, process)| process).collect(),
            _ => Vec::new(),
        }
    }
}

/// The first line of one command's output.
#[derive(Clone, Copy)]
struct Start {
    line: usize,
    kind: ImportKind,
}

fn starts(lines: &[&str]) -> Result<Vec<Start>, ParseError> {
    let mut starts: Vec<Start> = Vec::new();
    // Whether the current output of `-q` has come to its first GPU, and so is past its preamble.
    let mut has_gpu = false;
    for (number, line) in lines.iter().enumerate() {
        let current = starts.last().map(|start| start.kind);
        if let Some(kind) = output_begun_by(line, current, has_gpu) {
            starts.push(Start { line: number, kind });
            within(limits::IMPORTS, starts.len())?;
            has_gpu = false;
        }
        has_gpu |= query::heading(line).is_some();
    }
    Ok(starts)
}

fn output_begun_by(line: &str, current: Option<ImportKind>, has_gpu: bool) -> Option<ImportKind> {
    if topo::is_header(line) {
        return Some(ImportKind::Topo);
    }
    // `-L` has the headings of `nvlink --status`, so a second GPU 0 starts a second output.
    if nvlink::is_heading(line)
        && (line.starts_with("GPU 0:") || current != Some(ImportKind::Nvlink))
    {
        return Some(ImportKind::Nvlink);
    }
    if pmon::is_header(line) && current != Some(ImportKind::Pmon) {
        return Some(ImportKind::Pmon);
    }
    let begins_query = if current == Some(ImportKind::Query) {
        has_gpu && query::is_preamble(line)
    } else {
        query::is_preamble(line) || query::heading(line).is_some()
    };
    begins_query.then_some(ImportKind::Query)
}

/// Every output in `text`, which has been [cleaned](super::paste::clean), in order.
/// It is empty where `text` is something else.
pub(crate) fn outputs(text: &str) -> Result<Vec<Output>, ParseError> {
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let starts = starts(&lines)?;
    let mut found = Vec::new();
    for (number, &Start { line: start, kind }) in starts.iter().enumerate() {
        let end = starts.get(number + 1).map_or(lines.len(), |next| next.line);
        let body = &lines[start..end];
        let prompt = lines[..start].last().copied().unwrap_or_default();
        found.extend(match kind {
            ImportKind::Topo if topo::is_p2p_table(body) => {
                p2p::parse(body, prompt)?.map(Output::P2p)
            }
            ImportKind::Topo => {
                let may_be_cut = number + 1 == starts.len()
                    && !text.trim_end_matches([' ', '\t']).ends_with('\n');
                Some(Output::Topo(topo::parse(body, prompt, may_be_cut)?))
            }
            ImportKind::Nvlink => Some(Output::Nvlink(nvlink::parse(body)?)),
            ImportKind::Query => query::parse(body)?.map(Output::Query),
            _ => Some(Output::Pmon(pmon::parse(body))),
        });
    }
    let lost: Vec<_> = lines
        .iter()
        .filter_map(|line| query::lost_gpu(line))
        .take(limits::GPUS.max as usize)
        .collect();
    if !lost.is_empty() {
        found.push(Output::Query(Query { lost, ..Query::default() }));
    }
    Ok(found)
}

fn within(limit: limits::Limit, amount: usize) -> Result<(), ParseError> {
    if limit.allows(amount) { Ok(()) } else { Err(ParseError::new(limit)) }
}

/// Whether `line` stands for text that was left out.
fn is_elision(line: &str) -> bool {
    !line.contains(':') && (line.contains("...") || line.contains('…') || line.contains("omitted"))
}

/// A program's name, without its directory or its arguments.
fn program_name(command: &str) -> Option<Text> {
    let program = command.split_whitespace().next().filter(|name| *name != "-")?;
    program.rsplit('/').next().filter(|name| !name.is_empty()).map(Text::name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn several_outputs_share_a_file() {
        let text = "me@host:~$ nvidia-smi topo -m\r\n\t\x1b[4mGPU0\tGPU1\tCPU \
                    Affinity\x1b[0m\r\nGPU0 X NV2 0-3\r\nGPU1 NV2 X 0-3\r\nAttached GPUs : 2\nGPU \
                    00000000:18:00.0\nAttached GPUs : 2\nGPU 00000000:18:00.0\nGPU 0: A (UUID: \
                    GPU-00000000-0000-0000-0000-000000000001)\n Link 0: <inactive>\n# gpu pid \
                    type command\n";
        let kinds: Vec<_> = outputs(&crate::parse::paste::clean(text).unwrap())
            .unwrap()
            .iter()
            .map(|output| output.kind().to_string())
            .collect();
        assert_eq!(kinds, ["topo", "query", "query", "nvlink", "pmon"]);
        assert_eq!(outputs("hello [world]\n"), Ok(Vec::new()));
    }
}
