use std::process::Command;

use gputopo::testing::{Model, Server};
use gputopo::{View, plan};
use serde_json::{Value, json};

use crate::common::machines::with_one_function;
use crate::common::tree::{Entry, KFD};
use crate::common::{BIN, Run, Tree, V100_SAVED, each};

fn ranks(tree: &Tree, args: &str, key: &str) -> Value {
    each(&tree.json(&format!("plan {args}"))["ranks"], key)
}

fn gpus_under(tree: &Tree, variables: &[(&str, &str)]) -> Result<String, gputopo::Error> {
    let view = variables
        .iter()
        .fold(View::default(), |view, (name, value)| view.with_variable(name, value));
    let plan = plan::plan(&tree.topology(), &view, &plan::Options::default())?;
    Ok(plan.ranks.iter().map(|rank| rank.gpu.to_string()).collect::<Vec<_>>().join(" "))
}

#[test]
fn ranks_get_whole_cores_inside_the_cpuset_or_share_and_say_so() {
    let mut tree = Tree::testdata("mi210");
    assert_eq!(
        ranks(&tree, "--gpus 4", "/cpus"),
        json!(["0-1,16-17", "2-3,18-19", "4-5,20-21", "6-7,22-23"])
    );

    let run = tree
        .set("proc/self/status", "Cpus_allowed_list:\t0-1,16\nMems_allowed_list:\t0\n")
        .run("plan --json");
    assert_eq!(
        each(&run.json()["ranks"], "/cpus"),
        json!(["0,16", "0,16", "1", "1", null, null, null, null])
    );
    assert_eq!(
        each(&run.json()["ranks"], "/numa_node"),
        json!([0, 0, 0, 0, null, null, null, null])
    );
    assert!(run.err.contains("share") && run.err.contains("outside the cpuset"), "{}", run.err);
    tree.run("plan --strict").refused("outside the cpuset");
}

#[test]
fn nics_are_spread_among_the_nearest() {
    let shape = |gpus, nics| {
        let server =
            Server::new(Model::V100Pcie).sockets(1).cores_per_socket(8).switches_per_socket(2);
        Tree::made_up(&server.gpus_per_switch(gpus).nics_per_switch(nics))
    };
    assert_eq!(
        ranks(&shape(2, 2), "", "/nics"),
        json!([["mlx5_0"], ["mlx5_1"], ["mlx5_2"], ["mlx5_3"]])
    );
    assert_eq!(
        ranks(&shape(1, 2), "", "/nics"),
        json!([["mlx5_0", "mlx5_1"], ["mlx5_2", "mlx5_3"]])
    );

    // With NICs below one switch only, every GPU still gets one, and the distance is stated.
    let lopsided = "--exclude-nic mlx5_2,mlx5_3";
    assert_eq!(
        ranks(&shape(2, 2), lopsided, "/nics/0"),
        json!(["mlx5_0", "mlx5_1", "mlx5_0", "mlx5_1"])
    );
    assert_eq!(
        ranks(&shape(2, 2), lopsided, "/nic_distance"),
        json!(["PIX", "PIX", "NODE", "NODE"])
    );
    assert_eq!(
        ranks(&Tree::testdata("mi210"), "", "/nics/0"),
        json!([["mlx5_0"; 4], ["mlx5_1"; 4]].concat())
    );
}

#[test]
fn a_nic_that_is_down_slow_or_out_of_reach_is_passed_over() {
    let healthy = Tree::testdata("v100");
    let first =
        |change: &str| ranks(healthy.clone().set_pci("5e:00.0", change), "--gpus 1", "/nics");
    assert_eq!(first(""), json!([["mlx5_0", "mlx5_1"]]));
    assert_eq!(first("infiniband/mlx5_0/ports/1/state=1: DOWN"), json!([["mlx5_1"]]));
    assert_eq!(first("infiniband/mlx5_0/ports/1/rate=25 Gb/sec (1X EDR)"), json!([["mlx5_1"]]));

    let mut container = healthy.clone();
    container
        .set_all("sys/class/infiniband_verbs", "uverbs0/ibdev=mlx5_0; uverbs1/ibdev=mlx5_1")
        .set("dev/infiniband/uverbs1", "");
    assert_eq!(ranks(&container, "--gpus 1", "/nics"), json!([["mlx5_1"]]));
    assert_eq!(ranks(&healthy, "--gpus 1 --nic ib0", "/nics"), json!([["mlx5_0"]]));
    healthy.run("plan --nic mlx5_7").refused("mlx5_7");
}

#[test]
fn the_best_connected_gpus_are_chosen_and_unknown_ranks_last() {
    assert_eq!(ranks(&Tree::testdata("mi250"), "--gpus 2", "/gpu"), json!(["GPU0", "GPU1"]));
    assert_eq!(
        ranks(Tree::testdata("mi210").remove(&format!("{KFD}/2")), "--gpus 4", "/gpu"),
        json!(["GPU4", "GPU5", "GPU6", "GPU7"])
    );
    assert_eq!(
        ranks(Tree::testdata("v100").set_pci("18:00.0", "numa_node=-1"), "--gpus 2", "/gpu"),
        json!(["GPU2", "GPU3"])
    );
    Tree::testdata("v100").run("plan --gpus 5").refused("4 are usable");
}

#[test]
fn rocm_masks_apply_in_kfds_order() {
    let tree = Tree::testdata("mi210");
    let under =
        |variables: &[_]| gpus_under(&tree, variables).unwrap_or_else(|error| error.to_string());
    assert_eq!(under(&[("ROCR_VISIBLE_DEVICES", "0,2")]), "GPU3 GPU0");
    assert_eq!(
        under(&[
            ("ROCR_VISIBLE_DEVICES", "0,2,3"),
            ("HIP_VISIBLE_DEVICES", "2,2,0"),
            ("CUDA_VISIBLE_DEVICES", "1")
        ]),
        "GPU1 GPU3"
    );
    assert_eq!(under(&[("CUDA_VISIBLE_DEVICES", "1")]), "GPU2");
    assert_eq!(under(&[("ROCR_VISIBLE_DEVICES", "GPU-000000000000A0E3,1,1,2")]), "GPU7 GPU2");
    assert!(under(&[("ROCR_VISIBLE_DEVICES", "")]).contains("visibility mask"));
}

#[test]
fn cuda_indices_are_believed_only_where_their_order_is_known() {
    let mut tree = Tree::testdata("v100");
    assert_eq!(gpus_under(&tree, &[("CUDA_VISIBLE_DEVICES", "3,0,9,1")]).unwrap(), "GPU3 GPU0");
    tree.set_pci("af:00.0", "device=0x20b0");
    assert!(
        gpus_under(&tree, &[("CUDA_VISIBLE_DEVICES", "0")])
            .unwrap_err()
            .to_string()
            .contains("CUDA_DEVICE_ORDER")
    );
    assert_eq!(
        gpus_under(&tree, &[("CUDA_VISIBLE_DEVICES", "0"), ("CUDA_DEVICE_ORDER", "PCI_BUS_ID")])
            .unwrap(),
        "GPU0"
    );
}

#[test]
fn the_mask_that_is_emitted_selects_the_gpu_that_is_meant() {
    let mut tree = Tree::testdata("mi210");
    let own = &tree.json("plan --gpu GPU0,GPU3 --rank 1 --env")["ranks"][0]["env"];
    // RCCL needs its peers in ROCr's view.
    assert_eq!(own["ROCR_VISIBLE_DEVICES"].as_str().unwrap().split(',').count(), 2);
    assert_eq!(own["HIP_VISIBLE_DEVICES"], "1");

    let mask = |tree: &Tree| ranks(tree, "--gpu GPU0 --rank 0 --env", "/env/ROCR_VISIBLE_DEVICES");
    assert_eq!(mask(&tree), json!(["GPU-000000000000a003"]));
    // Without a UUID it is ROCr's index: GPU0 is the third GPU node, or the second with one hidden.
    assert_eq!(
        mask(tree.replace(&format!("{KFD}/4/properties"), "unique_id 40963", "unique_id 0")),
        json!(["2"])
    );
    crate::discovery::hide(&mut tree, 2);
    assert_eq!(mask(&tree), json!(["1"]));
}

#[test]
fn variables_stay_text_in_a_shell() {
    let mut tree = Tree::testdata("v100");
    let (nic, evil) = (tree.pci("18:00.0").replace("18:00.0", "18:00.1"), "a'$(echo x)`id` \"b");
    tree.add_pci(nic.trim_start_matches("sys/devices/"), "15b3:1017", "020700", 0);
    let script = tree.add_rdma(&nic, evil).run("plan --rank 0 --env").ok()
        + "echo \"$NCCL_IB_HCA|$UCX_NET_DEVICES|$GPUTOPO_CPUS|$GPUTOPO_NUMA_NODE\"";
    assert_eq!(
        Run::of(&mut Command::new("sh"), script.as_bytes()).ok(),
        format!("={evil}:1,mlx5_0:1,mlx5_1:1|{evil}:1|0,2,4|0\n")
    );
}

#[test]
#[cfg(target_os = "linux")]
fn the_documented_wrapper_binds_a_real_process() {
    let manual = std::fs::read_to_string("docs/launching.md").unwrap();
    let wrapper = manual
        .split("```")
        .find(|block| block.starts_with("sh\n#!/bin/sh"))
        .unwrap()
        .trim_start_matches("sh\n");
    let cpu = gputopo::Machine::live().view().unwrap().cpus().unwrap().iter().last().unwrap();
    let mut tree = Tree::testdata("v100");
    tree.remove("sys/devices/system")
        .set_pci("3b:00.0", &format!("local_cpulist={cpu}; numa_node=0"));
    let root = tree.unpacked();
    let script =
        format!("gputopo() {{ '{BIN}' --from '{}' \"$@\"; }}\n{wrapper}", root.path().display());
    for rank in ["SLURM_LOCALID", "OMPI_COMM_WORLD_LOCAL_RANK"] {
        let mut shell = Command::new("sh");
        shell.args([
            "-c",
            &script,
            "wrapper",
            "sh",
            "-c",
            "echo $CUDA_VISIBLE_DEVICES; grep Cpus_allowed_list /proc/self/status",
        ]);
        let out = Run::of(shell.env_remove("SLURM_LOCALID").env(rank, "1"), &[]).ok();
        assert_eq!(
            out,
            format!("GPU-7e57da7a-0000-4000-8000-00000000003b\nCpus_allowed_list:\t{cpu}\n")
        );
    }
}

#[test]
fn a_scheduler_can_plan_for_a_cpuset_and_is_told_of_mig() {
    let mut tree = Tree::testdata("v100");
    tree.set("proc/driver/nvidia/capabilities/gpu2/mig/gi1/ci0/access", "");
    let view = View::default().with_cpus("2-5".parse().unwrap());
    let plan = plan::plan(&tree.topology(), &view, &plan::Options::default()).unwrap();
    let cpus: Vec<_> =
        plan.ranks.iter().map(|rank| rank.cpus.as_ref().unwrap().to_string()).collect();
    assert_eq!(cpus, ["2", "4", "3", "5"]);
    assert!(matches!(&plan.warnings[..], [warning] if warning.message().contains("GPU0 has MIG")));
}

#[test]
fn the_choice_avoids_a_narrow_link_and_dead_nvlinks() {
    let mut tree = Tree::testdata("v100");
    let saved = std::fs::read_to_string(V100_SAVED).unwrap();
    let dead = saved.replacen("25.781 GB/s", "<inactive>", 6);
    let plan = tree.run_with(&dead, "plan --gpus 3 --json").json();
    assert_eq!(each(&plan["ranks"], "/gpu"), json!(["GPU1", "GPU2", "GPU3"]));
    assert_eq!(each(&plan["warnings"], "/kind"), json!(["disagreement"]));
    assert_eq!(
        ranks(tree.set_pci("18:00.0", "current_link_width=4"), "--gpus 2", "/gpu"),
        json!(["GPU2", "GPU3"])
    );
}

#[test]
fn losing_local_cpus_is_a_placement_warning() {
    let mut tree = Tree::testdata("v100");
    tree.set("sys/devices/system/cpu/online", "0,2,4,6,8,10")
        .run("plan --strict")
        .refused("GPU2 has no local CPU online");
}

#[test]
fn a_mig_mask_of_one_possible_gpu_is_left_alone() {
    let mut tree = Tree::testdata("v100");
    let instance = |minor| format!("proc/driver/nvidia/capabilities/gpu{minor}/mig/gi1/ci0");
    tree.set_variable("CUDA_VISIBLE_DEVICES", "MIG-11111111-2222-3333-4444-555555555555")
        .0
        .insert(instance(0), Entry::Dir);
    let rank = tree.json("plan --strict --rank 0 --env")["ranks"][0].take();
    assert_eq!(
        (&rank["gpu"], &rank["env"]["CUDA_VISIBLE_DEVICES"]),
        (&json!("GPU2"), &Value::Null)
    );
    tree.0.insert(instance(1), Entry::Dir);
    tree.run("plan").refused("MIG instances");
}

#[test]
fn an_intel_card_gets_cpus_and_a_mask_with_its_hierarchy() {
    let (mut tree, dir) = with_one_function("8086:0bd5", "038000");
    let env = tree
        .bind(&dir, "i915")
        .set_all(&dir, "local_cpulist=0-3")
        .json("plan --rank 0 --env")["ranks"][0]["env"]
        .take();
    assert_eq!(
        [&env["GPUTOPO_CPUS"], &env["ZE_AFFINITY_MASK"], &env["ZE_FLAT_DEVICE_HIERARCHY"]],
        ["0-3", "0", "COMPOSITE"]
    );
}
