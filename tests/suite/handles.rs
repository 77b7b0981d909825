//! A device belongs to one topology, and no function answers for another's in its place.

use gputopo::{Gpu, Machine, RuntimeOrder, Topology, View};

use crate::common::Tree;

/// Two readings that are equal, and so the easiest to mistake for each other.
fn two_readings() -> [Topology; 2] {
    [(); 2].map(|()| Tree::testdata("v100").topology())
}

fn first_gpu(topology: &Topology) -> Gpu<'_> {
    topology.gpus().next().unwrap()
}

#[test]
#[should_panic(expected = "belongs to another topology")]
fn a_route_does_not_start_in_another_topology() {
    let [ours, theirs] = two_readings();
    ours.route(first_gpu(&theirs), first_gpu(&ours));
}

#[test]
#[should_panic(expected = "belongs to another topology")]
fn a_route_does_not_end_in_another_topology() {
    let [ours, theirs] = two_readings();
    ours.route(first_gpu(&ours), theirs.nics().next().unwrap());
}

#[test]
#[should_panic(expected = "belongs to another topology")]
fn a_runtime_order_has_no_index_for_another_topologys_gpu() {
    let [ours, theirs] = two_readings();
    RuntimeOrder::of(&ours, &View::default()).indices(first_gpu(&theirs));
}

#[test]
fn a_clone_shares_its_handles_and_another_reading_does_not() {
    let [ours, theirs] = two_readings();
    let clone = ours.clone();
    let route = ours.route(first_gpu(&ours), first_gpu(&clone));
    assert_eq!(route.pci(), Some(gputopo::pci::PciClass::Same));
    let gpus: std::collections::HashSet<_> = [&ours, &clone, &theirs].map(first_gpu).into();
    assert_eq!(gpus.len(), 2);
}

#[test]
fn a_machine_and_its_handles_cross_threads() {
    let machine = Machine::open("testdata/v100.tree").unwrap();
    let topology = std::thread::spawn(move || machine.topology()).join().unwrap().unwrap();
    let route = topology.route(topology.gpus().next().unwrap(), topology.nics().next().unwrap());
    assert_eq!(
        std::thread::scope(|scope| scope.spawn(|| route.pci()).join().unwrap()),
        route.pci()
    );
}
