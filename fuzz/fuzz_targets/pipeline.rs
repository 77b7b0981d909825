//! Small generated machines with a few faults, through the join and one analysis each.
#![no_main]

use gputopo::export::report::{Links, List, Matrix};
use gputopo::export::{self, nvidia_smi};
use gputopo::{
    Basis, CaptureOptions, CpuSet, Field, GpuState, Machine, Topology, WarningKind, check, compare,
    nccl, plan,
};
use gputopo_fuzz::generate::Spec;
use gputopo_fuzz::invariants;
use gputopo_fuzz::tree::{Entry, Tree, capture};

const SECRET: &str = "5ec2e7";

/// Values that mean something in one file or another.
const VALUES: [&str; 16] = [
    "",
    "0",
    "1",
    "-1",
    "63",
    "0-1",
    "0x10de",
    "0x1002",
    "0x20b0",
    "0x068000",
    "suspended",
    "2.5 GT/s PCIe",
    "1: DOWN",
    "Ethernet",
    "100 Gb/sec (2X HDR)",
    "\u{1b}[2J",
];

#[derive(Debug, arbitrary::Arbitrary)]
struct Input<'a> {
    property: Property,
    shape: u8,
    /// Each number picks a file.
    changes: [Option<(u16, Change<'a>)>; 4],
}

#[derive(Debug, arbitrary::Arbitrary)]
enum Change<'a> {
    Remove,
    Value(u8),
    Write(&'a [u8]),
}

#[derive(Debug, arbitrary::Arbitrary)]
enum Property {
    Invariants,
    Documents,
    Capture,
    Redaction,
    Removal(u16),
    Plan { gpus: u8, ranks: u8 },
    Fleet,
    Import { links: u8, lost: bool },
}

fn healthy(shape: u8) -> Tree {
    let bit = |number: u8| u32::from(shape >> number & 1);
    let spec = Spec {
        sockets: 1 + bit(0),
        cores: 2,
        host_bridges: 1,
        leaves: bit(1),
        gpus: 1 + bit(2),
        nics: bit(3),
        internals: 0,
        amd: bit(4) == 1,
    };
    let mut tree = spec.build().0;
    tree.set("proc/sys/kernel/hostname", SECRET);
    for entry in tree.0.values_mut() {
        if let Entry::File(bytes) = entry {
            *bytes = String::from_utf8_lossy(bytes)
                .replace("GPU-000000", &format!("GPU-{SECRET}"))
                .into();
        }
    }
    tree
}

fn file(tree: &Tree, number: u16) -> String {
    let files: Vec<_> =
        tree.0.iter().filter(|(_, entry)| matches!(entry, Entry::File(_))).collect();
    files[usize::from(number) % files.len()].0.clone()
}

fn matrix(topology: &Topology) -> serde_json::Value {
    serde_json::to_value(Matrix::of(topology)).unwrap()
}

fn removal_changes_no_observed_value(before: &Topology, after: &Topology) {
    for (old, new) in before.gpus().filter_map(|old| Some((old, after.gpu(old.address())?))) {
        let is_same = [
            (Field::NumaNode, old.numa_node() == new.numa_node()),
            (Field::Arch, old.arch() == new.arch()),
            (Field::Uuid, old.uuid() == new.uuid()),
        ];
        for (field, is_same) in is_same {
            assert!(
                is_same || [old, new].iter().any(|gpu| gpu.basis(field) != Ok(Basis::Observed))
            );
        }
    }
}

fn plan_is_sound(topology: &Topology, plan: &plan::Plan) {
    let has_warned = plan.warnings.iter().any(|warning| warning.kind() == WarningKind::Placement);
    let sets: Vec<&CpuSet> = plan.ranks.iter().filter_map(|rank| rank.cpus.as_ref()).collect();
    for (position, set) in sets.iter().enumerate() {
        assert!(
            has_warned || sets[..position].iter().all(|other| other.intersection(set).is_empty())
        );
    }
    assert!(
        plan.ranks
            .iter()
            .all(|rank| topology.labelled(rank.gpu).unwrap().state() != Some(GpuState::Lost))
    );
}

fn saved_output(topology: &Topology, links: u8, lost: bool) -> String {
    let mut text = String::new();
    for (index, gpu) in topology.gpus().enumerate() {
        text += &format!(
            "GPU {index}: Tesla V100 (UUID: {})\n",
            gpu.uuid().map(|uuid| uuid.to_string()).unwrap_or_default()
        );
        for link in 0..6 {
            text += &format!(
                "\t Link {link}: {}\n",
                if links >> ((link + index) % 8) & 1 == 1 { "<inactive>" } else { "25 GB/s" }
            );
        }
    }
    for gpu in topology.gpus().take(usize::from(lost)) {
        text += &format!("[ 1.0] NVRM: Xid (PCI:{}): 79, fallen off the bus\n", gpu.address());
    }
    text
}

libfuzzer_sys::fuzz_target!(|input: Input<'_>| {
    run(&input);
});

fn run(input: &Input<'_>) {
    let original = healthy(input.shape);
    let mut tree = original.clone();
    for (number, change) in input.changes.iter().flatten() {
        let path = file(&original, *number);
        match change {
            Change::Remove => drop(tree.0.remove(&path)),
            Change::Value(value) => _ = tree.set(path, VALUES[usize::from(*value) % VALUES.len()]),
            Change::Write(bytes) => _ = tree.set(path, bytes),
        }
    }
    let Ok(machine) = tree.machine() else { return };
    let (Ok(topology), Ok(view)) = (machine.topology(), machine.view()) else { return };
    let latest = check::Options::default().rules(check::Rules::LATEST);
    match input.property {
        Property::Invariants => invariants::of_machine(&machine),
        Property::Capture => invariants::of_capture(&machine),
        Property::Documents => {
            assert_eq!(
                List::seen_from(&topology, &view).gpus.len(),
                Links::of(&topology).gpus.len()
            );
            assert!(
                nccl::predict(&topology, &view)
                    .pairs
                    .iter()
                    .all(|pair| pair.p2p.is_none() || pair.gdr.is_none())
            );
            let rocm = export::rocm_smi::Cards::of(&topology)
                .map(|tables| tables.text(&[export::rocm_smi::Section::Topo]));
            let texts = [
                rocm,
                nvidia_smi::list(&topology, &view),
                nvidia_smi::topo(&topology, &view, false),
                nvidia_smi::nvlink_status(&topology, &view),
            ];
            assert!(texts.iter().flatten().all(|text| !text.contains("\u{1b}[2J")));
        }
        Property::Redaction => {
            let archive = capture(&machine, CaptureOptions::default().redact(true));
            let redacted = Machine::from_reader(&archive[..]).unwrap().topology().unwrap();
            assert_eq!(matrix(&redacted), matrix(&topology));
            let is_planted_anew = input
                .changes
                .iter()
                .flatten()
                .any(|(_, change)| matches!(change, Change::Write(_)));
            assert!(is_planted_anew || !serde_json::to_string(&redacted).unwrap().contains(SECRET));
        }
        Property::Removal(number) => {
            tree.0.remove(&file(&original, number));
            if let Ok(after) = tree.machine().and_then(|machine| machine.topology()) {
                removal_changes_no_observed_value(&topology, &after);
            }
        }
        Property::Plan { gpus, ranks } => {
            let options = plan::Options::default()
                .gpus(usize::from(gpus % 4) + 1)
                .ranks(usize::from(ranks % 8) + 1);
            if let Ok(plan) = plan::plan(&topology, &view, &options) {
                plan_is_sound(&topology, &plan);
            }
        }
        Property::Fleet => {
            let healthy = original.topology();
            let mut fleet = compare::Fleet::default();
            for (name, node) in [("a", &healthy), ("b", &healthy), ("c", &topology)] {
                fleet.add(name, node);
            }
            assert_eq!(
                fleet.into_groups().iter().map(|group| group.members.len()).sum::<usize>(),
                3
            );
            let report = check::check(
                &topology,
                &machine.health(&topology).unwrap(),
                &latest.baseline(&topology),
            );
            assert!(report.passed.contains(&check::CheckId::Baseline));
        }
        Property::Import { links, lost } => {
            if let Ok(machine) = machine.import(saved_output(&topology, links, lost).as_bytes())
                && let Ok(joined) = machine.topology()
            {
                assert_eq!(joined.gpus().count(), topology.gpus().count());
                let report = check::check(&joined, &machine.health(&joined).unwrap(), &latest);
                assert!(report.findings.is_sorted_by_key(|finding| finding.severity));
            }
        }
    }
}
