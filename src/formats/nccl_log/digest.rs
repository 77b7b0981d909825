//! Sorting a log's lines by host, and keeping each thing that they say once.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::event::{self, Event, Gap};
use super::graph::{self, Branch, Graph, Printed, Routes};
use super::line::{Line, Thread};
use crate::formats::format::{HostLog, JobDigest};
use crate::model::{ProblemKind, limits};

/// Of each host, this many connections are kept, and as many other lines.
const KEPT_LINES: usize = 4096;
/// Over all hosts.
const KEPT_CONNECTIONS: usize = 400_000;
const KEPT_PROBLEMS_OF_A_KIND: usize = 3;
const GRAPH_LINES: usize = 1024;
const OPEN_GRAPHS: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    /// Each process numbers its own NICs. It is 0 for what is the same whoever says it.
    pub pid: u32,
    pub event: Event,
}

#[derive(Debug)]
pub(super) struct HostGraph {
    pub pid: u32,
    pub printed: Printed,
    pub graph: Graph,
}

/// What is kept of one host. It prints as a log that reads the same.
#[derive(Debug, Default)]
pub(super) struct HostLines {
    /// It is empty where the lines have lost their headers.
    pub name: String,
    pub entries: Vec<Entry>,
    /// Each communicator prints its own. This is the one with the most devices.
    pub graph: Option<HostGraph>,
}

#[derive(Default)]
struct OpenHost {
    lines: HostLines,
    seen: BTreeSet<Entry>,
    connection_count: usize,
    /// The words of each problem that is kept.
    problems: BTreeMap<ProblemKind, BTreeSet<String>>,
    graphs: BTreeMap<Thread, Printed>,
    graph_gap: Option<Gap>,
    line_count: usize,
    threads: BTreeSet<Thread>,
    senders: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Digest {
    hosts: BTreeMap<String, OpenHost>,
    /// Older versions print theirs once for the whole job, with no header.
    versions: BTreeSet<Event>,
    connection_count: usize,
    has_too_many_hosts: bool,
}

impl Digest {
    pub fn of(text: &str) -> Vec<HostLines> {
        let mut digest = Self::default();
        for line in text.split_inclusive('\n') {
            digest.push(line, None);
        }
        digest.into_hosts().into_iter().map(|host| host.lines).collect()
    }

    fn into_hosts(mut self) -> Vec<OpenHost> {
        let unnamed = self.hosts.remove("");
        let mut hosts = without_misspelt(self.hosts.into_values().collect());
        match (unnamed, &mut hosts[..]) {
            (Some(unnamed), []) => hosts.push(unnamed),
            (Some(unnamed), [only]) => only.absorb(unnamed),
            _ => {}
        }
        for host in &mut hosts {
            host.close_graphs();
        }
        // Text that merely speaks of NCCL has no header, and says nothing.
        let says_more = |entry: &Entry| !matches!(entry.event, Event::Gap(_));
        hosts.retain(|OpenHost { lines, .. }| {
            !lines.name.is_empty() || lines.graph.is_some() || lines.entries.iter().any(says_more)
        });
        let version = self.versions.first().filter(|_| self.versions.len() == 1);
        let overflow = self.has_too_many_hosts.then_some(Event::Gap(Gap::Overflow));
        for host in &mut hosts {
            for event in version.iter().copied().chain(&overflow) {
                host.add(0, event.clone());
            }
        }
        hosts
    }
}

impl JobDigest for Digest {
    fn push(&mut self, text: &str, sender: Option<&str>) -> bool {
        let Some(line) = Line::read(text) else {
            if text.contains("CCL version ") && self.versions.len() < 2 {
                self.versions.extend(event::version(text));
            }
            return false;
        };
        let name = line.header.map_or("", |header| header.host);
        if !self.hosts.contains_key(name) && limits::HOSTS.allows(self.hosts.len() + 1) {
            let lines = HostLines { name: name.into(), ..HostLines::default() };
            self.hosts.insert(name.into(), OpenHost { lines, ..OpenHost::default() });
        }
        let Some(host) = self.hosts.get_mut(name) else {
            self.has_too_many_hosts = true;
            return true;
        };
        if let Some(sender) = sender.filter(|sender| !host.senders.contains(*sender)) {
            host.senders.insert(sender.into());
        }
        let before = host.connection_count;
        host.push(&line, text.ends_with('\n'), self.connection_count < KEPT_CONNECTIONS);
        self.connection_count += host.connection_count - before;
        line.header.is_some()
    }

    fn finish(self: Box<Self>) -> Vec<HostLog> {
        let log = |OpenHost { lines, senders, .. }| {
            let partial = lines.gaps().next().map(|gap| gap.to_string());
            HostLog { text: lines.to_string(), partial, host: lines.name, senders }
        };
        self.into_hosts().into_iter().map(log).collect()
    }
}

/// Processes that write over each other garble a host's name. Such a name is rare, and has the
/// processes of a real host.
fn without_misspelt(mut hosts: Vec<OpenHost>) -> Vec<OpenHost> {
    hosts.sort_by_key(|host| std::cmp::Reverse(host.line_count));
    let mut real: Vec<OpenHost> = Vec::new();
    for host in hosts {
        let owners = Vec::from_iter((0..real.len()).filter(|at| host.may_misspell(&real[*at])));
        let is_owned = |own: &Thread| owners.iter().any(|at| real[*at].has_process(own.pid));
        if !host.threads.iter().all(is_owned) {
            real.push(host);
        } else if let [only] = owners[..] {
            real[only].absorb(host);
        }
    }
    real.sort_by(|a, b| a.lines.name.cmp(&b.lines.name));
    real
}

impl OpenHost {
    fn has_process(&self, pid: u32) -> bool {
        self.threads.range(Thread { pid, tid: 0 }..).next().is_some_and(|own| own.pid == pid)
    }

    /// Containers on different hosts have the same process ids, so those alone prove nothing. A
    /// host that hung early, or that failed, has few lines too.
    fn may_misspell(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.lines.name, &other.lines.name);
        let is_alike = ours.ends_with(theirs) || theirs.ends_with(ours);
        let is_own_word = |event: &Event| {
            matches!(event, Event::Bootstrap(_) | Event::CudaDriver(_) | Event::Problem { .. })
        };
        let is_stray =
            || self.line_count * 20 <= other.line_count && !self.lines.events().any(is_own_word);
        self.line_count * 4 <= other.line_count
            && self.threads.iter().any(|own| other.has_process(own.pid))
            && (is_alike || is_stray())
    }

    fn push(&mut self, line: &Line<'_>, has_end: bool, has_room: bool) {
        let thread = line.header.map(|header| header.thread).unwrap_or_default();
        self.line_count += 1;
        if self.threads.len() < KEPT_LINES {
            self.threads.insert(thread);
        }
        if line.names_hip_source {
            self.add(0, Event::Rocm);
        }
        if line.is_warning {
            let event = event::of_warning(line.message);
            let is_unknown = matches!(event, Event::Problem { kind: ProblemKind::Other, .. });
            if !line.message.is_empty() && (line.header.is_some() || !is_unknown) {
                self.add(0, event);
            }
            return;
        }
        if self.push_to_graph(thread, line.message) {
            return;
        }
        for event in event::of_information(line.message) {
            if !has_end && event.may_be_cut(line.message) {
                self.add(0, Event::Gap(Gap::Garbled));
            } else if !has_room && matches!(event, Event::Channel(_)) {
                self.add(0, Event::Gap(Gap::Overflow));
            } else {
                self.add(thread.pid, event);
            }
        }
    }

    fn add(&mut self, pid: u32, event: Event) {
        let names_a_nic = match &event {
            Event::Channel(channel) => channel.net.is_some(),
            Event::RdmaPort { .. } | Event::Interface { .. } => true,
            Event::Fused { .. } | Event::NicGdr { .. } => true,
            _ => false,
        };
        let entry = Entry { pid: if names_a_nic { pid } else { 0 }, event };
        if self.seen.contains(&entry) {
            return;
        }
        let count = match &entry.event {
            Event::Problem { kind, message } => {
                // Each rank says the same, with other numbers.
                let words = message.split(' ').filter(|word| word.chars().all(char::is_alphabetic));
                let kept = self.problems.entry(*kind).or_default();
                if kept.len() == KEPT_PROBLEMS_OF_A_KIND || !kept.insert(words.collect()) {
                    return;
                }
                0
            }
            Event::Gap(_) => 0,
            Event::Channel(_) => self.connection_count,
            _ => self.seen.len() - self.connection_count,
        };
        if count >= KEPT_LINES {
            return self.add(0, Event::Gap(Gap::Overflow));
        }
        self.connection_count += usize::from(matches!(entry.event, Event::Channel(_)));
        self.seen.insert(entry.clone());
        self.lines.entries.push(entry);
    }

    /// Returns false for a message that is no part of a graph.
    fn push_to_graph(&mut self, thread: Thread, message: &str) -> bool {
        if graph::is_start(message) {
            self.close_graph(thread);
            if self.graphs.len() < OPEN_GRAPHS {
                self.graphs.insert(thread, Printed::default());
            }
            return true;
        }
        let Some(printed) = self.graphs.get_mut(&thread) else { return false };
        if printed.branches.len() + printed.routes.len() < GRAPH_LINES {
            if printed.has_ended {
                if let Some(routes) = Routes::parse(message) {
                    printed.routes.push(routes);
                    return true;
                }
            } else if let Some(branch) = Branch::parse(message) {
                printed.branches.push(branch);
                return true;
            } else if message.starts_with("=====") {
                printed.has_ended = true;
                return true;
            }
        }
        self.close_graph(thread);
        false
    }

    fn close_graph(&mut self, thread: Thread) {
        let Some(printed) = self.graphs.remove(&thread) else { return };
        match printed.graph() {
            Ok(graph) => self.offer(HostGraph { pid: thread.pid, printed, graph }),
            Err(gap) => self.graph_gap = Some(gap),
        }
    }

    fn offer(&mut self, new: HostGraph) {
        let size =
            |own: &HostGraph| (own.graph.gpus.len(), own.graph.nets.len(), own.graph.routes.len());
        if self.lines.graph.as_ref().is_none_or(|known| size(known) < size(&new)) {
            self.lines.graph = Some(new);
        }
    }

    fn close_graphs(&mut self) {
        while let Some(thread) = self.graphs.keys().next().copied() {
            self.close_graph(thread);
        }
        // Every rank prints the graph, so one whole copy is enough.
        if let Some(gap) = self.graph_gap.filter(|_| self.lines.graph.is_none()) {
            self.add(0, Event::Gap(gap));
        }
    }

    fn absorb(&mut self, mut other: Self) {
        other.close_graphs();
        for Entry { pid, event } in other.lines.entries {
            // Prose that quotes a message is no garbled line of this host's.
            if !other.lines.name.is_empty() || !matches!(event, Event::Gap(_)) {
                self.add(pid, event);
            }
        }
        if let Some(graph) = other.lines.graph {
            self.offer(graph);
        }
    }
}

impl HostLines {
    pub fn events(&self) -> impl Iterator<Item = &Event> + Clone {
        self.entries.iter().map(|entry| &entry.event)
    }

    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        self.events()
            .filter_map(|event| if let Event::Gap(gap) = event { Some(*gap) } else { None })
    }

    /// The same, with its processes numbered from 1.
    pub fn without_pids(mut self) -> Self {
        let mut numbers = BTreeMap::from([(0, 0)]);
        let pids = self.entries.iter_mut().map(|entry| &mut entry.pid);
        for pid in pids.chain(self.graph.as_mut().map(|graph| &mut graph.pid)) {
            let next = numbers.len() as u32;
            *pid = *numbers.entry(*pid).or_insert(next);
        }
        self
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, pid: u32, rest: impl fmt::Display) -> fmt::Result {
        if !self.name.is_empty() {
            write!(f, "{}:{pid}:{pid} [0] ", self.name)?;
        }
        writeln!(f, "{rest}")
    }
}

impl fmt::Display for HostLines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Entry { pid, event } in &self.entries {
            self.write(f, *pid, event)?;
        }
        let Some(HostGraph { pid, printed, .. }) = &self.graph else {
            // A host that said nothing of note is still one of the job's.
            return if self.entries.is_empty() { self.write(f, 0, "NCCL INFO -") } else { Ok(()) };
        };
        let mut write =
            |message: &dyn fmt::Display| self.write(f, *pid, format_args!("NCCL INFO {message}"));
        write(&graph::START)?;
        printed.branches.iter().try_for_each(|branch| write(branch))?;
        write(&graph::END)?;
        printed.routes.iter().try_for_each(|routes| write(routes))
    }
}
