//! A made-up machine and saved output, through the join and then one property.
#![no_main]

use std::io::Read;

use arbitrary::Arbitrary;
use gputopo::cpu::Package;
use gputopo::export::{self, SlurmCores, nvidia_smi, rocm_smi};
use gputopo::report::{self, Links, List, Matrix};
use gputopo::{
    Basis, CaptureOptions, CpuSet, Field, Gpu, GpuState, Health, Machine, Topology, View,
    WarningKind, check, compare, nccl, plan, target,
};
use gputopo_fuzz::damage::{Damaged, Pick, PickFile, SECRET};
use gputopo_fuzz::invariants;
use gputopo_fuzz::saved::Saved;
use gputopo_fuzz::tree::{Tree, capture};

#[derive(Debug, Arbitrary)]
struct Input<'a> {
    property: Property,
    saved: [Option<Saved>; 2],
    machine: Damaged<'a>,
}

/// One for each run, so that runs stay short.
#[derive(Debug, Arbitrary)]
enum Property {
    Invariants,
    Capture,
    Redaction,
    Removal(PickFile),
    Plan { gpus: u8, ranks: u8 },
    Check,
    Fleet,
    Documents,
    Exports,
    VendorLayouts,
    Nccl,
    Targets(Pick),
}

libfuzzer_sys::fuzz_target!(|input: Input<'_>| {
    run(&input);
});

fn run(input: &Input<'_>) {
    let mut tree = input.machine.build();
    let Some(node) = Node::of(&tree, input) else { return };
    match input.property {
        Property::Invariants => invariants::of_machine(&node.machine),
        Property::Capture => invariants::of_capture(&node.machine),
        Property::Redaction => node.redaction_hides_identity_alone(input.machine.has_free_text()),
        Property::Removal(file) => {
            tree.0.remove(&file.of(&tree));
            if let Some(after) = Node::of(&tree, input) {
                no_observed_value_differs(&node.topology, &after.topology);
            }
        }
        Property::Plan { gpus, ranks } => node.plan_is_sound(gpus, ranks),
        Property::Check => node.check_accounts_for_its_outcome(),
        Property::Fleet => node.fleet_keeps_every_node(&input.machine.sound()),
        Property::Documents => node.documents_agree(),
        Property::Exports => node.exports_stay_text(),
        Property::VendorLayouts => node.vendor_layouts_stay_text(),
        Property::Nccl => node.prediction_names_known_devices(),
        Property::Targets(other) => node.more_code_never_hurts(other),
    }
}

fn with_saved_output(mut machine: Machine, input: &Input<'_>) -> Option<Machine> {
    for saved in input.saved.iter().flatten() {
        machine = machine.import(saved.text(&input.machine.sound()).as_bytes()).ok()?;
    }
    Some(machine)
}

struct Node {
    machine: Machine,
    topology: Topology,
}

impl Node {
    /// `None` where the input is refused.
    fn of(tree: &Tree, input: &Input<'_>) -> Option<Self> {
        let machine = with_saved_output(tree.machine().ok()?, input)?;
        Some(Self { topology: machine.topology().ok()?, machine })
    }

    fn view(&self) -> View {
        self.machine.view().unwrap()
    }

    fn check(&self, options: check::Options) -> Option<check::Report> {
        let health = self.machine.health(&self.topology).ok()?;
        Some(check::check(&self.topology, &health, &options.rules(check::Rules::LATEST)))
    }

    fn redaction_hides_identity_alone(&self, has_free_text: bool) {
        let archive =
            capture(&self.machine, CaptureOptions::default().redact(true).processes(true));
        let mut tar = Vec::new();
        flate2::read::GzDecoder::new(&archive[..]).read_to_end(&mut tar).unwrap();
        let text = String::from_utf8_lossy(&tar);
        assert!(
            has_free_text || !text.contains(SECRET),
            "{:?}",
            text.split(['\0', '\n']).find(|part| part.contains(SECRET))
        );

        let redacted = Machine::from_reader(&tar[..]).unwrap().topology().unwrap();
        let [ours, theirs] = [&self.topology, &redacted].map(Matrix::of);
        assert_eq!(
            serde_json::to_string(&ours.cells).unwrap(),
            serde_json::to_string(&theirs.cells).unwrap()
        );
        assert_eq!(ours.cpus, theirs.cpus);
        for (before, after) in self.topology.gpus().zip(redacted.gpus()) {
            assert_eq!(before.state(), after.state());
            assert_eq!(before.arch(), after.arch());
        }
    }

    fn plan_is_sound(&self, gpus: u8, ranks: u8) {
        let options = plan::Options::default()
            .gpus(usize::from(gpus % 4) + 1)
            .ranks(usize::from(ranks % 8) + 1);
        let Ok(plan) = plan::plan(&self.topology, &self.view(), &options) else { return };
        for rank in &plan.ranks {
            assert_ne!(self.topology.labelled(rank.gpu).unwrap().state(), Some(GpuState::Lost));
        }
        if plan.warnings.iter().any(|warning| warning.kind() == WarningKind::Placement) {
            return;
        }
        let sets: Vec<&CpuSet> = plan.ranks.iter().filter_map(|rank| rank.cpus.as_ref()).collect();
        let packages = self.topology.packages().unwrap_or_default();
        for core in packages.iter().filter_map(Package::cores).flatten().chain(sets.iter().copied())
        {
            assert!(sets.iter().filter(|set| !set.intersection(core).is_empty()).count() <= 1);
        }
    }

    fn check_accounts_for_its_outcome(&self) {
        let Some(report) =
            self.check(check::Options::default().baseline(&self.topology, &Health::default()))
        else {
            return;
        };
        assert!(report.findings.iter().all(|finding| finding.id != check::CheckId::Baseline));
        assert!(report.findings.is_sorted_by_key(|finding| finding.severity));
        if self.topology.gpus().any(|gpu| gpu.state() == Some(GpuState::Lost)) {
            assert_ne!(report.outcome, check::Outcome::Healthy);
        }
        assert_is_text(&export::health_labels(&report, "2030-01-01T00:00:00Z"));
        assert_is_text(&export::prometheus(&self.topology, Some(&report)));
    }

    fn fleet_keeps_every_node(&self, healthy: &Topology) {
        let mut fleet = compare::Grouping::default();
        for (name, node) in [("a", healthy), ("b", healthy), ("c", &self.topology)] {
            fleet.add(name, node);
        }
        assert!(fleet.minority_versions().iter().all(|few| few.members == ["c"]));
        let groups = fleet.into_groups();
        assert_eq!(groups.iter().map(|group| group.members.len()).sum::<usize>(), 3);
        assert!(groups.iter().any(|group| group.members.starts_with(&["a".into(), "b".into()])));
        assert_eq!(
            compare::diff(healthy, &self.topology).is_empty(),
            compare::diff(&self.topology, healthy).is_empty()
        );
    }

    fn documents_agree(&self) {
        let count = self.topology.gpus().count();
        assert_eq!(List::of(&self.topology, &self.view()).gpus.len(), count);
        assert_eq!(Links::of(&self.topology).gpus.len(), count);
        assert_eq!(self.machine.telemetry(&self.topology).unwrap().gpus.len(), count);
        assert_is_text(&serde_json::to_string(&report::Tree::of(&self.topology, true)).unwrap());
        if let Ok(processes) = self.machine.processes(&self.topology) {
            assert_is_text(&serde_json::to_string(&processes.users).unwrap());
        }
    }

    fn exports_stay_text(&self) {
        assert_is_text(&export::dot(&self.topology));
        assert_is_text(&export::prometheus(&self.topology, None));
        assert_is_text(&export::labels(&self.topology));
        assert_is_text(
            &export::slurm(&self.topology, SlurmCores::Socket)
                .map(|gres| gres.text)
                .unwrap_or_default(),
        );
    }

    fn vendor_layouts_stay_text(&self) {
        let (topology, view) = (&self.topology, &self.view());
        let sections = [rocm_smi::Section::Topo, rocm_smi::Section::Bandwidth];
        let layouts = [
            rocm_smi::Cards::of(topology)
                .map(|cards| cards.text(&sections) + &cards.json(&sections)),
            nvidia_smi::list(topology, view),
            nvidia_smi::topo(topology, view, false),
            nvidia_smi::topo(topology, view, true),
            nvidia_smi::nvlink_status(topology, view),
        ];
        for layout in layouts.iter().flatten() {
            // nvidia-smi underlines its header.
            assert_is_text(&layout.replace("\u{1b}[4m", "").replace("\u{1b}[0m", ""));
        }
    }

    fn prediction_names_known_devices(&self) {
        let labels: Vec<_> = self.topology.devices().map(|device| device.label()).collect();
        for pair in nccl::predict(&self.topology, &self.view(), &Health::default()).pairs {
            assert!(labels.contains(&pair.from));
            assert!(pair.p2p.is_none() || pair.gdr.is_none());
        }
    }

    fn more_code_never_hurts(&self, other: Pick) {
        let Ok(targets) = target::targets(&self.topology, &self.view()) else { return };
        let other =
            other.word(&["sm_70", "compute_60", "sm_90a", "gfx90a", "gfx942", "gfx9-generic"]);
        let judge = |list: &str| targets.judge(&list.parse().unwrap());
        if judge(other).runs == Some(true) {
            assert_eq!(judge(&format!("{other},sm_80,gfx1030")).runs, Some(true));
        }
    }
}

fn assert_is_text(text: &str) {
    assert!(!text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')), "{text:?}");
}

fn no_observed_value_differs(before: &Topology, after: &Topology) {
    for old in before.gpus() {
        let Some(new) =
            after.gpus().find(|new| old.address().is_some() && new.address() == old.address())
        else {
            continue;
        };
        let is_observed = |gpu: Gpu<'_>, field| gpu.basis(field) == Ok(Basis::Observed);
        let fields = [
            (Field::NumaNode, old.numa_node() == new.numa_node()),
            (Field::Arch, old.arch() == new.arch()),
            (Field::Uuid, old.uuid() == new.uuid()),
            (Field::Memory, old.memory() == new.memory()),
            (Field::Model, old.model() == new.model()),
        ];
        for (field, is_same) in fields {
            assert!(is_same || !is_observed(old, field) || !is_observed(new, field), "{field:?}");
        }
    }
}
