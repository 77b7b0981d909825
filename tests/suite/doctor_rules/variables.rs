use gputopo::testing::Fabric;

use super::*;
use crate::common::severities;

#[test]
fn a_variable_is_a_fault_only_where_it_costs_a_link() {
    let nvlink = sound(&Server::new(Model::H100).cores_per_socket(2));
    let (xgmi, pcie) = (sound(&pairs(Model::Mi210)), sound(&pairs(Model::L40s)));
    let unseen_nvlink = sound(&pairs(Model::V100).fabric(Fabric::None));
    for (tree, variable, flags, effect) in [
        (&nvlink, "NCCL_P2P_DISABLE=1", "", "NVLink"),
        (&nvlink, "NCCL_P2P_LEVEL=LOC", "", "NVLink"),
        (&unseen_nvlink, "NCCL_P2P_DISABLE=1", "", "NVLink"),
        (&xgmi, "NCCL_P2P_DISABLE=1", "", "xGMI"),
        (&pcie, "NCCL_P2P_LEVEL=NVL", "", "P2P over PCIe"),
        (&pcie, "NCCL_SHM_DISABLE=1", "", "over the network"),
        (&pcie, "NCCL_IB_DISABLE=1", "--nodes 2", "sockets"),
        (&pcie, "NCCL_NET=Socket", "--nodes 2", "sockets"),
        (&pcie, "NCCL_NET_GDR_LEVEL=0", "--nodes 2", "GPUDirect RDMA"),
    ] {
        let cause = format!("{variable}, set in the environment,");
        let unset = format!("=> unset {}", variable.split('=').next().unwrap());
        assert_fault(&with(tree, variable), flags, "link-disabled", &[&cause, effect, &unset]);
    }
    for harmless in
        ["NCCL_P2P_LEVEL=NVL", "NCCL_P2P_DISABLE=0", "NCCL_SHM_DISABLE=1", "NCCL_NET=IB"]
    {
        assert_passes(&with(&nvlink, harmless), "--nodes 2", "link-disabled");
    }
    let one_node = with(&nvlink, "NCCL_IB_DISABLE=1").json("doctor");
    assert_eq!(severities(&one_node, "link-disabled"), json!(["info"]));

    let mut barred = with(&pcie, "NCCL_NET=IB");
    barred.remove("dev/infiniband").set("dev/infiniband/uverbs9", "");
    assert_fault(&barred, "", "link-disabled", &["error", "allows only RDMA"]);

    let laptop = Server::new(Model::L40s).sockets(1).switches_per_socket(1).nics_per_switch(0);
    let laptop = with(&sound(&laptop), "NCCL_P2P_DISABLE=1 NCCL_IB_DISABLE=1 NCCL_IB_HCA=mlx5");
    assert_eq!(laptop.json("doctor")["findings"], json!([]));
}

#[test]
fn the_file_that_sets_a_variable_is_named() {
    let mut tree = sound(&pairs(Model::L40s));
    tree.set("etc/nccl.conf", "NCCL_P2P_DISABLE=1\n");
    let parts = ["set in /etc/nccl.conf,", "=> export NCCL_P2P_DISABLE=0"];
    assert_fault(&tree, "", "link-disabled", &parts);
    assert_passes(&with(&tree, "NCCL_P2P_DISABLE=0"), "", "link-disabled");
}

#[test]
fn a_list_of_nics_matches_nothing_or_too_much() {
    let tree = sound(&pairs(Model::L40s).nics_per_switch(6));
    for (list, cause, mended) in [
        ("mlx4", "selects no active port", "'=mlx5_0"),
        ("mlx5_0:2", "selects no active port", "'=mlx5_0"),
        ("mlx5_0,mlx5_1", "also selects mlx5_10, mlx5_11", "'=mlx5_0,mlx5_1'"),
        ("^mlx5_1", "also leaves out mlx5_10, mlx5_11", "'^=mlx5_1'"),
        ("mlx5_0,mxl5_6", "names mxl5_6, which is not here", "'=mlx5_0"),
    ] {
        let listed = with(&tree, &format!("NCCL_IB_HCA={list}"));
        let found = fault(&listed, "--nodes 2", "nic-choice");
        assert!(found.contains(cause) && found.contains(mended), "{found}");
        let export = found.split_once("=> export ").unwrap().1.replace('\'', "");
        assert_passes(&with(&tree, &export), "--nodes 2", "nic-choice");
    }
    for list in ["mlx5", "mlx5_1,mlx5_10,mlx5_11", "mlx5_,ibp", "^ibp"] {
        assert_passes(&with(&tree, &format!("NCCL_IB_HCA={list}")), "--nodes 2", "nic-choice");
    }
}

#[test]
fn doctor_and_nccl_name_the_same_unsound_nic() {
    let mut tree = sound(&pairs(Model::L40s));
    tree.set(path(&tree, "mlx5_1/ports/1/link_layer"), "Ethernet\n");
    let parts = ["NCCL_IB_HCA is not set", "use mlx5_1", "'=mlx5_0"];
    assert_fault(&tree, "--nodes 2 --ignore roce-gid", "nic-choice", &parts);
    assert!(tree.run("nccl").err.contains("will use mlx5_1"));
}

fn with_interfaces() -> Tree {
    let mut tree = sound(&pairs(Model::L40s));
    for name in ["lo", "docker0", "eth1", "eth10", "eth2", "alice-net0"] {
        let state = if name == "eth2" { "down" } else { "up" };
        let dir = format!("sys/devices/virtual/net/{name}");
        tree.set(format!("{dir}/operstate"), state).link(format!("sys/class/net/{name}"), &dir);
    }
    tree
}

#[test]
fn a_list_of_interfaces_matches_nothing_or_too_much() {
    let tree = with_interfaces();
    for (list, flags, cause) in [
        (
            "eth0",
            "",
            "error: NCCL_SOCKET_IFNAME=eth0, set in the environment, selects no interface",
        ),
        ("eth2", "", "selects no interface that is up"),
        ("=alice", "", "selects no interface"),
        ("lo", "--nodes 2", "selects lo, which no other node can reach => unset"),
        ("^docker", "--nodes 2", "error"),
        (
            "^lo",
            "--nodes 2",
            "docker0, which no other node can reach => export NCCL_SOCKET_IFNAME='^lo,docker0'",
        ),
        ("eth1", "--nodes 2", "also selects eth10"),
    ] {
        let listed = with(&tree, &format!("NCCL_SOCKET_IFNAME={list}"));
        assert_fault(&listed, flags, "socket-interface", &[cause]);
    }
    for list in ["=eth1", "eth", "^lo,docker0", "alice", "bond0,ib", "x"] {
        let listed = with(&tree, &format!("NCCL_SOCKET_IFNAME={list}"));
        assert_passes(&listed, "--nodes 2", "socket-interface");
        assert_passes(&Tree::untar(&redacted(&listed)), "--nodes 2", "socket-interface");
    }
}

#[test]
fn a_redacted_capture_keeps_no_name_from_either_list() {
    let lists = "NCCL_SOCKET_IFNAME=alice,bobnet NCCL_IB_HCA=bob_0:1,mlx5";
    let mut in_file = with_interfaces();
    in_file.set("etc/nccl.conf", lists.replace(' ', "\n"));
    for tree in [with(&with_interfaces(), lists), in_file] {
        let text = String::from_utf8_lossy(&Tree::untar(&redacted(&tree)).tar()).into_owned();
        assert!(text.contains("mlx5") && !text.contains("alice") && !text.contains("bob"));
    }
}

#[test]
fn the_mask_that_leaves_no_gpu_is_named() {
    let (nvidia, amd) = (sound(&pairs(Model::L40s)), sound(&pairs(Model::Mi210)));
    for (tree, masks, name) in [
        (&nvidia, "CUDA_VISIBLE_DEVICES=", "CUDA_VISIBLE_DEVICES"),
        (&nvidia, "CUDA_VISIBLE_DEVICES=4,0", "CUDA_VISIBLE_DEVICES"),
        (&amd, "CUDA_VISIBLE_DEVICES=-1", "CUDA_VISIBLE_DEVICES"),
        (&amd, "ROCR_VISIBLE_DEVICES=2 HIP_VISIBLE_DEVICES=2", "HIP_VISIBLE_DEVICES"),
        (&amd, "ROCR_VISIBLE_DEVICES=7 HIP_VISIBLE_DEVICES=0", "ROCR_VISIBLE_DEVICES"),
    ] {
        assert_fault(&with(tree, masks), "", "gpu-mask", &["error", &format!("=> unset {name}")]);
    }
    assert_passes(&with(&nvidia, "CUDA_VISIBLE_DEVICES=3 HIP_VISIBLE_DEVICES=9"), "", "gpu-mask");
}

#[test]
fn an_override_is_safe_only_within_one_instruction_set() {
    let radeon = |version: &str| {
        let mut tree = sound(&pairs(Model::Mi210));
        let holds_it =
            |path: &&String| path.ends_with("/properties") && tree.text(path).contains("90010");
        for file in Vec::from_iter(tree.0.keys().filter(holds_it).cloned()) {
            tree.replace(
                &file,
                "gfx_target_version 90010",
                &format!("gfx_target_version {version}"),
            );
        }
        tree
    };
    for (version, variable, cause) in [
        ("90010", "HSA_OVERRIDE_GFX_VERSION=10.3.0", "error"),
        ("90010", "HSA_OVERRIDE_GFX_VERSION=gfx90a", "names no processor"),
        ("90010", "HSA_OVERRIDE_GFX_VERSION_3=9.4.2", "unset HSA_OVERRIDE_GFX_VERSION_3"),
        ("110003", "HSA_OVERRIDE_GFX_VERSION=11.0.0", "warning"),
    ] {
        assert_fault(&with(&radeon(version), variable), "", "gfx-override", &[cause]);
    }
    assert_passes(&with(&radeon("100301"), "HSA_OVERRIDE_GFX_VERSION=10.3.0"), "", "gfx-override");
}

#[test]
fn a_gid_index_must_be_routable_on_every_port() {
    let mut tree = roce();
    for (index, severity) in [(0, "warning"), (1, "warning"), (2, "warning"), (5, "error")] {
        let set = with(&tree, &format!("NCCL_IB_GID_INDEX={index}"));
        assert_fault(&set, "--nodes 2", "gid-index", &[severity, "=> unset NCCL_IB_GID_INDEX"]);
    }
    assert_passes(&with(&tree, "NCCL_IB_GID_INDEX=3"), "--nodes 2", "gid-index");
    let on_infiniband = with(&sound(&pairs(Model::L40s)), "NCCL_IB_GID_INDEX=3");
    assert_eq!(on_infiniband.run("doctor --nodes 2").code, 0);

    for nic in 0..2 {
        for index in [2, 3] {
            let file = path(&tree, &format!("mlx5_{nic}/ports/1/gids/{index}"));
            tree.set(file, "fd00:0000:0000:0000:0000:0000:0000:0007\n");
        }
    }
    assert_fault(&tree, "--nodes 2", "gid-index", &["=> export NCCL_IB_ADDR_FAMILY=AF_INET6"]);
    assert_passes(&with(&tree, "NCCL_IB_ADDR_FAMILY=AF_INET6"), "--nodes 2", "gid-index");
}

#[test]
fn a_mask_that_repeats_a_gpu_or_leaves_fewer_than_the_ranks_is_told() {
    let tree = sound(&pairs(Model::L40s));
    let twice = with(&tree, "CUDA_VISIBLE_DEVICES=0,1,0");
    assert_fault(&twice, "", "gpu-mask", &["twice", "=> export CUDA_VISIBLE_DEVICES=0,1"]);
    let remarks = |ranks| {
        let job = format!("CUDA_VISIBLE_DEVICES=0,1 LOCAL_RANK=0 LOCAL_WORLD_SIZE={ranks}");
        crate::common::severities(&with(&tree, &job).json("doctor"), "gpu-mask")
    };
    assert_eq!([remarks(2), remarks(4)], [json!([]), json!(["info"])]);
}

#[test]
fn one_thread_each_does_not_excuse_a_quota_below_the_ranks() {
    let mut tree = sound(&pairs(Model::L40s));
    tree.set("proc/self/cgroup", "0::/\n").set("proc/self/status", "Cpus_allowed_list:\t0-3\n");
    let mounts =
        tree.text("proc/self/mountinfo") + "23 21 0:33 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n";
    tree.set("proc/self/mountinfo", mounts).set("sys/fs/cgroup/cpu.max", "200000 100000\n");
    let job =
        |ranks| with(&tree, &format!("OMP_NUM_THREADS=1 LOCAL_RANK=0 LOCAL_WORLD_SIZE={ranks}"));
    assert_passes(&job(2), "", "cpu-quota");
    assert_fault(&job(4), "", "cpu-quota", &["too little for its 4 ranks", "CPUQuota=400%"]);
}
