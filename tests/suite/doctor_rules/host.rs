use gputopo::testing::Fabric;

use super::*;
use crate::common::tree::config_space;

const FREE_GID: &str = "0000:0000:0000:0000:0000:0000:0000:0000\n";

#[test]
fn the_iommu_and_acs_count_only_on_the_jobs_own_routes() {
    let plain = sound(&pairs(Model::L40s));
    let topology = plain.topology();
    let first = topology.gpus().next().unwrap().function().unwrap();

    let mut translated = plain.clone();
    translated
        .set("sys/kernel/iommu_groups/99/type", "DMA-FQ\n")
        .link(format!("{}/iommu_group", plain.pci(first.address())), "sys/kernel/iommu_groups/99");
    let mut redirected = plain.clone();
    let port = first.bridges().last().unwrap().to_string();
    redirected.set_config(&port, config_space(0x1d));

    let flags = "--ignore p2p-iommu --ignore acs-redirect";
    for (tree, cause) in [(translated, "iommu=pt"), (redirected, &*port)] {
        assert_fault(&tree, flags, "p2p-route", &[cause, "=> export NCCL_P2P_LEVEL=NVL"]);
        assert!(tree.run("nccl").err.contains("P2P over PCIe can"));
        // Neither remedy is then taken for a variable that wastes a link.
        for variable in ["NCCL_P2P_LEVEL=NVL", "NCCL_P2P_DISABLE=1", "CUDA_VISIBLE_DEVICES=2,3"] {
            let run = with(&tree, variable).run(&format!("doctor {flags}"));
            assert_eq!(run.code, 0, "{run:?}");
        }
    }

    let mut without_root = plain.clone();
    without_root.set_config(&port, &config_space(0)[..64]);
    assert_not_checked(&without_root, "", "p2p-route");
}

#[test]
fn a_small_bar_matters_only_without_xgmi() {
    let shrunk = |fabric| {
        let mut tree = sound(&pairs(Model::Mi210).fabric(fabric));
        let gpu = tree.topology().gpus().next().unwrap().address().unwrap();
        tree.set_pci(gpu, "mem_info_vis_vram_total=268435456");
        tree
    };
    assert_passes(&sound(&pairs(Model::Mi210).fabric(Fabric::None)), "", "small-bar");
    assert_fault(&shrunk(Fabric::None), "", "small-bar", &["GPU0 shows only 256 MiB", "Above 4G"]);
    assert_eq!(shrunk(Fabric::Xgmi).run("doctor").code, 0);
    assert_fault(&shrunk(Fabric::Xgmi), "--nodes 2", "small-bar", &["NIC"]);
}

#[test]
fn numa_balancing_is_a_fault_only_where_the_maker_says_so() {
    let in_mode = |server: Server, mode: &str| {
        let mut tree = sound(&server);
        tree.set("proc/sys/kernel/numa_balancing", mode);
        tree
    };
    let parts = ["=> sudo sysctl kernel.numa_balancing=0"];
    assert_fault(&in_mode(pairs(Model::Mi210), "1\n"), "", "numa-balancing", &parts);
    for mode in ["0\n", "2\n"] {
        assert_passes(&in_mode(pairs(Model::Mi210), mode), "", "numa-balancing");
    }
    assert_not_checked(&sound(&pairs(Model::Mi210)), "", "numa-balancing");
    for server in [pairs(Model::Mi210).sockets(1), pairs(Model::L40s)] {
        assert!(!in_mode(server, "1\n").run("doctor").ok().contains("numa"));
    }
}

fn free_gids(tree: &mut Tree, nic: usize, indices: std::ops::Range<usize>) {
    for index in indices {
        tree.set(path(tree, &format!("mlx5_{nic}/ports/1/gids/{index}")), FREE_GID);
    }
}

#[test]
fn each_roce_port_of_the_job_needs_a_routable_gid() {
    let mut tree = roce();
    assert_passes(&tree, "--nodes 2", "roce-gid");
    free_gids(&mut tree, 1, 2..4);
    assert_eq!(tree.run("doctor").code, 0);
    assert_fault(&tree, "--nodes 2", "roce-gid", &["on mlx5_1:1", "NCCL_IB_HCA='=mlx5_0:1'"]);
    assert_passes(&with(&tree, "NCCL_IB_HCA==mlx5_0:1"), "--nodes 2", "roce-gid");

    free_gids(&mut tree, 0, 2..4);
    assert_fault(&tree, "--nodes 2", "roce-gid", &["ip address add ADDRESS/PREFIX dev eth0"]);
    free_gids(&mut tree, 0, 0..2);
    free_gids(&mut tree, 1, 0..2);
    assert_fault(
        tree.set(".dockerenv", ""),
        "--nodes 2",
        "roce-gid",
        &["docker run --network host"],
    );
}

#[test]
fn roce_ports_must_agree_on_the_mtu_of_roce_itself() {
    let mut tree = roce();
    let file = path(&tree, "net/eth1/mtu");
    tree.set(&file, "1500\n");
    assert_eq!(tree.run("doctor").code, 0);
    assert_fault(&tree, "--nodes 2", "roce-mtu", &["1024 bytes on mlx5_1:1", "dev eth1 mtu 4200"]);
    assert_passes(tree.set(&file, "4200\n"), "--nodes 2", "roce-mtu");
}
