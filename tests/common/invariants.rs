//! What holds of every machine, however damaged. The property tests and the fuzzers share it.

use gputopo::export::{self, SlurmCores};
use gputopo::pci::PciClass;
use gputopo::testing::Server;
use gputopo::{
    CaptureOptions, Detail, ErrorKind, Machine, Topology, View, check, compare, plan, target,
};

/// Pairs are checked among this many devices, to keep a run short.
const DEVICES: usize = 24;

/// For input that may rightly be refused. Returns whether it loaded, and so was checked.
pub fn of_damaged_machine(machine: &Machine) -> bool {
    match machine.topology() {
        Ok(_) => of_machine(machine),
        Err(error) if !machine.hosts().is_empty() => {
            assert_eq!(error.kind(), ErrorKind::NoMachine, "{error}");
            return false;
        }
        Err(error) => {
            let stated = [ErrorKind::Incomplete, ErrorKind::Mismatch, ErrorKind::Limit];
            assert!(stated.contains(&error.kind()), "{error}");
            return false;
        }
    }
    true
}

pub fn of_machine(machine: &Machine) {
    let topology = machine.topology().unwrap();
    let view = machine.view().unwrap();
    of_topology(&topology, &view);

    let checked = |topology: &Topology| {
        let health = machine.health(topology).unwrap();
        check::check(topology, &health, &check::Options::default())
    };
    let report = checked(&topology);
    assert!(
        report.passed.iter().all(|id| report.not_checked.iter().all(|skipped| skipped.id != *id))
    );
    assert_eq!(machine.telemetry(&topology).unwrap().gpus.len(), topology.gpus().count());

    let least = machine.topology_with(Detail::Distances).unwrap();
    assert_eq!(classes(&least), classes(&topology), "less detail must not change a distance");
    let less = &machine.topology_with(Detail::Links).unwrap();
    assert_eq!(checked(less), report);
    assert_eq!(compare::diff(less, &topology), []);
    assert_eq!(export::dot(less), export::dot(&topology));
    let health = machine.health(&topology).unwrap();
    assert_eq!(
        gputopo::nccl::predict(less, &view, &machine.isolation(less).unwrap()),
        gputopo::nccl::predict(&topology, &view, &health)
    );
    let planned = |topology| gputopo::plan::plan(topology, &view, &Default::default()).ok();
    let with_cores = machine.topology_with(Detail::Ranks).unwrap();
    assert_eq!(planned(&with_cores), planned(&topology));
    // One metric counts the warnings, and reading more can meet more.
    if less.warnings().len() == topology.warnings().len() {
        assert_eq!(export::prometheus(less, None), export::prometheus(&topology, None));
    }
}

/// A sound server passes, a faulty one fails, and a lone fault is found by its own check.
pub fn of_server(server: &Server) {
    let machine = server.machine().unwrap();
    let topology = machine.topology().unwrap_or_else(|error| panic!("{error}: {server:?}"));
    let report =
        check::check(&topology, &machine.health(&topology).unwrap(), &server.expectations());
    let findings = &report.findings;
    if server.faults().is_empty() {
        assert_eq!(topology.warnings(), [], "{server:?}");
        assert_eq!(
            (report.outcome, &findings[..]),
            (check::Outcome::Healthy, &[][..]),
            "{server:?}"
        );
        return;
    }
    assert_eq!(report.outcome, check::Outcome::Faulty, "{server:?} {findings:?}");
    if let [fault] = server.faults() {
        let mut faults = findings.iter().filter(|it| it.severity != check::Severity::Info);
        assert!(faults.any(|it| fault.found_by().contains(&it.id)), "{server:?} {findings:?}");
    }
}

/// A capture gives the answer that its source gives.
pub fn of_capture(machine: &Machine) {
    let mut archive = Vec::new();
    machine.capture(&mut archive, CaptureOptions::default()).unwrap();
    let captured = Machine::from_reader(&archive[..]).unwrap();
    assert_same(&captured.topology().unwrap(), &machine.topology().unwrap());
}

/// Shows where two differ, not all that they hold.
#[track_caller]
fn assert_same(a: &Topology, b: &Topology) {
    if a != b {
        let [a, b] = [a, b].map(|topology| format!("{topology:?}"));
        let from = a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count().saturating_sub(200);
        let [a, b] = [a, b].map(|text| text.chars().skip(from).take(500).collect::<String>());
        panic!("{a}\ndiffers from\n{b}");
    }
}

fn classes(topology: &Topology) -> Vec<Vec<Option<PciClass>>> {
    let devices = topology.devices().take(DEVICES);
    devices.clone().map(|a| devices.clone().map(|b| topology.route(a, b).pci()).collect()).collect()
}

pub fn of_topology(topology: &Topology, view: &View) {
    let json = serde_json::to_string(topology).unwrap();
    assert_same(&serde_json::from_str(&json).unwrap(), topology);
    assert!(topology.gpus().filter_map(|gpu| gpu.address()).is_sorted_by(|a, b| a < b));
    assert_eq!(compare::diff(topology, topology), []);

    let devices: Vec<_> = topology.devices().take(DEVICES).collect();
    for (a, b) in devices.iter().flat_map(|a| devices.iter().map(move |b| (*a, *b))) {
        let (there, back) = (topology.route(a, b), topology.route(b, a));
        assert_eq!(there.pci(), back.pci(), "{a:?} {b:?}");
        assert_eq!(there.hops().map(|hops| hops.len()), back.hops().map(|hops| hops.len()));
        assert!(there.narrowest().is_none_or(|hop| there.hops().unwrap().contains(&hop)));
        assert!(a != b || there.pci() == Some(PciClass::Same) && there.nccl_2_4() == there.pci());
    }

    if let Ok(plan) = plan::plan(topology, view, &plan::Options::default()) {
        let allowed = |cpus: &gputopo::CpuSet| {
            view.cpus().is_none_or(|allowed| cpus.intersection(allowed) == *cpus)
        };
        assert!(
            plan.ranks
                .iter()
                .filter_map(|rank| rank.cpus.as_ref())
                .all(|cpus| !cpus.is_empty() && allowed(cpus))
        );
        if (2..=DEVICES).contains(&plan.ranks.len()) {
            assert_eq!(
                plan::plan(topology, view, &plan::Options::default().gpus(2)).unwrap().ranks.len(),
                2
            );
        }
    }
    for gpu in target::targets(topology, view).iter().flat_map(|targets| &targets.gpus) {
        assert!(gpu.target_id.contains(&gpu.arch.to_string()));
    }

    let warnings = topology.warnings().iter().map(ToString::to_string);
    let exports = [
        export::dot(topology),
        export::prometheus(topology, None),
        export::slurm(topology, SlurmCores::Socket).map(|gres| gres.text).unwrap_or_default(),
        export::labels(topology),
    ];
    for text in warnings.chain(exports).chain(devices.iter().map(|device| device.label())) {
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
    }
}
