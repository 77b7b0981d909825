//! A route's bandwidth, and routes that end at a NUMA node.

use gputopo::cpu::NumaId;
use gputopo::testing::{Fabric, Fault, Model, Server};
use serde_json::json;

use crate::common::{Tree, V100_SAVED};

#[test]
fn an_idle_link_lowers_the_present_bandwidth_and_not_the_best() {
    let mut tree = Tree::testdata("v100");
    tree.set_pci("18:00.0", "current_link_speed=2.5 GT/s PCIe");
    let path = tree.json("path GPU0 mlx5_0");
    assert_eq!(path["pci_bandwidth"], json!({"now_mb_s": 4000, "best_mb_s": 15_753}));
    assert!(tree.run("path GPU0 mlx5_0").ok().contains("4000 MB/s now, 15753 MB/s at best"));
}

#[test]
fn the_bandwidth_between_gpus_is_unknown_until_their_fabric_is() {
    let machine = Tree::testdata("v100").machine().unwrap();
    let best = |machine: &gputopo::Machine| {
        let topology = machine.topology().unwrap();
        let route = topology.route(topology.find("GPU0").unwrap(), topology.find("GPU1").unwrap());
        route.bandwidth().best.map(|rate| rate.get())
    };
    assert_eq!(best(&machine), None);
    // Two links of 25.781 GB/s.
    assert_eq!(best(&machine.import_file(V100_SAVED).unwrap()), Some(51_562));
}

#[test]
fn a_numa_node_can_be_either_end() {
    let tree = Tree::testdata("v100");
    let (near, far) = (tree.json("path GPU0 numa0"), tree.json("path NODE1 GPU0"));
    assert_eq!(
        json!([near["to"]["label"], near["pci"], far["pci"]]),
        json!(["NUMA0", "PHB", "SYS"])
    );
    assert_eq!(near["pci_bandwidth"]["best_mb_s"], 15_753);
    assert_eq!(near["hops"][0]["device"], "0000:18:00.0");
    assert_eq!(far["hops"].as_array().unwrap().last(), Some(&near["hops"][0]));
    assert_eq!(tree.json("path numa0 numa1")["hops"], json!([]));
    tree.run("path GPU0 numa7").refused("no NUMA node 7");

    let topology = tree.topology();
    let nowhere = topology.route(topology.find("GPU0").unwrap(), NumaId::new(7));
    assert_eq!((nowhere.pci(), nowhere.hops(), nowhere.bandwidth().best), (None, None, None));
}

#[test]
fn a_route_to_a_lost_gpu_has_no_present_bandwidth() {
    let server = Server::new(Model::Mi300x).fabric(Fabric::Xgmi);
    let tree = Tree::made_up(&server.fault(Fault::LostGpu { gpu: 0 }));
    for ends in ["GPU0 GPU1", "GPU1 GPU0", "GPU0 numa0"] {
        let path = tree.json(&format!("path {ends}"));
        let present = [&path["pci_bandwidth"]["now_mb_s"], &path["fabric_bandwidth"]["now_mb_s"]];
        assert_eq!(json!([present, path["narrowest"]]), json!([[null, null], null]), "{ends}");
        assert!(path["notes"].to_string().contains("GPU0 is lost"), "{ends}");
    }
    assert_eq!(tree.topology().gpus().next().unwrap().slot_link(), None);
    let sound = tree.json("path GPU1 GPU2");
    assert!(
        sound["pci_bandwidth"]["now_mb_s"].is_u64()
            && sound["fabric_bandwidth"]["now_mb_s"].is_u64()
    );
}
