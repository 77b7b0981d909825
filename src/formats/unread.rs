//! Files that people send by mistake. Each is refused by name, with what to ask for instead.

use crate::model::{Error, ErrorKind, Reason};

/// What is said of text of no known kind.
pub(crate) const UNKNOWN: &str = "it is in no format that gputopo reads";

pub(super) const FABRIC_MANAGER_SIGN: &str = "] [tid ";

enum Sign {
    /// Text that it always holds.
    Text(&'static str),
    /// Its root element.
    Xml(&'static str),
}

struct Unread {
    sign: Sign,
    what: &'static str,
    instead: &'static str,
}

const UNREAD: &[Unread] = &[
    Unread {
        sign: Sign::Text(FABRIC_MANAGER_SIGN),
        what: "the fabric manager's log",
        instead: "nvidia-smi -q",
    },
    Unread {
        sign: Sign::Text("ClusterUUID"),
        what: "a part of `nvidia-smi -q` that names no GPU",
        instead: "nvidia-smi -q",
    },
    Unread {
        sign: Sign::Text("NCCL INFO"),
        what: "a part of NCCL's log",
        instead: "NCCL_DEBUG=INFO` and the job's whole output, or `gputopo capture",
    },
    Unread {
        sign: Sign::Text("| NVIDIA-SMI"),
        what: "nvidia-smi's table, with its lines run together or changed",
        instead: "nvidia-smi topo -m; nvidia-smi -q",
    },
    Unread {
        sign: Sign::Text("used to build PyTorch"),
        what: "a report of collect_env, with its lines run together or changed",
        instead: "python -m torch.utils.collect_env > env.txt",
    },
    Unread {
        sign: Sign::Text("(amdgpu not found in modules)"),
        what: "the complaint of a ROCm tool that amdgpu is not loaded",
        instead: "sudo lspci -nnvvv; sudo dmesg",
    },
    Unread {
        sign: Sign::Text("ROCk module is NOT loaded"),
        what: "the complaint of a ROCm tool that amdgpu is not loaded",
        instead: "sudo lspci -nnvvv; sudo dmesg",
    },
    Unread {
        sign: Sign::Text("WARNING: No AMD GPUs specified"),
        what: "the complaint of rocm-smi that it found no GPU",
        instead: "sudo lspci -nnvvv; sudo dmesg",
    },
    Unread {
        sign: Sign::Xml("graphs"),
        what: "an NCCL graph file",
        instead: "NCCL_TOPO_DUMP_FILE=topo.xml",
    },
];

/// Whether an output can show a fault of a GPU, a link or a port.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Faults {
    Possible,
    Never,
}

/// A program of which nothing is read.
struct Tool {
    what: &'static str,
    /// Lines that it prints: how each starts, and what else it holds, with a `*` between the parts.
    /// Prose that names the program has none of them.
    lines: &'static [&'static str],
    instead: &'static str,
    faults: Faults,
}

const CAPTURE: &str = "`gputopo capture`";
const LSPCI: &str = "`sudo lspci -nnvvv` or `gputopo capture`";
const QUERY: &str = "`nvidia-smi -q` and `sudo dmesg`";
const MONITOR: &str = "`nvidia-smi -q` or `amd-smi metric`";
const NCCL_LOG: &str = "the same run with NCCL_DEBUG=INFO";

const fn tool(
    what: &'static str,
    lines: &'static [&'static str],
    instead: &'static str,
    faults: Faults,
) -> Tool {
    Tool { what, lines, instead, faults }
}

#[rustfmt::skip]
const TOOLS: &[Tool] = {
    use Faults::{Never, Possible};
    &[
        tool("dcgmi's output", &[
            "| Diagnostic *| Result", "| GPU ID | Device Information", "| Health Monitor Report",
            "Successfully ran diagnostic for group", "#Entity ", "\"DCGM*Diagnostic\"",
        ], QUERY, Possible),
        tool("dcgm-exporter's metrics", &["DCGM_FI_*{gpu="], QUERY, Possible),
        tool("nvidia-smi's CSV of retired pages", &["gpu_*retired_pages.cause"], QUERY, Possible),
        tool("nvidia-smi's CSV of processes", &["pid, *used_gpu_memory", "gpu_*, pid,", "pid, process_name"],
            "plain `nvidia-smi`", Never),
        tool("xpu-smi's output", &[
            "| Device ID | Device Information", "Timestamp, DeviceId, ", "\"device_list\": [",
        ], LSPCI, Possible),
        tool("hl-smi's output", &["| HL-SMI Version", "=*HL-SMI LOG"], LSPCI, Possible),
        tool("npu-smi's output", &["| npu-smi ", "| NPU *Name*| Health"], LSPCI, Possible),
        tool("tt-smi's output", &["All available boards on host", "Detected Chips: "], LSPCI, Possible),
        tool("neuron-ls's output", &["| NEURON | NEURON "], LSPCI, Never),
        tool("mthreads-gmi's output", &["mthreads-gmi:*Driver Version"], LSPCI, Possible),
        tool("nvtop's screen", &["Device *[*PCIe GEN*RX:"], MONITOR, Never),
        tool("gpustat's output", &["[*] *|*C, *% |* MB"], MONITOR, Never),
        tool("gpustat's output", &["[*] *|*C, *?? %"], MONITOR, Possible),
        tool("a run of nccl-tests that failed", &["# Out of bounds values*FAILED"], NCCL_LOG, Possible),
        tool("PyTorch's report of an NCCL error", &["torch.distributed.DistBackendError: NCCL error"], NCCL_LOG, Never),
        tool("a table of nccl-tests", &["# nThread *nGpus", "#*algbw*busbw", "# Avg bus bandwidth"], NCCL_LOG, Never),
        tool("a part of dmidecode's output", &["Bus Address: *:*:*."], "all of `sudo dmidecode -t slot`", Never),
        tool("ibstatus's output", &["Infiniband device '*' port *status:"], "`ibstat`", Possible),
        tool("the output of `mst status`", &["MST modules:", "MST devices:"], "`ibstat` and `sudo lspci -nnvvv`", Never),
        tool("lstopo's text", &["Machine (*B total", "Package L#", "NUMANode L#", "HostBridge L#"],
            "`lstopo --whole-io topo.xml` and that file", Never),
        tool("lshw's output", &[
            "*-display", "*-core", "*-network", "*-pci", "H/W path *Class", "Bus info *Class",
        ], LSPCI, Never),
        tool("a part of dmidecode's output that names neither the machine nor its slots", &["# dmidecode ", "Handle 0x*, DMI type "], LSPCI, Never),
        tool("clinfo's output", &["Number of platforms"], "`nvidia-smi -q` or `rocminfo`", Never),
        tool("deviceQuery's output", &["CUDA Device Query (", "CUDA Capability Major/Minor"], "`nvidia-smi -q`", Never),
        tool("the output of `nvcc --version`", &["nvcc: NVIDIA (R) Cuda", "Cuda compilation tools, release"], "`nvidia-smi -q`", Never),
        tool("the output of `hipcc --version`", &["HIP version: "], "`rocminfo`", Never),
        tool("a web page", &["<!DOCTYPE html", "<!doctype html"], "the output as plain text", Possible),
    ]
};

fn refusal(what: &str, instead: &str, faults: Faults) -> Error {
    let message = format!("it is {what}, which gputopo does not read; ask for {instead}");
    Error::new(ErrorKind::UnknownFormat, message).because(match faults {
        Faults::Possible => Reason::WrongFile,
        Faults::Never => Reason::HarmlessFile,
    })
}

/// A `*` that starts `pattern` is lshw's own.
fn is_match(line: &str, pattern: &str) -> bool {
    let start_length = pattern[1..].find('*').map_or(pattern.len(), |star| star + 1);
    let (start, parts) = pattern.split_at(start_length);
    let Some(rest) = line.strip_prefix(start) else { return false };
    parts.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

impl Tool {
    /// How many lines of `text` are above the first that is known to be its own.
    fn line_in(&self, text: &str) -> Option<usize> {
        let is_own = |line: &str| self.lines.iter().any(|pattern| is_match(line, pattern));
        text.lines().map(str::trim_start).position(is_own)
    }

    fn error(&self) -> Error {
        refusal(self.what, self.instead, self.faults)
    }
}

impl Unread {
    fn error(&self) -> Error {
        let Self { what, instead, .. } = self;
        let message = format!("it is {what}, which has no topology; ask for `{instead}`");
        Error::new(ErrorKind::UnknownFormat, message).because(Reason::WrongFile)
    }
}

/// The refusal of `text`, in which no format was found.
pub(super) fn of_text(text: &str) -> Option<Error> {
    let is_it = |row: &&Unread| matches!(row.sign, Sign::Text(sign) if text.contains(sign));
    let tool = TOOLS.iter().find(|tool| tool.line_in(text).is_some());
    tool.map(Tool::error).or_else(|| UNREAD.iter().find(is_it).map(Unread::error))
}

/// The refusal of a text that is only rows such as `0, 81920, 35 %`. Any program may print those.
pub(super) fn of_bare_numbers(text: &str) -> Option<Error> {
    let is_number = |cell: &str| {
        let number = [" %", " W", " MHz"].iter().find_map(|unit| cell.strip_suffix(unit));
        cell == "[N/A]" || number.unwrap_or(cell).parse::<f64>().is_ok()
    };
    let is_row = |line: &str| line.contains(", ") && line.trim().split(", ").all(is_number);
    let text = text.trim();
    (!text.is_empty() && text.lines().all(is_row)).then(|| {
        let message = "it is rows of numbers, and needs a header line to name the columns; if they \
                       are nvidia-smi's, ask for `--format=csv` without `noheader`";
        Error::new(ErrorKind::UnknownFormat, message).because(Reason::WrongFile)
    })
}

/// The refusal of each output in `text` that could show a fault, with how many lines are above it.
pub(super) fn with_faults_in(text: &str) -> impl Iterator<Item = (usize, Error)> {
    let tools = TOOLS.iter().filter(|tool| tool.faults == Faults::Possible);
    tools.filter_map(|tool| Some((tool.line_in(text)?, tool.error())))
}

/// The refusal of a picture or a document, by its first bytes.
pub(crate) fn refusal_of_head(head: &[u8]) -> Option<Error> {
    const TEXT: &str = "the output as plain text, or `gputopo capture`";
    const ARCHIVE: &str = "a zip file or a .tar.gz";
    let (what, instead) = match head {
        [0x89, b'P', b'N', b'G', ..]
        | [0xff, 0xd8, 0xff, ..]
        | [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..]
        | [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => {
            ("a screenshot or another picture", TEXT)
        }
        [0, 0, 0, _, b'f', b't', b'y', b'p', ..] => ("a photo or a video", TEXT),
        [b'%', b'P', b'D', b'F', b'-', ..] => ("a PDF", TEXT),
        [b'{', b'\\', b'r', b't', b'f', ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            ("an office document", TEXT)
        }
        [b'7', b'z', 0xbc, 0xaf, ..] => ("a 7-Zip archive", ARCHIVE),
        [b'R', b'a', b'r', b'!', 0x1a, ..] => ("a RAR archive", ARCHIVE),
        [0x7f, b'E', b'L', b'F', ..] => ("a program, a library or a core dump", CAPTURE),
        _ => return None,
    };
    Some(refusal(what, instead, Faults::Possible))
}

/// The refusal of an XML document with the root element `name`.
pub(super) fn of_xml(name: &str) -> Option<Error> {
    let is_it = |row: &&Unread| matches!(row.sign, Sign::Xml(root) if root == name);
    UNREAD.iter().find(is_it).map(Unread::error)
}
