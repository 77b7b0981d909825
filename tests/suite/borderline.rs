//! Cases just either side of a rule's condition.

use gputopo::Machine;
use serde_json::{Value, json};

use crate::common::generate::Spec;
use crate::common::tree::KFD;
use crate::common::{Tree, each, run_from, run_on};

const V100S: [&str; 4] = ["18:00.0", "3b:00.0", "86:00.0", "af:00.0"];

fn saved(bytes: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

/// The entries of `list`, in a report of `check`, that are of the check `id`.
fn entries(report: &Value, list: &str, id: &str) -> Value {
    report[list].as_array().unwrap().iter().filter(|entry| entry["id"] == id).cloned().collect()
}

fn severities(report: &Value, id: &str) -> Value {
    each(&entries(report, "findings", id), "/severity")
}

/// `nvidia-smi topo -m`, for GPUs with these numbers of NVLinks between them.
fn matrix(size: usize, links: impl Fn(usize, usize) -> u32) -> String {
    let mut text: String = (0..size).map(|column| format!("\tGPU{column}")).collect();
    text += "\tCPU Affinity\n";
    for row in 0..size {
        text += &format!("GPU{row}");
        for column in 0..size {
            text += &match links(row.min(column), row.max(column)) {
                _ if row == column => "\t X ".into(),
                0 => "\tSYS".into(),
                count => format!("\tNV{count}"),
            };
        }
        text += "\t0-7\n";
    }
    text
}

#[test]
fn a_card_without_a_bridge_lacks_no_nvlink() {
    let bridged_pair = matrix(3, |from, to| if (from, to) == (0, 1) { 4 } else { 0 });
    let report = run_on(bridged_pair.as_bytes(), "check --rules 2 --json").json();
    assert_eq!(report["findings"], json!([]));
}

#[test]
fn a_gpu_of_a_mesh_that_has_lost_every_nvlink_is_found() {
    let mesh = matrix(4, |_, to| if to == 3 { 0 } else { 2 });
    let report = run_on(mesh.as_bytes(), "check --rules 2 --json").json();
    assert!(report["findings"][0]["message"].as_str().unwrap().starts_with("GPU3"), "{report}");
}

#[test]
fn a_gpu_for_guests_is_reported_only_where_its_peers_are_ready() {
    let mut tree = Tree::testdata("v100");
    let mut pass_through = |address: &str| {
        tree.bind(&tree.pci(address), "vfio-pci")
            .remove(&format!("proc/driver/nvidia/gpus/0000:{address}"));
        tree.clone()
    };
    let findings = |tree: &Tree| entries(&tree.json("check --rules 2"), "findings", "gpu-unusable");
    let mut one = pass_through(V100S[0]);
    assert!(findings(&one)[0]["message"].as_str().unwrap().contains("3 of its peers"));
    assert_eq!(findings(one.set_pci(V100S[0], "device=0x1eb8")), json!([]));
    let all = V100S[1..].iter().map(|address| pass_through(address)).last().unwrap();
    assert_eq!(findings(&all), json!([]));
}

#[test]
fn gpus_of_one_id_have_a_cuda_order_with_no_model_name() {
    let (mut tree, placed) = Spec { sockets: 1, internals: 0, ..Spec::server(1) }.build();
    for gpu in placed.iter().step_by(2) {
        tree.set_pci(&gpu.address, "device=0x2fff");
    }
    let topology = tree.topology();
    assert!(topology.gpus().all(|gpu| gpu.model().is_none()));
    assert_eq!(each(&tree.json("list")["gpus"], "/runtime_indices"), json!([[0], [1], [2], [3]]));
}

#[test]
fn a_link_of_unknown_state_is_not_called_asleep() {
    let mut tree = Tree::testdata("v100");
    // Either end of a link tells its state.
    tree.0.retain(|path, _| !path.ends_with("/current_link_width"));
    let skipped = entries(&tree.json("check"), "not_checked", "link-width").to_string();
    assert!(skipped.contains("is unknown") && !skipped.contains("asleep"), "{skipped}");
}

#[test]
fn polling_is_suggested_for_amds_memory_counters_alone() {
    let query = "==============NVSMI LOG==============\n\nGPU 00000000:18:00.0\n    GPU Recovery Action : None\n";
    let report = Tree::testdata("v100").run_with(query, "check --rules 2 --json").json();
    let skipped = entries(&report, "not_checked", "memory-errors").to_string();
    assert!(
        skipped.contains("no count of its memory errors") && !skipped.contains("poll"),
        "{skipped}"
    );
}

#[test]
fn a_logged_fault_is_old_only_if_the_earlier_capture_has_it_as_it_is() {
    let xid = |bus: &str, number: u32| {
        format!("[  100.000000] NVRM: Xid (PCI:0000:{bus}:00): {number}, pid=1, text\n")
    };
    let tree = Tree::testdata("v100");
    let earlier = tempfile::NamedTempFile::new().unwrap();
    tree.run_with(&xid("18", 48), &format!("capture --force -o {}", earlier.path().display())).ok();
    let since = |log: String| {
        let args = format!("check --rules 2 --json --since {}", earlier.path().display());
        severities(&tree.run_with(&log, &args).json(), "kernel-log")
    };
    assert_eq!(since(xid("18", 48)), json!(["info"]));
    for new in [xid("3b", 48), xid("18", 64), xid("18", 48) + &xid("18", 48).replace("100", "200")]
    {
        assert_eq!(since(new), json!(["error"]));
    }
}

#[test]
fn a_hive_id_alone_puts_a_gpu_in_its_hive() {
    let mut tree = Tree::testdata("mi210");
    let links = format!("{KFD}/2/io_links/");
    tree.0.retain(|path, _| !path.starts_with(&links) || path[links.len()..].starts_with('0'));
    let report = tree.json("check --rules 2");
    assert_eq!(entries(&report, "findings", "xgmi-hive"), json!([]));
    assert!(entries(&report, "not_checked", "xgmi-hive").to_string().contains("xGMI errors"));

    // A listing shows the links, and no id.
    let topo = run_from("testdata/mi210.tree", "rocm-smi --showtopo").ok();
    let report = run_on(topo.as_bytes(), "check --rules 2 --json").json();
    assert!(entries(&report, "not_checked", "xgmi-hive").to_string().contains("xGMI errors"));
}

#[test]
fn a_link_that_has_grown_is_no_loss() {
    let narrow = |width| {
        let mut tree = Tree::testdata("v100");
        tree.set_pci(V100S[0], &format!("current_link_width={width}"));
        tree
    };
    let against = |now: &Tree, then: &Tree| {
        let baseline = saved(then.tar());
        severities(
            &now.json(&format!("check --baseline {}", baseline.path().display())),
            "baseline",
        )
    };
    assert_eq!(against(&narrow(16), &narrow(8)), json!([]));
    assert_eq!(against(&narrow(8), &narrow(16)), json!(["error"]));
}

#[test]
fn an_imported_value_differs_only_from_another_value() {
    let text = std::fs::read_to_string("testdata/listings/lspci.txt").unwrap();
    let listed = Machine::from_reader(text.as_bytes()).unwrap().topology().unwrap();
    let node_differences = |node| {
        let mut tree = Tree::default();
        tree.add_pci("pci0000:00/0000:00:02.0/0000:03:00.0", "10de:20b0", "030200", node);
        let differences = gputopo::compare::diff(&tree.topology(), &listed);
        let of_gpu0 =
            differences.iter().map(ToString::to_string).filter(|line| line.contains("GPU0"));
        of_gpu0.filter(|line| line.contains("NUMA node")).count()
    };
    assert_eq!([0, 1].map(node_differences), [0, 1]);
}

#[test]
fn a_cloud_vendors_file_may_name_a_few_gpus_that_the_instance_lacks() {
    let file = |buses: &[&str]| {
        let gpus: String = buses
            .iter()
            .map(|bus| format!("<pci busid=\"0000:{bus}:00.0\" class=\"0x030200\"/>"))
            .collect();
        format!(
            "<system version=\"1\"><cpu numaid=\"0\"><pci busid=\"ffff:ff:01.0\" class=\"0x060400\">{gpus}</pci></cpu></system>"
        )
    };
    let tree = Tree::testdata("v100");
    let list = tree.run_with(&file(&["18", "3b", "e0"]), "list --json").json();
    assert_eq!(list["gpus"].as_array().unwrap().len(), 4);
    tree.run_with(&file(&["18", "e0"]), "list").refused("no GPU at 0000:e0:00.0");
}

#[test]
fn a_jobs_output_is_matched_only_to_a_list_that_has_each_of_its_numbers() {
    let mut tree = Tree::testdata("v100");
    for node in ["nvidiactl", "nvidia0", "nvidia1"] {
        tree.set(format!("dev/{node}"), "");
    }
    let matched = |gpus: [u8; 2]| {
        let mut text = String::new();
        for gpu in gpus {
            text += &format!(
                "GPU {gpu}: Tesla V100-SXM2-32GB (UUID: GPU-REDACTED)\n\t Link 0: 25.781 GB/s\n"
            );
        }
        let links = tree.run_with(&text, "links --json").json();
        let has_links = |gpu: &&Value| gpu["links"][0]["active"] == true;
        links["gpus"]
            .as_array()
            .unwrap()
            .iter()
            .filter(has_links)
            .map(|gpu| gpu["label"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(matched([0, 1]), ["GPU2", "GPU3"]);
    assert!(matched([0, 2]).is_empty());
}

#[test]
fn gpus_that_cannot_be_partitioned_expect_no_partitions() {
    let (tree, _) = Spec { internals: 0, amd: true, ..Spec::server(1) }.build();
    assert!(tree.topology().gpus().all(|gpu| gpu.expected_partitions().is_none()));
}

#[test]
fn rccl_takes_an_unnumbered_node_for_node_0_and_nccl_does_not() {
    let type_of_pair = |amd| {
        let (mut tree, placed) =
            Spec { host_bridges: 1, nics: 0, internals: 0, amd, ..Spec::server(1) }.build();
        tree.set_pci(&placed[1].address, "numa_node=-1");
        tree.json("path GPU0 GPU1")["nccl"].take()
    };
    assert_eq!([true, false].map(type_of_pair), ["PHB", "SYS"]);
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

#[test]
fn eight_v100s_that_each_lack_a_link_are_all_short() {
    let (mut tree, placed) = Spec { nics: 0, internals: 0, ..Spec::server(1) }.build();
    for gpu in &placed {
        tree.set_pci(&gpu.address, "device=0x1db5");
    }
    let mut text = String::new();
    for gpu in 0..8 {
        text += &format!("GPU {gpu}: Tesla V100-SXM2-32GB (UUID: GPU-REDACTED)\n");
        for link in 0..5 {
            text += &format!("\t Link {link}: 25.781 GB/s\n");
        }
        text += "\t Link 5: <inactive>\n";
    }
    let report = tree.run_with(&text, "check --rules 2 --json").json();
    assert_eq!(severities(&report, "nvlink-down").as_array().unwrap().len(), 8, "{report}");
}

#[test]
fn partitions_are_summed_where_no_node_is_hidden() {
    let mut tree = Tree::default();
    let gpu = tree.add_pci("pci0000:00/0000:00:01.0/0000:01:00.0", "1002:74a1", "120000", 0);
    tree.bind(&gpu, "amdgpu").set_all(&gpu, "current_compute_partition=CPX");
    for die in 0..8 {
        let units = "simd_count 152, simd_per_cu 4, gfx_target_version 90402";
        tree.add_kfd_node(1 + die, &format!("{units}, domain 0, location_id {}", 0x100 + die));
    }
    assert_eq!(tree.topology().gpus().next().unwrap().compute_units(), Some(304));
}
