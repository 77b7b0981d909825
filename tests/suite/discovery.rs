//! Faults that other tools have had in finding GPUs, each from a public report.

use gputopo::testing::{Model, Server};
use serde_json::{Value, json};

use crate::common::machines::with_one_function;
use crate::common::tree::{KFD, MANIFEST};
use crate::common::{Tree, each};

/// A tree whose KFD has one CPU node, and then a GPU node for each of `gpus`.
pub fn kfd(gpus: &[&str]) -> Tree {
    let mut tree = Tree::default();
    tree.add_kfd_node(0, "simd_count 0");
    for (id, properties) in (1..).zip(gpus) {
        tree.add_kfd_node(id, &format!("simd_count 8, location_id {}, {properties}", id << 8));
    }
    tree
}

/// Makes a KFD node answer EPERM, as a device cgroup does and as a capture records it.
pub fn hide(tree: &mut Tree, node: u32) {
    let faults: serde_json::Map<_, _> = ["properties", "gpu_id"]
        .iter()
        .map(|name| (format!("/{KFD}/{node}/{name}"), json!({"cause": "denied", "errno": 1})))
        .collect();
    let sections = json!({"topology": {}, "view": {}, "health": {}});
    tree.set(MANIFEST, json!({"format": 1, "sections": sections, "faults": faults}).to_string());
}

#[test]
fn a_hidden_kfd_node_is_hidden_not_missing() {
    let mut tree = Tree::testdata("mi210");
    hide(&mut tree, 2);
    let list = tree.json("list");
    assert_eq!(list["hidden_kfd_nodes"], json!([2]));
    assert_eq!(
        each(&list["gpus"], "/state"),
        json!(["ready", "ready", "ready", "hidden", "ready", "ready", "ready", "ready"])
    );
    assert_eq!(
        tree.json("links")["gpus"][0]["links"].as_array().unwrap().len(),
        3,
        "the link to it is kept"
    );
    assert_eq!(tree.run("check").code, 0);
}

#[test]
fn kfd_nodes_sort_as_numbers() {
    let list = kfd(&["gfx_target_version 90010"; 11]).json("list");
    assert_eq!(each(&list["gpus"], "/partitions/0/kfd_node"), json!((1..=11).collect::<Vec<_>>()));
}

#[test]
fn partitions_belong_to_the_function_that_exists() {
    let mut tree = kfd(&[]);
    tree.add_pci("pci0001:00/0001:00:01.0/0001:02:00.0", "1002:74a0", "120000", 1);
    tree.add_pci("pci0002:00/0002:00:01.0/0002:02:00.0", "1002:74a0", "120000", 2);
    for (id, domain, location) in [(1, 1, 512), (2, 1, 513), (3, 1, 514), (4, 2, 512)] {
        tree.add_kfd_node(
            id,
            &format!(
                "simd_count 8, gfx_target_version 90402, domain {domain}, location_id {location}"
            ),
        );
    }
    // A partition's DRM nodes are platform devices, and no GPUs.
    tree.link("sys/class/drm/renderD162", "sys/devices/platform/amdgpu_xcp.29/drm/renderD162")
        .set("sys/devices/platform/amdgpu_xcp.29/drm/renderD162/dev", "226:162");
    let gpus = &tree.json("list")["gpus"];
    assert_eq!(
        (each(gpus, "/address"), each(gpus, "/numa_node")),
        (json!(["0001:02:00.0", "0002:02:00.0"]), json!([1, 2]))
    );
    assert_eq!(each(&gpus[0]["partitions"], "/id"), json!([0, 1, 2]));
}

#[test]
fn each_partition_has_the_card_node_beside_its_render_node() {
    let mut tree = kfd(&[]);
    tree.add_pci("pci0001:00/0001:00:01.0/0001:02:00.0", "1002:74a1", "120000", 0);
    // Another driver's card can take a number in between, so no sum gives one from the other.
    let devices = [
        ("pci0001:00/0001:00:01.0/0001:02:00.0", 1, 128),
        ("platform/amdgpu_xcp_0", 3, 129),
        ("platform/amdgpu_xcp_1", 4, 130),
    ];
    for (id, (device, card, render)) in (1..).zip(devices) {
        let place = format!("domain 1, location_id {}, drm_render_minor {render}", 511 + id);
        tree.add_kfd_node(id, &format!("simd_count 8, gfx_target_version 90402, {place}"));
        for node in [format!("card{card}"), format!("renderD{render}")] {
            let dir = format!("sys/devices/{device}/drm/{node}");
            tree.link(format!("sys/class/drm/{node}"), &dir);
            tree.link(format!("{dir}/device"), &format!("sys/devices/{device}"));
        }
    }
    let topology = tree.topology();
    let gpu = topology.gpus().next().unwrap();
    let cards: Vec<_> =
        gpu.partitions().iter().map(|part| part.card_node().unwrap().path()).collect();
    assert_eq!(cards, ["/dev/dri/card1", "/dev/dri/card3", "/dev/dri/card4"]);
    assert_eq!(gpu.device_nodes().count(), 6);
}

#[test]
fn minor_and_stepping_are_hex_digits_of_the_target() {
    let tree = kfd(&[
        "gfx_target_version 90010",
        "gfx_target_version 90402",
        "gfx_target_version 100306",
        "gfx_target_version 110501",
    ]);
    let gpus = &tree.json("list")["gpus"];
    assert_eq!(each(gpus, "/arch"), json!(["gfx90a", "gfx942", "gfx1036", "gfx1151"]));
    assert_eq!(each(gpus, "/integrated"), json!([false, false, true, true]));
}

#[test]
fn an_apus_three_memory_sizes_are_all_shown_and_never_summed() {
    let mut tree = kfd(&["gfx_target_version 110501"]);
    let dir = tree.add_pci("pci0000:00/0000:00:08.1/0000:01:00.0", "1002:1586", "038000", -1);
    tree.set_all(&dir, "mem_info_vram_total=536870912; mem_info_gtt_total=118111600640");
    tree.set(
        format!("{KFD}/1/mem_banks/0/properties"),
        "heap_type 1\nsize_in_bytes 118111600640\n",
    );
    let gpu = &tree.json("list")["gpus"][0];
    assert_eq!(
        json!([gpu["memory_bytes"], gpu["vram_bytes"], gpu["gtt_bytes"]]),
        json!([118_111_600_640u64, 536_870_912, 118_111_600_640u64])
    );
}

#[test]
fn a_gpu_without_a_compute_node_differs_from_one_without_a_driver() {
    let mut tree = kfd(&[]);
    for (bus, driver) in [(5, Some("amdgpu")), (6, None), (7, Some("vfio-pci"))] {
        let dir = tree.add_pci(
            &format!("pci0000:00/0000:00:0{bus}.0/0000:0{bus}:00.0"),
            "1002:67df",
            "030000",
            0,
        );
        driver.map(|driver| tree.bind(&dir, driver));
    }
    assert_eq!(
        each(&tree.json("list")["gpus"], "/state"),
        json!(["no-compute", "no-driver", "passthrough"])
    );
    assert!(tree.run("list").ok().contains("dmesg"));
    assert_eq!(
        tree.remove("sys/devices/virtual").json("list")["gpus"][0]["state"],
        json!(null),
        "a missing view proves nothing"
    );
}

#[test]
fn five_digit_domains_load_and_nvml_addresses_are_found() {
    let mut tree = Tree::testdata("v100");
    tree.add_pci("pci0000:00/0000:00:0e.0/pci10001:80/10001:80:05.0", "144d:a808", "010802", 0);
    let path = tree.json("path 00000000:3B:00.0 10001:80:05.0");
    assert_eq!(
        (&path["from"]["label"], &path["to"]["address"], &path["pci"]),
        (&json!("GPU1"), &json!("10001:80:05.0"), &json!("NODE"))
    );
}

#[test]
fn a_flat_virtual_machine_says_that_the_layout_is_hidden() {
    let mut tree = Tree::default();
    tree.set_all("sys/devices/system/node", "node0/cpulist=0-3; node1/cpulist=4-7");
    for bus in 1..=2 {
        tree.add_pci(&format!("pci0000:00/0000:00:0{bus}.0"), "1b36:000c", "060400", -1);
        let dir = tree.add_pci(
            &format!("pci0000:00/0000:00:0{bus}.0/0000:0{bus}:00.0"),
            "10de:2330",
            "030200",
            -1,
        );
        tree.bind(&dir, "nvidia").set_all(&dir, "local_cpulist=0-7");
    }
    assert!(tree.run("matrix").ok().contains("hypervisor hides"));
    assert!(tree.run("plan").err.contains("guess"));
    let gpu = &tree.json("list")["gpus"][0];
    assert_eq!((&gpu["numa_node"], &gpu["cpus"]), (&json!(null), &json!(null)));
    assert!(!Tree::testdata("mi210").topology().layout_is_hidden());
}

#[test]
fn gpus_are_told_by_vendor_and_class_together() {
    let mut tree = Tree::default();
    let functions = [
        ("102b:0534", "030000"),
        ("10de:20f1", "030200"),
        ("1a03:2000", "030000"),
        ("1002:740f", "038000"),
        ("1002:74a5", "120000"),
        ("10de:22a3", "068000"),
        ("10de:1aef", "040300"),
    ];
    for (bus, (ids, class)) in (1..).zip(functions) {
        tree.add_pci(&format!("pci0000:00/0000:00:0{bus}.0/0000:0{bus}:00.0"), ids, class, 0);
    }
    assert_eq!(
        each(&tree.json("dump")["functions"], "/role"),
        json!(["display", "gpu", "display", "gpu", "gpu", "nvswitch", "other"])
    );
    assert_eq!(tree.topology().gpus().count(), 3);
}

#[test]
fn the_device_minor_is_not_the_index() {
    let gpus = &Tree::testdata("v100").json("list")["gpus"];
    assert_eq!(
        (each(gpus, "/minor"), &gpus[0]["device_nodes"]),
        (json!([2, 3, 0, 1]), &json!(["/dev/nvidia2"]))
    );
}

#[test]
fn the_slot_is_read_above_the_cards_own_bridge() {
    let mut radeon = Tree::testdata("mi210");
    radeon
        .set_pci("03:00.0", "current_link_speed=32.0 GT/s PCIe")
        .set_pci("01:00.0", "current_link_width=8");
    assert_eq!(radeon.json("list")["gpus"][0]["slot_link"], json!({"mt_s": 16000, "width": 8}));
    assert_eq!(radeon.json("path GPU0 GPU1")["narrowest"]["device"], "0000:01:00.0");

    // Intel Arc's inner hops claim Gen1 x1, so the least of all hops would be wrong.
    let (mut arc, mut path) = (Tree::default(), "pci0000:00".to_owned());
    for (address, class, speed, width) in [
        ("00:01.0", "060400", 16.0, 16),
        ("01:00.0", "060400", 16.0, 16),
        ("02:01.0", "060400", 2.5, 1),
        ("03:00.0", "030000", 2.5, 1),
    ] {
        path += &format!("/0000:{address}");
        let dir = arc.add_pci(&path, "8086:56a0", class, 0);
        arc.set_all(
            &dir,
            &format!("current_link_speed={speed} GT/s PCIe; current_link_width={width}"),
        );
    }
    assert_eq!(arc.json("list")["gpus"][0]["slot_link"], json!({"mt_s": 16000, "width": 16}));
}

#[test]
fn wsl2_is_not_a_machine_without_gpus() {
    let mut tree = Tree::default();
    tree.add_pci("pci8a6e:00/8a6e:00:00.0", "1414:008e", "030200", -1);
    assert_eq!(tree.run("list").ok(), "No GPUs.\n");
    tree.set("dev/dxg", "").run("list").refused("WSL2");
}

#[test]
fn sparse_and_cpu_less_nodes_are_kept() {
    let mut tree = Tree::testdata("v100");
    tree.set_all(
        "sys/devices/system/node",
        "online=0-1,250; node250/cpulist=; node0/distance=10 21 80; node1/distance=21 10 40; \
         node250/distance=80 40 10",
    );
    tree.set_pci("18:00.0", "numa_node=250; local_cpulist=");
    let topology = tree.topology();
    let node = &topology.numa_nodes().unwrap()[2];
    assert_eq!(
        (node.id().get(), node.cpus().unwrap().len(), node.distance("1".parse().unwrap())),
        (250, 0, Some(40))
    );
    assert_eq!(
        tree.json("plan")["ranks"][0]["numa_node"],
        1,
        "it binds to the nearest node that has CPUs"
    );
}

#[test]
fn an_odd_rdma_device_costs_only_itself() {
    let mut tree = Tree::testdata("v100");
    tree.add_rdma("sys/devices/virtual", "siw_eth0");
    let subfunction = format!("{}/mlx5_core.sf.2", tree.pci("5e:00.1"));
    tree.add_rdma(&subfunction, "mlx5_9")
        .set(format!("{subfunction}/infiniband/mlx5_9/ports/1/rate"), "");
    let matrix = tree.json("matrix");
    assert_eq!(
        matrix["labels"].as_array().unwrap()[4..],
        ["mlx5_0", "mlx5_1", "mlx5_9", "siw_eth0"]
    );
    assert_eq!(
        each(&matrix["cells"][0], "/pci"),
        json!(["X", "NODE", "SYS", "SYS", "NODE", "NODE", "NODE", null])
    );
    assert_eq!(tree.json("list")["nics"][2]["ports"][0]["mbit_s"], json!(null));
}

#[test]
fn bonds_and_vlans_lead_to_their_function() {
    let mut tree = Tree::testdata("v100");
    let lowest = format!("{}/net/eno1", tree.pci("01:00.0"));
    tree.link("sys/class/net/bond0/lower_eno1", &lowest)
        .link("sys/class/net/bond0.192/lower_bond0", "sys/class/net/bond0");
    assert_eq!(tree.json("path GPU0 bond0.192")["to"]["address"], "0000:01:00.0");
}

#[test]
fn a_tunnel_and_a_cpus_package_have_no_link_figures() {
    let mut tree = Tree::testdata("v100");
    tree.set_pci("17:00.0", "current_link_speed=2.5 GT/s; max_link_speed=2.5 GT/s");
    assert_eq!(tree.json("path GPU0 GPU1")["narrowest"]["link"]["mt_s"], 2500);
    tree.set_pci("17:00.0", "vendor=0x1022; device=0x14ef").set_pci("86:00.0", "device=0x2342");
    assert_eq!(tree.json("path GPU0 GPU1")["narrowest"], Value::Null);
    assert_eq!(tree.json("list")["gpus"][2]["slot_link"], Value::Null);
}

#[test]
fn what_is_not_supported_is_named() {
    assert!(
        with_one_function("1da3:1020", "120000")
            .0
            .run("list")
            .ok()
            .contains("0000:01:00.0: an Intel Gaudi")
    );
    let (mut jetson, _) = with_one_function("144d:a808", "010802");
    jetson.set("sys/bus/platform/devices/17000000.gpu/uevent", "OF_COMPATIBLE_0=nvidia,ga10b\n");
    assert!(jetson.run("matrix").ok().contains("17000000.gpu: a Tegra GPU"));
}

#[test]
fn an_old_apu_on_a_root_bus_is_no_virtual_machine() {
    let mut tree = Tree::default();
    tree.add_pci("pci0000:00/0000:00:01.0", "1002:9901", "030000", 0);
    assert!(!tree.topology().layout_is_hidden());
}

#[test]
fn gpus_that_cannot_be_partitioned_expect_no_partitions() {
    let tree = Tree::made_up(&Server::new(Model::Mi210));
    assert!(tree.topology().gpus().all(|gpu| gpu.expected_partitions().is_none()));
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
