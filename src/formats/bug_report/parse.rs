//! `nvidia-bug-report.log`: the sections that say something of topology or health.

use super::processors::Processors;
use crate::formats::format::{Section, Splitter};
use crate::formats::kernel_log::parse::{Digest, is_log};
use crate::model::{Error, ImportKind, limits};

const RULE: &str = "____________________________________________";
const START: &str = "Start of NVIDIA bug report log file";
const END: &str = "End of NVIDIA bug report log file";
const CPUINFO: &str = "/proc/cpuinfo";
/// The files that are read, by the end of their path.
const FILES: [&str; 7] = [
    "/node/online",
    "/information",
    "/nvidia/version",
    "/./version",
    "/numa_node",
    "/local_cpulist",
    CPUINFO,
];

pub(crate) fn is_report(text: &str) -> bool {
    text.lines().take(400).any(|line| line.contains(START))
}

/// Takes a report line by line. Most of one is other things, which are dropped as they pass.
#[derive(Default)]
pub(crate) struct Report {
    place: Place,
    sections: Vec<Section>,
    /// The output of all its lspci commands, which is read as one.
    lspci: String,
    files: String,
    /// The path of the quoted file that is being kept.
    file: Option<String>,
    /// Set while `/proc/cpuinfo` passes.
    processors: Option<Processors>,
    /// The running kernel logged that it has one NUMA node.
    has_one_node: bool,
    /// The bytes in `sections`.
    size: usize,
    has_ended: bool,
}

#[derive(Default)]
enum Place {
    /// Before the report, or after it.
    #[default]
    Outside,
    /// Between a rule and the title below it.
    Title,
    Skipped,
    Preamble,
    Files,
    Lspci,
    Command(Section),
    Dmesg(Log),
    /// Lines picked from the system's logs. Each log starts with an indented title.
    SystemLogs(Option<Log>),
}

#[derive(Default)]
struct Log {
    digest: Digest,
    /// Whether any line is the kernel's. Without root, `dmesg` prints none.
    is_shown: bool,
    /// A rotated log, or an earlier boot's journal.
    is_past: bool,
    /// The first line that is not blank, which stands for the rest if none is the kernel's.
    first_line: Option<String>,
}

impl Log {
    fn push(&mut self, line: &str) {
        if !self.is_shown && !line.trim().is_empty() {
            self.is_shown = is_log(line);
            self.first_line.get_or_insert_with(|| line.into());
        }
        self.digest.push(line);
    }
}

impl Splitter for Report {
    fn push(&mut self, line: &str) -> Result<bool, Error> {
        // A quoted file may lack its last line end.
        if let Some(before) = line.trim_end().strip_suffix(RULE)
            && (self.has_ended || !matches!(self.place, Place::Outside))
        {
            if !before.trim_matches('_').is_empty() {
                self.add_line(&format!("{before}\n"))?;
            }
            self.move_to(Place::Title)?;
            return Ok(true);
        }
        match self.place {
            Place::Outside if !line.contains(START) => return Ok(false),
            Place::Title if line.trim().is_empty() => return Ok(true),
            Place::Outside | Place::Title => {
                self.place = place_titled(line.trim());
                match self.place {
                    Place::Preamble => self.has_ended = false,
                    Place::Outside => self.has_ended = true,
                    Place::Dmesg(_) => return Ok(true),
                    _ => {}
                }
            }
            _ => {}
        }
        self.add_line(line)?;
        Ok(true)
    }

    fn has_ended(&self) -> bool {
        self.has_ended
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<Section>, Error> {
        // Where the report stops inside the list, it may lack some CPUs.
        self.processors = None;
        self.move_to(Place::Outside)?;
        // Only newer reports quote the list itself.
        if self.has_one_node && !self.files.contains("/node/online") {
            self.files += "*** /sys/devices/system/node/online\n0\n";
        }
        let mut sections = vec![
            Section { kind: ImportKind::Lspci, text: self.lspci },
            Section { kind: ImportKind::ReportFiles, text: self.files },
        ];
        sections.append(&mut self.sections);
        Ok(sections)
    }
}

impl Report {
    fn add_line(&mut self, line: &str) -> Result<(), Error> {
        let mut pending = 0;
        self.has_one_node |= matches!(self.place, Place::Dmesg(_)) && tells_of_one_node(line);
        match &mut self.place {
            Place::Outside | Place::Title | Place::Skipped => return Ok(()),
            Place::Preamble => add_uname(&mut self.files, line),
            Place::Files => self.add_file_line(line),
            Place::Lspci => self.lspci += line,
            // Some files follow numactl's output with no rule between.
            Place::Command(section)
                if section.kind == ImportKind::Numactl && line.starts_with("*** /") =>
            {
                self.move_to(Place::Files)?;
                self.add_file_line(line);
            }
            Place::Command(section) => {
                section.text += line;
                pending = section.text.len();
            }
            Place::SystemLogs(_) if line.starts_with("  ") && line.trim_end().ends_with(':') => {
                let is_past =
                    line.contains("-b -") && !line.contains("-b -0") || line.contains(".1");
                self.move_to(Place::SystemLogs(Some(Log { is_past, ..Log::default() })))?;
            }
            Place::Dmesg(log) | Place::SystemLogs(Some(log)) => {
                log.push(line);
                return Ok(());
            }
            Place::SystemLogs(None) => {}
        }
        limits::TEXT_SIZE
            .check(self.size + pending + self.lspci.len() + self.files.len())
            .map_err(|error| error.context("the bug report's sections other than logs"))
    }

    fn add_file_line(&mut self, line: &str) {
        if line.starts_with("*** /") {
            let path = line["*** ".len()..].trim();
            self.end_processors();
            self.processors = (path == CPUINFO).then(Processors::default);
            self.file = FILES.iter().any(|end| path.ends_with(end)).then(|| path.into());
        }
        if let Some(processors) = &mut self.processors {
            processors.push(line);
        }
        // Only the first processor is kept whole.
        self.file.take_if(|path| path == CPUINFO && line.trim().is_empty());
        // A line that is cut off would give a wrong value.
        if self.file.is_some() && line.ends_with('\n') && !line.starts_with("*** ls:") {
            self.files += line;
        }
    }

    fn end_processors(&mut self) {
        self.files.extend(self.processors.take().map(|processors| processors.as_files()));
    }

    /// Ends the section that it is in.
    fn move_to(&mut self, next: Place) -> Result<(), Error> {
        self.file = None;
        self.end_processors();
        let section = match std::mem::replace(&mut self.place, next) {
            // Without root, or in a guest that has no table, it prints only why.
            Place::Command(section)
                if section.kind == ImportKind::Dmidecode && !section.text.contains("DMI type") =>
            {
                return Ok(());
            }
            Place::Command(section) => section,
            Place::Dmesg(mut log) | Place::SystemLogs(Some(mut log)) if log.is_shown => {
                if log.is_past {
                    log.digest.push("-- Reboot --");
                }
                Section { kind: ImportKind::KernelLog, text: log.digest.finish_as_one_host() }
            }
            Place::Dmesg(Log { first_line: Some(text), .. }) => {
                Section { kind: ImportKind::KernelLog, text }
            }
            _ => return Ok(()),
        };
        // Output that is repeated says nothing new, but for being the latest.
        self.sections.retain(|earlier| *earlier != section);
        self.sections.push(section);
        self.size = self.sections.iter().map(|section| section.text.len()).sum();
        limits::IMPORTS.check(self.sections.len())
    }
}

/// Kernels before 4.10 say `Booted`, and older ones only that they make up a node.
fn tells_of_one_node(line: &str) -> bool {
    const SIGNS: [&str; 3] =
        ["smp: Brought up 1 node,", "x86: Booted up 1 node,", "No NUMA configuration found"];
    SIGNS.iter().any(|sign| line.contains(sign))
}

fn place_titled(title: &str) -> Place {
    let command = |kind| Place::Command(Section { kind, text: String::new() });
    if title.starts_with("Skipping") {
        Place::Skipped
    } else if title.starts_with("*** ") {
        Place::Files
    } else if title.contains(START) {
        Place::Preamble
    } else if title.contains(END) {
        Place::Outside
    } else if title.contains("lspci") {
        Place::Lspci
    } else if title.contains("numactl") {
        command(ImportKind::Numactl)
    } else if title.contains("nvidia-smi") {
        command(ImportKind::Query)
    } else if title.ends_with("dmidecode") {
        command(ImportKind::Dmidecode)
    } else if title.ends_with("ibstat") {
        command(ImportKind::Ibstat)
    } else if title.starts_with("dmesg") {
        Place::Dmesg(Log::default())
    } else if title.starts_with("Scanning kernel log files") {
        Place::SystemLogs(None)
    } else {
        Place::Skipped
    }
}

/// `uname: Linux node1 6.14.0 … x86_64 GNU/Linux`, as the files that hold the same.
fn add_uname(files: &mut String, line: &str) {
    let Some(line) = line.strip_prefix("uname: ") else { return };
    let mut words = line.split_whitespace();
    if let Some(name) = words.nth(1) {
        *files += &format!("*** /proc/sys/kernel/hostname\n{name}\n");
    }
    if let Some(arch) = words.rfind(|word| crate::parse::cpuinfo::machine(word).is_ok()) {
        *files += &format!("*** /proc/sys/kernel/arch\n{arch}\n");
    }
}

/// Each quoted file's path and content. Some have no rule between them.
pub(crate) fn files(text: &str) -> Vec<(&str, &str)> {
    let mut files = Vec::new();
    let starts: Vec<_> =
        text.match_indices("*** /").map(|(start, _)| start).chain([text.len()]).collect();
    for bounds in starts.windows(2) {
        let (path, mut content) =
            text[bounds[0] + "*** ".len()..bounds[1]].split_once('\n').unwrap_or_default();
        if content.starts_with("*** ls:") {
            content = content.split_once('\n').unwrap_or_default().1;
        }
        files.push((path.trim(), content.trim()));
    }
    files
}
