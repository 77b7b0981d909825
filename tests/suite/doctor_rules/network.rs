use super::*;

/// One NIC runs at a quarter of the other's rate.
fn with_a_slow_nic() -> Tree {
    let mut tree = sound(&pairs(Model::L40s));
    for (nic, rate) in [("mlx5_0", 400), ("mlx5_1", 100)] {
        let file = path(&tree, &format!("{nic}/ports/1/rate"));
        tree.set(file, format!("{rate} Gb/sec (4X NDR)\n"));
    }
    tree
}

const FLAGS: &str = "--nodes 2 --ignore nic-rate";

#[test]
fn a_job_across_nodes_needs_an_active_port() {
    let mut tree = sound(&pairs(Model::L40s));
    for nic in ["mlx5_0", "mlx5_1"] {
        let port = path(&tree, &format!("{nic}/ports/1/state")).replace("/state", "");
        tree.set_all(&port, "state=1: DOWN; phys_state=2: Polling");
    }
    assert_fault(&tree, "--nodes 2", "rdma-access", &["no port of mlx5_0, mlx5_1 is active"]);
    assert_eq!(tree.json("doctor")["findings"], json!([]));
}

#[test]
fn a_list_that_selects_only_slow_nics_is_a_fault() {
    let only = |nic| with(&with_a_slow_nic(), &format!("NCCL_IB_HCA=={nic}"));
    assert_fault(&only("mlx5_1"), FLAGS, "nic-choice", &["under half the rate", "'=mlx5_0"]);
    assert_passes(&only("mlx5_0"), FLAGS, "nic-choice");
}

#[test]
fn a_pod_that_was_given_only_slow_nics_is_told_so() {
    let without = |file: &str| with_a_slow_nic().remove(&format!("dev/infiniband/{file}")).clone();
    assert_fault(
        &without("uverbs0"),
        FLAGS,
        "rdma-access",
        &["under half the best rate", "uverbs0"],
    );
    assert_passes(&without("uverbs1"), FLAGS, "rdma-access");
}

#[test]
fn the_provider_of_a_slow_nic_is_not_enough() {
    let mut tree = with_a_slow_nic();
    let fast = path(&tree, "mlx5_0/ports/1/rate");
    tree.bind(fast.split("/infiniband/").next().unwrap(), "bnxt_en");
    let run = tree.run("doctor --json --nodes 2 --ignore nic-rate,nic-choice");
    assert_eq!(run.faults(), ["verbs-library"]);
}

#[test]
fn locked_memory_is_no_fault_where_rdma_is_turned_off() {
    let mut tree = sound(&pairs(Model::L40s));
    tree.set("proc/self/limits", "Max locked memory  65536  65536  bytes\n");
    assert_eq!(tree.run("doctor --json --nodes 2").faults(), ["memlock"]);
    let off = with(&tree, "NCCL_IB_DISABLE=1");
    assert_eq!(off.run("doctor --json --nodes 2").faults(), ["link-disabled"]);
}
