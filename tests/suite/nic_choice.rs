//! Which NIC a rank gets, and what its variables say.

use serde_json::{Value, json};

use crate::common::{Tree, each};

const GPU0_BUS: &str = "pci0000:17/0000:17:00.0";

fn nics(tree: &Tree, args: &str) -> Value {
    each(&tree.json(&format!("plan {args}"))["ranks"], "/nics")
}

fn env(tree: &Tree, rank: u32) -> Value {
    tree.json(&format!("plan --rank {rank} --env"))["ranks"][0]["env"].take()
}

#[test]
fn every_rank_has_the_same_nccl_list_and_its_own_ucx_list() {
    let tree = Tree::testdata("mi250");
    let [first, last] = [0, 7].map(|rank| env(&tree, rank));
    assert_eq!(first["NCCL_IB_HCA"], "=mlx5_0:1,mlx5_1:1,mlx5_2:1,mlx5_3:1");
    assert_eq!(first["NCCL_IB_HCA"], last["NCCL_IB_HCA"]);
    assert_eq!([&first["UCX_NET_DEVICES"], &last["UCX_NET_DEVICES"]], ["mlx5_0:1", "mlx5_3:1"]);
}

#[test]
fn efa_is_named_to_neither_library() {
    let mut tree = Tree::testdata("v100");
    for function in ["5e:00.0", "5e:00.1"] {
        tree.set_pci(function, "vendor=0x1d0f; device=0xefa1");
    }
    let env = env(&tree, 0);
    assert_eq!(
        json!([env["GPUTOPO_NICS"], env["NCCL_IB_HCA"], env["UCX_NET_DEVICES"]]),
        json!(["mlx5_0", null, null])
    );
}

#[test]
fn one_link_layer_is_used_and_the_other_is_named() {
    let mut tree = Tree::testdata("v100");
    tree.add_nic(
        &format!("{GPU0_BUS}/0000:19:00.0"),
        0,
        "bnxt_re0",
        "rate=100 Gb/sec (4X EDR); link_layer=Ethernet",
    );
    tree.add_nic("pci0000:d7/0000:d7:00.0/0000:d8:00.0", 1, "mlx5_2", "link_layer=InfiniBand");
    let plan = tree.run("plan --strict");
    assert!(
        plan.err.contains("leaves out the ethernet of bnxt_re0") && !plan.ok().contains("bnxt_re0")
    );
    assert_eq!(nics(&tree, "--link-layer ethernet"), json!(vec![["bnxt_re0"]; 4]));
    Tree::testdata("v100").run("plan --link-layer ethernet").refused("no usable NIC");
}

#[test]
fn a_much_slower_nic_does_not_win_by_being_near() {
    let mut tree = Tree::testdata("v100");
    tree.add_nic(
        &format!("{GPU0_BUS}/0000:19:00.0"),
        0,
        "mlx4_0",
        "rate=10 Gb/sec (4X SDR); link_layer=InfiniBand",
    );
    assert_eq!(nics(&tree, "")[0], json!(["mlx5_0"]));
    assert_eq!(nics(&tree, "--nic mlx4_0")[0], json!(["mlx4_0"]));
}

#[test]
fn a_lost_rail_is_a_placement_warning_and_the_same_package_takes_over() {
    let mut tree = Tree::testdata("mi250");
    let port = tree.0.keys().find(|path| path.ends_with("mlx5_2/ports/1/state")).unwrap().clone();
    tree.set(port, "1: DOWN");
    tree.run("plan --strict").refused("mlx5_2 is down, which leaves GPU4, GPU5");
    assert_eq!([&nics(&tree, "")[4], &nics(&tree, "")[5]], [&json!(["mlx5_3"]); 2]);
}

#[test]
fn a_subnet_management_device_is_no_nic() {
    let mut tree = Tree::testdata("v100");
    tree.add_rdma(&tree.pci("5e:00.0"), "smi1");
    let list = tree.json("list");
    assert_eq!(
        (each(&list["nics"], "/label"), each(&list["other_nics"], "/purpose")),
        (json!(["mlx5_0", "mlx5_1"]), json!(["subnet-management"]))
    );
}

#[test]
fn four_ports_on_two_lanes_manage_a_b200s_switches() {
    let count = |gpu: &str, lanes: u32| {
        let mut tree = Tree::testdata("v100");
        tree.set_pci("18:00.0", &format!("device=0x{gpu}"));
        for function in 0..4 {
            let dir = tree.add_nic(
                &format!("pci0000:d7/0000:d7:00.0/0000:d8:00.{function}"),
                1,
                &format!("mlx5_1{function}"),
                "",
            );
            tree.set_all(&dir, &format!("current_link_width={lanes}; max_link_width={lanes}"));
        }
        tree.json("matrix")["labels"].as_array().unwrap().len() - 4
    };
    assert_eq!([count("2901", 2), count("2901", 16), count("1db5", 2)], [2, 6, 6]);
}

#[test]
fn a_virtual_function_counts_where_its_parent_is_out_of_reach() {
    let listed = |parent_is_granted: bool| {
        let mut tree = Tree::testdata("v100");
        let parent = tree.add_nic("pci0000:d7/0000:d7:00.0/0000:d8:00.0", 1, "mlx5_2", "");
        let own = tree.add_nic("pci0000:d7/0000:d7:00.0/0000:d8:00.2", 1, "mlx5_9", "");
        tree.link(format!("{own}/physfn"), &parent)
            .add_verbs(2, "mlx5_2", parent_is_granted)
            .add_verbs(9, "mlx5_9", true);
        tree.json("list")["nics"].as_array().unwrap()[2..]
            .iter()
            .map(|nic| nic["label"].clone())
            .collect::<Value>()
    };
    assert_eq!([listed(true), listed(false)], [json!(["mlx5_2"]), json!(["mlx5_9"])]);
}

#[test]
fn data_direct_makes_the_pairing_a_guess() {
    let mut tree = Tree::testdata("v100");
    tree.add_pci(&format!("{GPU0_BUS}/0000:19:00.0"), "15b3:2100", "080100", 0);
    assert!(tree.run("plan").err.contains("is a guess"));
    assert_eq!(env(&tree, 0)["UCX_NET_DEVICES"], Value::Null);
}

#[test]
fn diff_sees_each_rdma_device_of_one_function() {
    let mut tree = Tree::testdata("v100");
    let dir = tree.pci("5e:00.0");
    let before = tree.add_rdma(&dir, "mlx5_7").topology();
    tree.set(format!("{dir}/infiniband/mlx5_0/ports/1/state"), "1: DOWN");
    let differences = gputopo::compare::diff(&before, &tree.topology());
    assert_eq!(
        differences.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["mlx5_0 port 1 state: active → down"]
    );
}

#[test]
fn a_nic_whose_device_file_is_missing_is_named() {
    let mut tree = Tree::testdata("mi210");
    tree.add_verbs(0, "mlx5_0", true).add_verbs(1, "mlx5_1", false);
    let partly = tree.run("plan --env");
    assert!(partly.err.contains("/dev/infiniband/uverbs1"), "{partly:?}");
    assert!(!partly.out.contains("mlx5_1"));
    let wholly = tree.run("plan --rank 0 --env --exclude-nic mlx5_0");
    assert!(wholly.err.contains("/dev/infiniband/uverbs1"), "{wholly:?}");
    assert!(!wholly.out.contains("mlx5"));
}

#[test]
fn a_plan_keeps_within_the_sites_own_list() {
    let mut tree = Tree::testdata("v100");
    for number in 0..2 {
        let dir = tree.add_pci(
            &format!("pci0000:f{number}/0000:f{number}:00.0"),
            "15b3:101b",
            "0x020700",
            number,
        );
        tree.add_rdma(&dir, &format!("mlx5_{number}"));
    }
    tree.set_variable("NCCL_IB_HCA", "^mlx5_0");
    assert_eq!(tree.json("plan --env")["env"]["NCCL_IB_HCA"], "=mlx5_1:1");
}
