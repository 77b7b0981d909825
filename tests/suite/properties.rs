//! Seeded properties over generated machines.

use std::collections::{BTreeMap, BTreeSet};

use gputopo::View;
use gputopo::pci::PciClass;
use gputopo::plan::{Options, plan};
use gputopo::testing::{Fabric, Model, Placed, Server};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::common::tree::Entry;
use crate::common::{Tree, invariants};

fn for_all<S: Strategy>(values: S, property: impl Fn(S::Value)) {
    let config = ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let test = |value| {
        property(value);
        Ok(())
    };
    TestRunner::new(config).run(&values, test).unwrap();
}

#[derive(Debug, Clone, Copy)]
struct Shape {
    sockets: usize,
    cores: usize,
    switches: usize,
    leaves: usize,
    gpus: usize,
    nics: usize,
    model: Model,
}

impl Shape {
    fn server(self) -> Server {
        Server::new(self.model)
            .sockets(self.sockets)
            .cores_per_socket(self.cores)
            .switches_per_socket(self.switches)
            .leaves_per_switch(self.leaves)
            .gpus_per_switch(self.gpus)
            .nics_per_switch(self.nics)
            .functions_per_cpu(2)
            .fabric(Fabric::None)
            .reverse_driver_order(true)
    }
}

fn shapes() -> impl Strategy<Value = Shape> {
    let model = prop::sample::select(&[Model::V100Pcie, Model::Mi210][..]);
    let counts = (1..3usize, 1..9usize, 1..3usize, 0..3usize, 1..3usize, 0..3usize, model);
    counts.prop_map(|(sockets, cores, switches, leaves, gpus, nics, model)| Shape {
        sockets,
        cores,
        switches,
        leaves,
        gpus,
        nics,
        model,
    })
}

fn class_by_construction(a: &Placed, b: &Placed) -> PciClass {
    let rules = [
        (a.numa_node != b.numa_node, PciClass::Sys),
        (a.root_port != b.root_port, PciClass::Node),
        (a.switch != b.switch, PciClass::Pxb),
        (a.address != b.address, PciClass::Pix),
    ];
    rules.into_iter().find(|(applies, _)| *applies).map_or(PciClass::Same, |(_, class)| class)
}

#[test]
fn classes_follow_from_where_devices_were_put() {
    for_all(shapes(), |shape| {
        let server = shape.server();
        let placed = [server.gpus().unwrap(), server.nics().unwrap()].concat();
        let topology = server.machine().unwrap().topology().unwrap();
        assert_eq!((topology.devices().count(), topology.warnings()), (placed.len(), &[][..]));
        for (a, b) in placed.iter().flat_map(|a| placed.iter().map(move |b| (a, b))) {
            let [from, to] =
                [a, b].map(|device| topology.find(&device.address.to_string()).unwrap());
            assert_eq!(topology.route(from, to).pci(), Some(class_by_construction(a, b)));
        }
    });
}

#[test]
fn plans_are_disjoint_even_and_select_their_own_gpus() {
    for_all(shapes(), |shape| {
        let topology = shape.server().machine().unwrap().topology().unwrap();
        let whole = plan(&topology, &View::default(), &Options::default()).unwrap();
        let sets = whole.ranks.iter().map(|rank| rank.cpus.as_ref().unwrap());
        let cpus: Vec<_> = sets.flat_map(|set| set.iter()).collect();
        let disjoint = cpus.iter().collect::<BTreeSet<_>>().len() == cpus.len();
        let enough = shape.cores >= whole.ranks.len() / shape.sockets;
        assert_eq!((disjoint, whole.warnings.is_empty()), (enough, enough));

        let mut loads = BTreeMap::<_, usize>::new();
        for nic in whole.ranks.iter().flat_map(|rank| &rank.nics) {
            *loads.entry(&nic.label).or_default() += 1;
        }
        assert_eq!(loads.len(), topology.nics().count());
        assert!(loads.values().all(|load| *load <= shape.gpus.div_ceil(shape.nics)));

        for rank in &whole.ranks {
            let set = |view: View, (name, value)| view.with_variable(name, value);
            let view = rank.env().unwrap().fold(View::default(), set);
            let own = plan(&topology, &view, &Options::default()).unwrap().ranks;
            assert_eq!(own.iter().map(|rank| rank.address).collect::<Vec<_>>(), [rank.address]);
        }
    });
}

#[test]
fn an_arbitrary_server_is_judged_by_its_faults() {
    for_all(any::<[u8; 24]>(), |bytes| {
        let server: Server =
            gputopo::testing::arbitrary::Unstructured::new(&bytes).arbitrary().unwrap();
        invariants::of_server(&server);
        invariants::of_server(&server.repaired());
    });
}

#[test]
fn damage_breaks_no_invariant() {
    let machines = ["mi210", "v100"].map(Tree::testdata);
    let changes = prop::collection::vec((any::<Index>(), any::<Index>(), 0..4), 1..40);
    for_all((any::<Index>(), changes), |(machine, changes)| {
        let mut tree = machine.get(&machines).clone();
        let entries: Vec<_> = tree.0.clone().into_iter().collect();
        for (victim, other, change) in changes {
            let (path, (other_path, other)) = (victim.get(&entries).0.clone(), other.get(&entries));
            match change {
                0 => tree.0.remove(&path),
                1 => tree.0.insert(path, Entry::File(Vec::new())),
                2 => tree.0.insert(path, Entry::Link(format!("/{other_path}"))),
                _ => tree.0.insert(path, other.clone()),
            };
        }
        // Forty changes leave most of the GPUs' files, so the machine must still load.
        let machine = tree.machine().unwrap();
        invariants::of_machine(&machine);
        invariants::of_capture(&machine);
    });
}
