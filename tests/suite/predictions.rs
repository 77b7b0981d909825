//! `nccl` and `arch --binary`.

use serde_json::json;

use crate::common::{Tree, each, run};

fn binary(name: &str) -> String {
    format!("arch --binary testdata/binaries/{name}")
}

#[test]
fn each_container_gives_the_targets_that_it_was_compiled_for() {
    for (name, targets) in [
        ("gfx90a-gfx1030.hipfb", "gfx1030,gfx90a"),
        ("compressed-2.hipfb", "gfx11-generic,gfx90a:xnack-"),
        ("compressed-3.hipfb", "gfx11-generic,gfx90a:xnack-"),
        ("bare.co", "gfx90a:sramecc+:xnack- (wave 64)"),
        ("sm_90a.cubin", "sm_90a"),
        ("sm_90a.fatbin", "compute_90a,sm_90a"),
        ("two-bundles.o", "gfx1030,gfx11-generic,gfx90a,gfx90a:xnack-"),
    ] {
        let run = run(&format!("{} --from testdata/qemu.tar.gz", binary(name)));
        assert_eq!((run.code, run.out.trim_end().split_once(": ").unwrap().1), (2, targets));
        let bytes = std::fs::read(format!("testdata/binaries/{name}")).unwrap();
        assert!(
            gputopo::binary::read(std::io::Cursor::new(&bytes[..bytes.len() / 2])).is_err(),
            "{name}"
        );
    }
}

fn radeon(id: &str) -> Tree {
    let mut tree = Tree::default();
    let dir = tree.add_pci("pci0000:00/0000:00:01.0/0000:01:00.0", id, "030000", 0);
    tree.bind(&dir, "amdgpu");
    tree
}

#[test]
fn every_container_must_run_and_no_code_is_no_answer() {
    let navi_21 = radeon("1002:73bf");
    assert_eq!(
        ["gfx90a-gfx1030.hipfb", "two-bundles.o", "sm_90a.fatbin"]
            .map(|name| navi_21.run(&binary(name)).code),
        [0, 1, 1]
    );
    assert_eq!(navi_21.run(&format!("arch --binary {}", crate::common::BIN)).code, 2);
    navi_21.run("arch --binary Cargo.toml").refused("no ELF file");
}

#[test]
fn an_override_is_suggested_only_for_the_same_instruction_set() {
    assert!(
        radeon("1002:73ef")
            .run(&binary("gfx90a-gfx1030.hipfb"))
            .out
            .contains("HSA_OVERRIDE_GFX_VERSION=10.3.0")
    );
    assert!(
        radeon("1002:7480")
            .run("arch --built-for gfx1100")
            .out
            .contains("HSA_OVERRIDE_GFX_VERSION is unsafe")
    );
}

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
