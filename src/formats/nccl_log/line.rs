//! The header that `debug.cc` puts before each message, wherever in a line it has ended up.

/// `node1:4012:4077 [3] NCCL INFO ...`, or `node1:4012:4077 [3] init.cc:303 NCCL WARN ...`.
pub(super) struct Line<'a> {
    /// `None` where someone has trimmed the header off.
    pub header: Option<Header<'a>>,
    pub is_warning: bool,
    /// It keeps its indentation, which is all that nests the graph.
    pub message: &'a str,
    /// RCCL is built from sources that a tool has converted, in a folder of this name.
    pub names_hip_source: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Header<'a> {
    pub host: &'a str,
    pub thread: Thread,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Thread {
    pub pid: u32,
    pub tid: u32,
}

impl<'a> Line<'a> {
    /// Where processes wrote over each other, only the last message of a line is whole.
    pub fn read(line: &'a str) -> Option<Self> {
        const TAG: &str = "NCCL INFO ";
        if !line.contains("NCCL ") {
            return None;
        }
        let (info, warning) = (line.rfind(TAG), line.rfind("NCCL WARN "));
        let start = info.max(warning)?;
        let before = &line[..start];
        Some(Self {
            header: header(before),
            is_warning: warning > info,
            message: without_suffix(&line[start + TAG.len()..]),
            names_hip_source: before.contains("/hipify/"),
        })
    }
}

/// Ray counts repeats at the end of a line, and Docker's own log file wraps it in JSON.
fn without_suffix(message: &str) -> &str {
    let end = [" [repeated ", "\\n\""].iter().filter_map(|mark| message.find(mark)).min();
    message[..end.unwrap_or(message.len())].trim_end()
}

/// A warning has a file, and perhaps a function, between the device and the tag.
fn header(before: &str) -> Option<Header<'_>> {
    let mut words = before.split_whitespace().rev().take(4).skip_while(|word| !is_device(word));
    let mut parts = words.nth(1)?.rsplitn(3, ':');
    let (tid, pid) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let host = parts.next()?.rsplit(|c| !is_in_name(c)).next()?;
    // A job that prints `Loading...` may not have ended its line.
    let host = host.rsplit("..").next()?.trim_start_matches('.');
    (1..=128).contains(&host.len()).then_some(Header { host, thread: Thread { pid, tid } })
}

fn is_device(word: &str) -> bool {
    let number = word.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    number.is_some_and(|number| number.parse::<i32>().is_ok())
}
