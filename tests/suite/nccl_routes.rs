//! The routes and NICs that NCCL and RCCL take, under their default settings.

use gputopo::testing::{Fabric, Model, Server};
use serde_json::json;

use crate::common::{Tree, each, run};

#[test]
fn nccl_reaches_a_far_nic_through_its_gpu() {
    let nccl = run("nccl --json --from testdata/listings/nccl.xml").json();
    assert_eq!(each(&nccl["pairs"], "/pci"), json!(["SYS", "PIX", "SYS"]));
    assert_eq!(each(&nccl["pairs"], "/final"), json!(["NVL", "PIX", "PXN"]));
    assert_eq!(each(&nccl["pairs"], "/gdr"), json!([null, true, true]));
}

#[test]
fn what_the_files_cannot_show_stays_unknown() {
    let mut tree = Tree::testdata("v100");
    let pair = |tree: &Tree| tree.json("nccl")["pairs"][2].clone();
    assert_eq!(
        [&pair(&tree)["pci"], &pair(&tree)["final"], &pair(&tree)["p2p"]],
        [&json!("SYS"), &json!(null), &json!(null)]
    );
    assert_eq!(pair(tree.set_variable("NCCL_P2P_DISABLE", "1"))["p2p"], false);
}

#[test]
fn nccl_is_warned_off_a_nic_of_another_link_layer() {
    let mut tree = Tree::testdata("v100");
    for (number, layer) in ["InfiniBand", "InfiniBand", "Ethernet"].into_iter().enumerate() {
        let dir = tree.add_pci(
            &format!("pci0000:f{number}/0000:f{number}:00.0"),
            "15b3:101b",
            "020700",
            i32::from(number == 2),
        );
        tree.add_rdma(&dir, &format!("mlx5_{number}"))
            .set(format!("{dir}/infiniband/mlx5_{number}/ports/1/link_layer"), layer);
    }
    assert!(tree.run("nccl").err.contains("set NCCL_IB_HCA==mlx5_0:1,mlx5_1:1"));
    assert!(
        !tree
            .set_variable("NCCL_IB_HCA", "=mlx5_0:1,mlx5_1:1")
            .run("nccl")
            .err
            .contains("NCCL_IB_HCA")
    );
}

#[test]
fn rccl_takes_an_unnumbered_node_for_node_0_and_nccl_does_not() {
    let type_of_pair = |model| {
        let server =
            Server::new(model).switches_per_socket(1).nics_per_switch(0).fabric(Fabric::None);
        let mut tree = Tree::made_up(&server);
        tree.set_pci(server.gpus().unwrap()[1].address, "numa_node=-1");
        tree.json("path GPU0 GPU1")["nccl"].take()
    };
    assert_eq!([Model::Mi210, Model::V100Pcie].map(type_of_pair), ["PHB", "SYS"]);
}

#[test]
fn rccl_pairs_mi300s_and_nics_under_hyper_v_by_their_addresses() {
    let type_to_nic = |nic_bus: &str| {
        let mut tree = Tree::default();
        tree.set("proc/sys/kernel/arch", "x86_64");
        for domain in 1..=8 {
            let gpu = tree.add_pci(
                &format!("pci{domain:04x}:00/{domain:04x}:00:00.0"),
                "1002:74b5",
                "120000",
                0,
            );
            let properties = format!(
                "simd_count 1216, gfx_target_version 90402, domain {domain}, location_id 0"
            );
            tree.bind(&gpu, "amdgpu").add_kfd_node(domain, &properties);
            let bus = format!("{domain:04x}:{nic_bus}");
            tree.add_nic(
                &format!("pci{bus}/{bus}:00.0"),
                0,
                &format!("mlx5_{domain}"),
                "link_layer=InfiniBand",
            );
        }
        tree.json("path GPU0 mlx5_1")["nccl_route"]["final"].take()
    };
    assert_eq!(["01", "02"].map(type_to_nic), ["PXB", "PHB"]);
}
