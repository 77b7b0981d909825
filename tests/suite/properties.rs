//! Seeded properties over generated machines.

use std::collections::{BTreeMap, BTreeSet};

use gputopo::{PciClass, View, plan};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::common::generate::Spec;
use crate::common::tree::Entry;
use crate::common::{Tree, invariants};

fn specs() -> impl Strategy<Value = Spec> {
    (1..3u32, 1..9u32, 1..3u32, 0..3u32, 1..3u32, 0..3u32, any::<bool>()).prop_map(
        |(sockets, cores, host_bridges, leaves, gpus, nics, amd)| Spec {
            sockets,
            cores,
            host_bridges,
            leaves,
            gpus,
            nics,
            internals: 2,
            amd,
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn classes_follow_from_where_devices_were_put(spec in specs()) {
        let (tree, placed) = spec.build();
        let topology = tree.topology();
        prop_assert_eq!((topology.devices().count(), topology.warnings()), (placed.len(), &[][..]));
        for (a, b) in placed.iter().flat_map(|a| placed.iter().map(move |b| (a, b))) {
            let expected = [(a.socket != b.socket, PciClass::Sys), (a.host_bridge != b.host_bridge, PciClass::Node), (a.leaf != b.leaf, PciClass::Pxb), (a.address != b.address, PciClass::Pix), (true, PciClass::Same)];
            let route = topology.route(topology.find(&a.address).unwrap(), topology.find(&b.address).unwrap());
            prop_assert_eq!(route.pci(), expected.iter().find(|rule| rule.0).map(|rule| rule.1));
        }
    }

    #[test]
    fn plans_are_disjoint_even_and_select_their_own_gpus(spec in specs()) {
        let topology = spec.build().0.topology();
        let whole = plan::plan(&topology, &View::default(), &plan::Options::default()).unwrap();
        let cpus: Vec<_> = whole.ranks.iter().flat_map(|rank| rank.cpus.as_ref().unwrap().iter()).collect();
        let enough = spec.cores as usize >= whole.ranks.len() / spec.sockets as usize;
        prop_assert_eq!((cpus.iter().collect::<BTreeSet<_>>().len() == cpus.len(), whole.warnings.is_empty()), (enough, enough));

        let mut loads = BTreeMap::<_, u32>::new();
        whole.ranks.iter().flat_map(|rank| &rank.nics).for_each(|nic| *loads.entry(nic).or_default() += 1);
        prop_assert_eq!(loads.len(), topology.nics().count());
        prop_assert!(loads.values().all(|load| *load <= spec.gpus.div_ceil(spec.nics)));

        for rank in &whole.ranks {
            let view = rank.env().unwrap().fold(View::default(), |view, (name, value)| view.with_variable(name, value));
            let own = plan::plan(&topology, &view, &plan::Options::default()).unwrap();
            prop_assert_eq!(own.ranks.iter().map(|rank| rank.address).collect::<Vec<_>>(), [rank.address]);
        }
    }

    #[test]
    fn damage_breaks_no_invariant(name in prop::sample::select(&["mi210", "v100"][..]), changes in prop::collection::vec((any::<Index>(), any::<Index>(), 0..4), 1..40)) {
        let mut tree = Tree::testdata(name);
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
        if let Ok(machine) = tree.machine() {
            invariants::of_machine(&machine);
            invariants::of_capture(&machine);
        }
    }
}
