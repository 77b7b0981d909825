//! Other tools' output: what must hold of any, and some about a made-up machine, which may agree
//! with its files or not.

use arbitrary::Arbitrary;
use gputopo::export::{nvidia_smi, rocm_smi};
use gputopo::{CaptureOptions, Machine, Topology, View};

use crate::damage::Pick;

/// What a capture keeps of saved output must read again, and show no more GPUs.
pub fn captures_open(machine: &Machine) {
    let gpus = machine.topology().unwrap().gpus().count();
    for redact in [false, true] {
        let mut archive = Vec::new();
        match machine.capture(&mut archive, CaptureOptions::default().redact(redact)) {
            // A dump has nothing to capture.
            Err(error) if error.kind() == gputopo::ErrorKind::InvalidArgument => return,
            outcome => drop(outcome.unwrap()),
        }
        let captured = Machine::from_reader(&archive[..]).unwrap();
        assert!(captured.topology().map_or(0, |it| it.gpus().count()) <= gpus);
    }
}

#[derive(Debug, Arbitrary)]
pub struct Saved {
    tool: Tool,
    /// The line that is lost, as when a GPU is hidden or a paste is cut.
    lost_line: Option<u8>,
}

#[derive(Debug, Arbitrary)]
enum Tool {
    List,
    /// The bits say which links are down.
    NvlinkStatus(u8),
    Matrix {
        replaces: Pick,
        with: Pick,
    },
    Query {
        has_uuids: bool,
        is_failing: bool,
    },
    KernelLog {
        gpu: Pick,
        xid: u8,
    },
    Lspci {
        has_domain: bool,
        is_lost: bool,
    },
    RocmSmi {
        is_json: bool,
    },
}

const CELLS: [&str; 8] = ["PIX", "PXB", "PHB", "NODE", "SYS", "NV1", "NV4", "NV18"];

impl Saved {
    pub fn text(&self, topology: &Topology) -> String {
        let mut text = String::new();
        for (number, line) in self.tool.output(topology).lines().enumerate() {
            if self.lost_line.is_none_or(|lost| usize::from(lost % 32) != number) {
                text += line;
                text.push('\n');
            }
        }
        text
    }
}

impl Tool {
    fn output(&self, topology: &Topology) -> String {
        let view = View::default();
        match *self {
            Self::List => nvidia_smi::list(topology, &view).unwrap_or_default(),
            Self::NvlinkStatus(down) => nvlink_status(topology, down),
            Self::Matrix { replaces, with } => nvidia_smi::topo(topology, &view, false)
                .unwrap_or_default()
                .replace(replaces.word(&CELLS), with.word(&CELLS)),
            Self::Query { has_uuids, is_failing } => query(topology, has_uuids, is_failing),
            Self::KernelLog { gpu, xid } => {
                let gpus: Vec<_> = topology.gpus().collect();
                format!(
                    "[ 1.0] NVRM: Xid (PCI:{}): {xid}, pid=42, an error\n",
                    gpu.of(&gpus).address().unwrap()
                )
            }
            Self::Lspci { has_domain, is_lost } => lspci(topology, has_domain, is_lost),
            Self::RocmSmi { is_json } => match rocm_smi::Cards::of(topology) {
                Ok(cards) if is_json => cards.json(&[rocm_smi::Section::Topo]),
                Ok(cards) => cards.text(&[rocm_smi::Section::Topo]),
                Err(_) => String::new(),
            },
        }
    }
}

fn nvlink_status(topology: &Topology, mut down: u8) -> String {
    let mut text = String::new();
    for (index, gpu) in topology.gpus().enumerate() {
        let uuid = gpu.uuid().map(|uuid| uuid.to_string()).unwrap_or_default();
        text += &format!("GPU {index}: Tesla V100 (UUID: {uuid})\n");
        for link in 0..6 {
            text += &format!(
                "\t Link {link}: {}\n",
                if down & 1 == 1 { "<inactive>" } else { "25 GB/s" }
            );
            down = down.rotate_right(1);
        }
    }
    text
}

fn query(topology: &Topology, has_uuids: bool, is_failing: bool) -> String {
    let mut text =
        String::from("==============NVSMI LOG==============\n\nDriver Version : 550.54.15\n");
    text += &format!("Attached GPUs : {}\n", topology.gpus().count());
    for gpu in topology.gpus() {
        text += &format!("GPU 0000{}\n    Product Name : Tesla V100\n", gpu.address().unwrap());
        if let Some(uuid) = gpu.uuid().filter(|_| has_uuids) {
            text += &format!("    GPU UUID : {uuid}\n");
        }
        let failure = if is_failing { "Yes" } else { "No" };
        text += &format!("    Remapped Rows\n        Remapping Failure Occurred : {failure}\n");
        text += "    Clocks\n        Graphics : 1380 MHz\n        Memory : 877 MHz\n";
    }
    text
}

fn lspci(topology: &Topology, has_domain: bool, is_lost: bool) -> String {
    let mut text = String::new();
    for gpu in topology.gpus() {
        let address = gpu.address().unwrap().to_string();
        let address = if has_domain { &address } else { &address[5..] };
        let id = gpu.id().map(|id| id.to_string()).unwrap_or_default();
        let revision = if is_lost { "ff" } else { "a1" };
        text += &format!(
            "{address} 3D controller [0302]: Device [{id}] (rev {revision})\n\tNUMA node: 1\n\n"
        );
    }
    text
}
