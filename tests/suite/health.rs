//! What `Health` gives an embedder, and which topologies it fits.

use gputopo::{Health, Topology, View, check, nccl};

use crate::common::Tree;
use crate::common::tree::config_space;

fn read(tree: &Tree) -> (Topology, Health) {
    let machine = tree.machine().unwrap();
    let topology = machine.topology().unwrap();
    let health = machine.health(&topology).unwrap();
    (topology, health)
}

#[test]
fn counters_and_acs_bits_are_given_by_gpu_function_and_port() {
    let mut tree = Tree::testdata("mi250");
    tree.set_pci("18:00.0", "ras/umc_err_count=ue: 3\nce: 9; aer_dev_fatal=TOTAL_ERR_FATAL 2");
    tree.set_pci("19:00.0", "infiniband/mlx5_0/ports/1/counters/link_downed=4");
    tree.set_config("12:02.0", config_space(0x1d));
    let (topology, health) = read(&tree);

    let gpu = topology.find("18:00.0").unwrap().as_gpu().unwrap();
    let condition = health.gpu(gpu).unwrap();
    assert_eq!((condition.uncorrectable_errors(), condition.remapped_rows()), (Some(3), None));
    assert_eq!(health.function(gpu.function().unwrap()).unwrap().fatal_errors(), Some(2));

    let bridge = health.function(topology.find("12:02.0").unwrap().as_function().unwrap()).unwrap();
    let acs = bridge.acs().unwrap();
    assert!(acs.source_validation && acs.request_redirect && acs.upstream_forwarding);
    assert!(!acs.translation_blocking && !acs.direct_translated);
    assert_eq!(bridge.redirects_peer_traffic(), Some(true));

    let nic = topology.nics().next().unwrap();
    let port = health.port(nic, &nic.ports().unwrap()[0]).unwrap();
    assert_eq!((port.link_downs(), port.symbol_errors()), (Some(4), None));
}

#[test]
fn it_fits_another_reading_of_its_machine_and_no_other() {
    let mut tree = Tree::testdata("v100");
    let (_, health) = read(tree.set("proc/sys/kernel/hostname", "node1"));
    let again = tree.topology();
    assert!(health.is_of(&again));
    assert!(Health::default().is_of(&again));
    assert!(!health.is_of(&tree.set("proc/sys/kernel/hostname", "node2").topology()));

    let mut tree = Tree::testdata("mi210");
    let (_, health) = read(&tree);
    assert!(!health.is_of(&Tree::testdata("mi250").topology()));
    assert!(!health.is_of(&tree.set_pci("03:00.0", "device=0x740c").topology()));
}

#[test]
fn nothing_takes_it_beside_another_topology() {
    let (topology, _) = read(&Tree::testdata("mi250"));
    let (_, foreign) = read(&Tree::testdata("v100"));
    let (gpu, nic) = (topology.gpus().next().unwrap(), topology.nics().next().unwrap());
    let options = check::Options::default;
    let uses: [&dyn Fn(); 7] = [
        &|| _ = check::check(&topology, &foreign, &options()),
        &|| _ = nccl::predict(&topology, &View::default(), &foreign),
        &|| _ = options().baseline(&topology, &foreign),
        &|| _ = topology.route(gpu, nic).redirecting_ports(&foreign),
        &|| _ = foreign.gpu(gpu),
        &|| _ = foreign.function(gpu.function().unwrap()),
        &|| _ = foreign.port(nic, &nic.ports().unwrap()[0]),
    ];
    for misuse in uses {
        let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(misuse)).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"the health belongs to another topology"));
    }
    assert!(options().since(&topology, foreign.clone(), &topology).is_err());
}

#[test]
#[should_panic(expected = "the port belongs to another NIC")]
fn a_nic_has_no_counters_for_anothers_port() {
    let (topology, health) = read(&Tree::testdata("v100"));
    let other = Tree::testdata("mi250").topology();
    health.port(topology.nics().next().unwrap(), &other.nics().next().unwrap().ports().unwrap()[0]);
}
