//! `nvidia-bug-report.log`: the sections that say something of topology or health.

use crate::model::ImportKind;

const RULE: &str = "____________________________________________";
const START: &str = "Start of NVIDIA bug report log file";
/// The files that are read, by the end of their path.
const FILES: [&str; 5] =
    ["/information", "/nvidia/version", "/./version", "/numa_node", "/local_cpulist"];

pub(crate) fn is_report(text: &str) -> bool {
    text.lines().take(40).any(|line| line.contains(START))
}

/// One part of a report, in a format that another parser reads. nvidia-smi's is of kind `Query`.
pub(crate) struct Section {
    pub kind: ImportKind,
    pub text: String,
}

/// Most of a report is other things, which are skipped unread.
pub(crate) fn sections(report: &str) -> Vec<Section> {
    let mut sections = Vec::new();
    let (mut lspci, mut files) = (String::new(), String::new());
    for section in report.split(RULE).map(str::trim_start) {
        let title = section.lines().next().unwrap_or_default();
        let mut add = |kind, text: &str| sections.push(Section { kind, text: text.into() });
        if title.starts_with("Skipping") {
            continue;
        } else if title.starts_with("*** ") {
            add_files(&mut files, section);
        } else if title.contains(START) {
            add_uname(&mut files, section);
        } else if title.contains("lspci") {
            lspci += section;
        } else if title.contains("numactl") {
            add(ImportKind::Numactl, section);
            add_files(&mut files, section);
        } else if title.contains("nvidia-smi") {
            add(ImportKind::Query, section);
        } else if title.ends_with("ibstat") {
            add(ImportKind::Ibstat, section);
        } else if title.starts_with("dmesg") {
            add(ImportKind::KernelLog, section);
        } else if title.starts_with("Scanning kernel log files") {
            for log in system_logs(section) {
                add(ImportKind::KernelLog, &log);
            }
        }
    }
    sections.insert(0, Section { kind: ImportKind::Lspci, text: lspci });
    sections.insert(1, Section { kind: ImportKind::ReportFiles, text: files });
    sections
}

/// Each log starts with an indented title. A rotated one, or an earlier boot's journal, is all past.
fn system_logs(section: &str) -> Vec<String> {
    let mut logs = Vec::<String>::new();
    let mut ending = "";
    for line in section.lines() {
        let is_title = line.starts_with("  ") && line.trim_end().ends_with(':');
        if let Some(log) = logs.last_mut() {
            log.extend([if is_title { ending } else { line }, "\n"]);
        }
        if is_title {
            let is_past = line.contains("-b -") && !line.contains("-b -0") || line.contains(".1");
            ending = if is_past { "-- Reboot --" } else { "" };
            logs.push(String::new());
        }
    }
    if let Some(log) = logs.last_mut() {
        *log += ending;
    }
    logs.retain(|log| log.contains("NVRM"));
    logs
}

/// `uname: Linux node1 6.14.0 … x86_64 GNU/Linux`, as the files that hold the same.
fn add_uname(files: &mut String, preamble: &str) {
    let Some(line) = preamble.lines().find_map(|line| line.strip_prefix("uname: ")) else { return };
    let mut words = line.split_whitespace();
    if let Some(name) = words.nth(1) {
        *files += &format!("*** /proc/sys/kernel/hostname\n{name}\n");
    }
    if let Some(arch) = words.rfind(|word| crate::parse::cpuinfo::machine(word).is_ok()) {
        *files += &format!("*** /proc/sys/kernel/arch\n{arch}\n");
    }
}

fn add_files(kept: &mut String, section: &str) {
    for (path, content) in files(section) {
        if path == "/proc/cpuinfo" {
            // Only the first processor is read.
            *kept += &format!("*** {path}\n{}\n", content.split("\n\n").next().unwrap_or_default());
        } else if FILES.iter().any(|end| path.ends_with(end)) {
            *kept += &format!("*** {path}\n{content}\n");
        }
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
