//! What one line of the table is. Pasting changes the spaces, so only bars and words count.

use crate::evidence::ToolIndex;
use crate::formats::nvidia_smi::parse::program_name;
use crate::model::{Bytes, PciAddress, Pid, Text};

/// What stands in place of a value that the driver failed to give.
pub(super) const ERROR: &str = "ERR!";

pub(super) enum Line<'a> {
    /// `| NVIDIA-SMI 550.54.15  Driver Version: 550.54.15 …`, with the driver's version.
    Banner(Option<Text>),
    /// `+-----+`.
    Border,
    MigHeading,
    ProcessHeading,
    /// The cells that a bar ends. One that is cut short is not among them.
    Cells(Vec<&'a str>),
    Foreign,
}

impl<'a> Line<'a> {
    pub fn of(line: &'a str) -> Self {
        let line = uncommented(line);
        if line.starts_with("+--") {
            return Self::Border;
        }
        let Some(inner) = line.strip_prefix('|') else { return Self::Foreign };
        let words = inner.trim_start();
        if words.starts_with("NVIDIA-SMI ") {
            return Self::Banner(driver(words));
        }
        if words.starts_with("MIG devices:") {
            return Self::MigHeading;
        }
        if words.starts_with("Processes:") || words.starts_with("Compute processes:") {
            return Self::ProcessHeading;
        }
        let mut cells: Vec<_> = inner.split('|').map(str::trim).collect();
        cells.pop();
        Self::Cells(cells)
    }
}

/// A table is often pasted into a comment or a quotation.
pub(super) fn uncommented(line: &str) -> &str {
    line.trim_start_matches([' ', '\t', '#', '>', '*', '/', '`', '"', '\''])
}

/// Driver 610 renames the field. The version after `NVIDIA-SMI` is only the tool's own.
fn driver(banner: &str) -> Option<Text> {
    let banner = banner.split_whitespace().collect::<Vec<_>>().join(" ");
    let (_, rest) = banner.split_once("Driver Version: ").or(banner.split_once("KMD Version: "))?;
    // With nothing after it, it may be cut short.
    let (version, _) = rest.split_once([' ', '|'])?;
    let is_version = version.contains('.') && version.split('.').all(is_number);
    is_version.then(|| Text::name(version))
}

pub(super) fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// The first of a GPU's lines: `0  Tesla T4  On | 00000000:81:00.0 Off | 0`.
pub(super) struct Heading<'a> {
    pub index: ToolIndex,
    pub name: String,
    pub address: PciAddress,
    pub ecc: Option<&'a str>,
}

impl<'a> Heading<'a> {
    pub fn of(cells: &[&'a str]) -> Option<Self> {
        /// Persistence mode, or the driver model on Windows.
        const MODES: [&str; 7] = ["On", "Off", "N/A", ERROR, "WDDM", "TCC", "MCDM"];
        let [product, place, ..] = cells else { return None };
        // `nvidia-smi vgpu` has rows that are alike, without the display's state.
        let [address, _display] = place.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let address = address.parse().ok().filter(|_| address.contains('.'))?;
        let mut words: Vec<_> = product.split_whitespace().collect();
        let index = words.first()?.parse().ok()?;
        if words.last().is_some_and(|word| MODES.contains(&without_mark(word))) {
            words.pop();
        }
        let ecc = cells.get(2).map(|cell| without_mark(cell));
        Some(Self { index, name: words[1..].join(" "), address, ecc })
    }
}

/// A star marks a mode that will change at the next reset.
pub(super) fn without_mark(word: &str) -> &str {
    word.trim_end_matches('*')
}

/// A row of the MIG table: `0  2  0  0 | 26MiB / 40448MiB | 60  0 | …`.
#[derive(Debug)]
pub(super) struct MigDevice {
    pub gpu: ToolIndex,
    pub uncorrectable_errors: Option<u64>,
}

impl MigDevice {
    pub fn of(cells: &[&str]) -> Option<Self> {
        let ids: Vec<_> = cells.first()?.split_whitespace().collect();
        if ids.len() != 4 || !ids.iter().all(|id| is_number(id)) {
            return None;
        }
        let errors = cells.get(2).and_then(|cell| cell.split_whitespace().nth(1)?.parse().ok());
        Some(Self { gpu: ids[0].parse().ok()?, uncorrectable_errors: errors })
    }
}

#[derive(Debug)]
pub(super) struct Process {
    pub gpu: ToolIndex,
    pub pid: Pid,
    pub name: Option<String>,
    pub memory: Option<Bytes>,
}

impl Process {
    pub fn of(cells: &[&str]) -> Option<Self> {
        let is_type = |word: &str| word.len() <= 5 && word.chars().all(|c| "CGMO+".contains(c));
        let is_instance = |word: &str| is_number(word) || word == "N/A" || word == "-";
        let words: Vec<_> = cells.first()?.split_whitespace().collect();
        let (gpu, pid, command, memory) = match &words[..] {
            [gpu, instance, _, pid, kind, command @ .., memory]
                if is_instance(instance) && is_number(pid) && is_type(kind) =>
            {
                (gpu, pid, command, memory)
            }
            [gpu, pid, kind, command @ .., memory] if is_type(kind) => (gpu, pid, command, memory),
            // Driver 340 lists only compute processes, and so no type.
            [gpu, pid, command @ .., memory] if memory.ends_with("MiB") => {
                (gpu, pid, command, memory)
            }
            _ => return None,
        };
        let mebibytes = memory.strip_suffix("MiB").and_then(|count| count.parse::<u32>().ok());
        Some(Self {
            gpu: gpu.parse().ok()?,
            pid: pid.parse().ok()?,
            name: program(&command.join(" ")),
            memory: mebibytes.map(|count| Bytes(u64::from(count) << 20)),
        })
    }
}

/// A long command loses its start, and what is left may be a part of a name, or an argument.
fn program(command: &str) -> Option<String> {
    let is_cut = command.starts_with("...");
    let has_arguments = command.contains(" -") || command.contains('=');
    if matches!(command, "Insufficient Permissions" | "N/A")
        || is_cut && (has_arguments || !command.contains(['/', '\\']))
    {
        return None;
    }
    // Names on Windows have spaces in them.
    if command.ends_with(".exe") && !has_arguments {
        return command.rsplit(['/', '\\']).next().map(|name| Text::name(name).to_string());
    }
    if is_cut && command.contains(' ') {
        return None;
    }
    program_name(command).map(|name| name.to_string())
}
