//! Output that a user saved from `nvidia-smi`, told apart by content.
//!
//! Pasting loses tabs and indentation, so neither carries meaning here.

mod affinity;
pub(crate) mod condition;
mod extent;
pub(super) mod failure;
pub(super) mod fields;
mod identity;
pub(crate) mod nvlink;
mod p2p;
mod pmon;
pub(crate) mod prompt;
pub(super) mod query;
pub(crate) mod topo;
pub(super) mod wrapped;

use std::borrow::Cow;

pub(crate) use condition::Condition;
#[cfg(feature = "listings")]
pub(crate) use extent::Lack;
pub(crate) use nvlink::NvlinkGpu;
pub(crate) use p2p::P2p;
pub(crate) use query::{Query, QueryClock, QueryGpu};
pub(crate) use topo::Topo;

use crate::formats::paste::without_remark;
use crate::model::{Bytes, ImportKind, ParseError, Percent, Pid, Text, ToolFailure, limits};

/// The output of one command.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Output {
    Topo(Topo),
    Nvlink(Vec<NvlinkGpu>),
    Query(Query),
    P2p(P2p),
    /// Each process with the index of its GPU.
    Pmon(Vec<(SmiIndex, SmiProcess)>),
    /// What it printed in place of an answer.
    Failures(Vec<ToolFailure>),
}

number! {
    /// nvidia-smi's number for a GPU: address order, among those that it can reach.
    pub(crate) SmiIndex(u16)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct SmiProcess {
    pub pid: Pid,
    pub name: Option<Text>,
    pub memory_bytes: Option<Bytes>,
    pub load: ProcessLoad,
}

impl SmiProcess {
    pub fn new(pid: Pid) -> Self {
        Self { pid, name: None, memory_bytes: None, load: ProcessLoad::default() }
    }
}

/// `pmon`'s `sm` and `mem` columns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct ProcessLoad {
    pub share: Option<Percent>,
    pub memory_busy: Option<Percent>,
}

impl Output {
    pub fn kind(&self) -> ImportKind {
        match self {
            Self::Topo(_) => ImportKind::Topo,
            Self::Nvlink(_) => ImportKind::Nvlink,
            Self::Query(_) | Self::Failures(_) => ImportKind::Query,
            Self::Pmon(_) => ImportKind::Pmon,
            Self::P2p(_) => ImportKind::P2p,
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

/// One command's output, with whatever follows it before the next.
pub(super) struct Part<'a> {
    pub kind: ImportKind,
    /// The line above it, which may be the command.
    pub prompt: &'a str,
    /// Where its lines are among all the lines.
    pub range: std::ops::Range<usize>,
    /// Its last line has no end, and so may be cut anywhere.
    pub may_be_cut: bool,
}

/// The lines of `text` that are not blank, with any that were wrapped joined again.
pub(super) fn lines_of(text: &str) -> Vec<Cow<'_, str>> {
    wrapped::rejoin(&text.lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>())
}

pub(crate) fn has_open_end(text: &str) -> bool {
    !text.trim_end_matches([' ', '\t']).ends_with('\n')
}

/// `lines` are those of `text`, trimmed.
pub(super) fn parts<'a>(text: &str, lines: &[&'a str]) -> Result<Vec<Part<'a>>, ParseError> {
    let starts = starts(lines)?;
    let mut parts = Vec::new();
    for (number, start) in starts.iter().enumerate() {
        let end = starts.get(number + 1).map_or(lines.len(), |next| next.line);
        parts.push(Part {
            kind: start.kind,
            prompt: lines[..start.line].last().copied().unwrap_or_default(),
            range: start.line..end,
            may_be_cut: has_open_end(text) && end == lines.len(),
        });
    }
    Ok(parts)
}

impl Part<'_> {
    pub fn parse(&self, lines: &[&str]) -> Result<Option<Output>, ParseError> {
        let Self { prompt, may_be_cut, .. } = *self;
        let body = &lines[self.range.clone()];
        Ok(match self.kind {
            ImportKind::Topo if topo::is_refused(body) => None,
            ImportKind::Topo if topo::is_p2p_table(body) => {
                p2p::parse(body, prompt)?.map(Output::P2p)
            }
            ImportKind::Topo => Some(Output::Topo(topo::parse(body, prompt, may_be_cut)?)),
            ImportKind::Nvlink => Some(Output::Nvlink(nvlink::parse(body, prompt, may_be_cut)?)),
            ImportKind::Query => query::parse(body, prompt, may_be_cut)?.map(Output::Query),
            _ => Some(Output::Pmon(pmon::parse(body))),
        })
    }
}

/// Every output in `text`, which has been [cleaned](crate::formats::paste::clean), in order.
/// It is empty where `text` is something else.
pub(crate) fn outputs(text: &str) -> Result<Vec<Output>, ParseError> {
    let whole_lines = lines_of(text);
    let lines: Vec<&str> = whole_lines.iter().map(|line| line.trim()).collect();
    let mut found = Vec::new();
    for part in parts(text, &lines)? {
        found.extend(part.parse(&lines)?);
    }
    if !found.is_empty()
        && has_open_end(text)
        && lines.last().is_some_and(|line| begins_output(line))
    {
        // A query with no GPU stands for an output that is cut off before it says anything.
        found.push(Output::Query(Query::default()));
    }
    let lost: Vec<_> = lines
        .iter()
        .filter_map(|line| failure::lost_gpu(line))
        .take(limits::GPUS.max as usize)
        .collect();
    if !lost.is_empty() {
        found.push(Output::Query(Query { lost, ..Query::default() }));
    }
    let failures = failure::parse(&lines);
    if !failures.is_empty() {
        found.push(Output::Failures(failures));
    }
    Ok(found)
}

/// Whether `line` is the start of a banner or of a GPU's heading, and not yet all of one.
fn begins_output(line: &str) -> bool {
    let is_numbered = line
        .strip_prefix("GPU ")
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let is_whole_heading = nvlink::is_heading(line) && line.contains(')');
    is_numbered && !is_whole_heading && query::heading(line).is_none()
        || line.contains("==NV") && !line.contains("NVSMI LOG")
}

/// The lines of a `-q` that is known to be all that nvidia-smi printed, as well-formed XML is.
#[cfg(feature = "listings")]
pub(crate) fn whole_query(lines: &[&str]) -> Result<Option<Output>, ParseError> {
    let Some(mut query) = query::parse(lines, "", false)? else { return Ok(None) };
    query.is_selection = true;
    query.gpus.iter_mut().for_each(|(_, gpu)| gpu.lack = None);
    Ok((!query.gpus.is_empty()).then_some(Output::Query(query)))
}

fn within(limit: limits::Limit, amount: usize) -> Result<(), ParseError> {
    if limit.allows(amount) { Ok(()) } else { Err(ParseError::new(limit)) }
}

/// Whether `line` stands for text that was left out. A sentence that trails off does not.
fn is_elision(line: &str) -> bool {
    let inner = line.trim_start_matches(['[', '(', '<', '{', '#', '/', '*', '-', ' ']);
    let is_bracketed = inner.len() < line.len();
    let has_dots = line.contains("...") || line.contains('…') || line.contains(". . .");
    let has_word = ["snip", "truncated", "skipped", "cut"].iter().any(|word| line.contains(word));
    !line.contains(':')
        && (inner.starts_with("..")
            || inner.starts_with(". .")
            || inner.starts_with('…')
            || is_bracketed && (has_dots || has_word)
            || line.contains("omitted"))
}

/// Whether a matrix column is headed `GPU0` or `NIC0`. Older drivers head a NIC's with its name.
pub(crate) fn is_numbered_column(label: &str) -> bool {
    matches!(label.trim_end_matches(|c: char| c.is_ascii_digit()), "GPU" | "NIC")
}

/// A program's name, without its directory or its arguments.
pub(crate) fn program_name(command: &str) -> Option<Text> {
    let program = command.split_whitespace().next().filter(|name| *name != "-")?;
    program.rsplit(['/', '\\']).next().filter(|name| !name.is_empty()).map(Text::name)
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
        let kinds: Vec<_> = outputs(&crate::formats::paste::clean(text).unwrap())
            .unwrap()
            .iter()
            .map(|output| output.kind().to_string())
            .collect();
        assert_eq!(kinds, ["topo", "query", "query", "nvlink", "pmon"]);
        assert_eq!(outputs("hello [world]\n"), Ok(Vec::new()));
    }
}
