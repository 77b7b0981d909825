//! The machines in `testdata/`: published figures first, then snapshots of whole outputs.

use gputopo::{Basis, Field, Machine, Unknown};
use serde_json::json;

use crate::common::{Tree, V100_SAVED, command, each, run, run_from};

#[test]
fn mi250_has_the_published_wiring() {
    // Links between dies, as rocm-smi printed them for the published machine.
    let links = json!([
        [0, 4, 1, 0, 0, 0, 2, 0],
        [4, 0, 0, 1, 0, 1, 0, 0],
        [1, 0, 0, 4, 2, 0, 0, 0],
        [0, 1, 4, 0, 0, 0, 0, 1],
        [0, 0, 2, 0, 0, 4, 1, 0],
        [0, 1, 0, 0, 4, 0, 0, 1],
        [2, 0, 0, 0, 1, 0, 0, 4],
        [0, 0, 0, 1, 0, 1, 4, 0]
    ]);
    let matrix = run_from("testdata/mi250.tree", "matrix --json").json();
    for (a, b) in (0..8).flat_map(|a| (0..8).map(move |b| (a, b))) {
        assert_eq!(matrix["cells"][a][b]["link"]["count"], links[a][b], "GPU{a} to GPU{b}");
    }
    assert_eq!(matrix["numa_nodes"].as_array().unwrap()[..8], [3, 3, 2, 2, 7, 7, 6, 6]);
    assert_eq!(
        matrix["cells"][0][3]["link"],
        json!({"kind": "xgmi", "count": 0, "hops": 2, "min_mb_s": null, "max_mb_s": null, "basis": "observed"})
    );
}

#[test]
fn mi210_has_two_hives() {
    let row = &run_from("testdata/mi210.tree", "matrix --json").json()["cells"][0];
    assert_eq!(each(row, "/weight"), json!([0, 15, 15, 15, 72, 72, 72, 72, null, null]));
    assert_eq!(
        (&row[1]["link"]["max_mb_s"], &row[4]["link"]["kind"]),
        (&json!(50000), &json!("none"))
    );
}

#[test]
fn v100_has_the_published_classes_and_no_guess_at_nvlink() {
    let matrix = run_from("testdata/v100.tree", "matrix --json").json();
    assert_eq!(
        each(&matrix["cells"][4], "/pci"),
        json!(["NODE", "NODE", "SYS", "SYS", "X", "PIX"])
    );
    assert_eq!(matrix["cells"][0][1]["link"], json!(null));
    assert!(run_from("testdata/v100.tree", "matrix").ok().contains("do not show NVLink wiring"));
}

#[test]
fn the_library_says_how_it_knows_and_why_it_does_not() {
    let topology = Machine::open("testdata/v100.tree").unwrap().topology().unwrap();
    let gpu = topology.gpus().next().unwrap();
    assert_eq!(
        [Field::Uuid, Field::Arch, Field::Memory].map(|field| gpu.basis(field)),
        [Ok(Basis::Observed), Ok(Basis::Inferred), Err(Unknown::Absent)]
    );
    let route = topology.route(gpu, topology.nics().next().unwrap());
    assert_eq!(
        (route.hops().unwrap().len(), route.narrowest().unwrap().link.unwrap().to_string()),
        (2, "Gen3 x16".into())
    );
}

#[test]
fn resources_and_virtual_functions_are_read() {
    let mut tree = Tree::testdata("v100");
    let nic = tree.pci("5e:00.0");
    let bars = "0x00000000c0000000 0x00000000c1ffffff 0x000000000014220c\n0x0000000000000000 \
                0x0000000000000000 0x0000000000000000";
    tree.set_all(&nic, &format!("sriov_numvfs=1; sriov_totalvfs=8; resource={bars}"))
        .link(format!("{nic}/iommu_group"), "sys/kernel/iommu_groups/17");
    let virtual_function =
        tree.add_pci("pci0000:5d/0000:5d:00.0/0000:5e:00.2", "15b3:1018", "020700", 0);
    tree.link(format!("{virtual_function}/physfn"), &nic).add_rdma(&virtual_function, "mlx5_2");
    tree.set("proc/driver/nvidia/capabilities/gpu2/mig/gi3/ci0/access", "");

    let topology = tree.topology();
    let function = topology.find("mlx5_0").unwrap().as_function().unwrap();
    assert_eq!((function.iommu_group().unwrap().get(), function.enabled_vfs()), (17, Some(1)));
    assert_eq!(
        function.bars().unwrap().iter().map(|bar| bar.size.get()).collect::<Vec<_>>(),
        [32 << 20]
    );
    assert_eq!(topology.nics().count(), 2, "a virtual function whose parent is in view is no NIC");
    assert_eq!(
        tree.json("list")["gpus"][0]["mig_instances"],
        json!([{"gpu_instance": 3, "compute_instances": [0]}])
    );
}

#[test]
fn nccl_follows_the_snapshots_architecture() {
    let mut tree = Tree::testdata("v100");
    let answer = |tree: &Tree| {
        let matrix = tree.json("matrix");
        json!([
            matrix["cells"][0][2]["nccl_2_4"],
            matrix["cells"][4][5]["nccl_2_4"],
            matrix["nccl_2_4_min_rings"]
        ])
    };
    // Two functions of one card are PXB to NCCL 2.4.7.
    assert_eq!(answer(&tree), json!(["SYS", "PXB", 0]));
    assert_eq!(answer(tree.set("proc/sys/kernel/arch", "ppc64le")), json!(["NODE", "PXB", 4]));
    assert_eq!(answer(tree.remove("proc/sys/kernel/arch")), json!([null, "PXB", null]));
}

#[test]
fn snapshots() {
    for name in ["mi210", "mi250", "v100"] {
        let with = if name == "v100" { format!("--with {V100_SAVED}") } else { String::new() };
        let commands = [
            "list",
            "tree",
            "matrix",
            "matrix --show bandwidth",
            "path GPU0 mlx5_1",
            "links",
            "plan",
            "export slurm",
        ];
        let text: String = commands
            .iter()
            .map(|args| {
                format!(
                    "$ gputopo {args}\n{}\n",
                    run(&format!("{args} --from testdata/{name}.tree {with}")).ok()
                )
            })
            .collect();
        insta::assert_snapshot!(name, text);
    }
    insta_cmd::assert_cmd_snapshot!(
        "v100_list_json",
        command("list --json --from testdata/v100.tree")
    );
}

#[test]
fn h100_and_mi300x_are_sound_boards_with_a_nic_beside_each_gpu() {
    for (name, links, nics, l3_domains) in [("h100", 18, 12, 2), ("mi300x", 1, 10, 16)] {
        let topology = gputopo::Machine::example(name).unwrap().topology().unwrap();
        assert_eq!(topology.warnings(), []);
        assert_eq!((topology.gpus().count(), topology.nics().count()), (8, nics));
        assert_eq!(topology.l3_domains().unwrap().len(), l3_domains);

        let example = format!("example:{name}");
        let row = run_from(&example, "matrix --json").json()["cells"][0].take();
        assert!((1..8).all(|gpu| row[gpu]["link"]["count"] == links), "{row}");
        assert_eq!([&row[3]["pci"], &row[4]["pci"]], ["NODE", "SYS"]);
        let plan = run_from(&example, "plan --json").json();
        assert_eq!(crate::common::each(&plan["ranks"], "/nic_distance"), json!(vec!["PIX"; 8]));
        assert!(run_from(&example, "check").ok().starts_with("OK: 8 GPUs"));
    }
}
