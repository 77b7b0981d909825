//! What the join makes of sources that are partial, or that overlap.

use gputopo::gpu::Peer;
use gputopo::{Basis, Field, GpuState, LinkKind, Topology, Unknown};

use crate::common::Tree;
use crate::discovery::{hide, kfd};
use crate::sketch::{A100_SXM, L40S, MI210, Sketch, V100_SXM, uuid};

fn nvlinks(topology: &Topology, from: &str, to: &str) -> Option<u32> {
    topology.route(topology.find(from).unwrap(), topology.find(to).unwrap()).link()?.count
}

fn states(tree: &Tree) -> Vec<Option<GpuState>> {
    tree.topology().gpus().map(|gpu| gpu.state()).collect()
}

#[test]
fn the_status_of_the_links_overrules_a_matrix_that_claims_more() {
    let joined = |id, links, each, active: &[usize]| {
        let mut sketch = Sketch::with_gpus(id, 4);
        let topology = sketch.nvlinks(|_, _| each).active_links(links, active).topology();
        assert_eq!(nvlinks(&topology, "GPU0", "GPU1"), nvlinks(&topology, "GPU1", "GPU0"));
        assert_eq!(nvlinks(&topology, "GPU1", "GPU2"), Some(each));
        (nvlinks(&topology, "GPU0", "GPU1"), topology.warnings().len())
    };
    assert_eq!(joined(V100_SXM, 6, 2, &[6; 4]), (Some(2), 0));
    // In a mesh there is no telling whose link is down, unless all are.
    assert_eq!(joined(V100_SXM, 6, 2, &[5, 6, 6, 6]), (None, 1));
    assert_eq!(joined(V100_SXM, 6, 2, &[0, 6, 6, 6]).1, 1);
    assert_eq!(joined(A100_SXM, 12, 12, &[12; 4]), (Some(12), 0));
    assert_eq!(joined(A100_SXM, 12, 12, &[10, 12, 12, 12]), (Some(10), 1));
}

#[test]
fn switches_of_a_gpus_own_generation_give_it_all_of_its_links_while_none_is_gone() {
    let to_switches = |id, switch: &str, count| {
        let mut sketch = Sketch::with_gpus(id, 2);
        let root = sketch.root(0);
        for _ in 0..count {
            sketch.device(&root, switch, "068000");
        }
        let topology = sketch.topology();
        topology.gpus().next().unwrap().edge(Peer::Nvswitch).map(|link| link.count)
    };
    assert_eq!(to_switches(A100_SXM, "10de:1af1", 6), Some(Some(12)));
    assert_eq!(to_switches(A100_SXM, "10de:1af1", 5), Some(None));
    assert_eq!(to_switches(A100_SXM, "10de:22a3", 4), None);
    assert_eq!(to_switches("10de:20b5", "10de:1af1", 6), None);
}

#[test]
fn the_far_ends_of_links_make_edges_and_show_which_pairs_have_none() {
    let with_ends = |ends: [&str; 3]| {
        let mut text = format!("GPU 0: Graphics Device (UUID: {})\n", uuid(0));
        for (link, end) in ends.iter().enumerate() {
            text += &format!("\t Link {link}: Remote Device 00000000:{end}:00.0: Link 0\n");
        }
        let topology = Sketch::with_gpus(V100_SXM, 4).import(text).topology();
        let gpu = topology.gpus().next().unwrap();
        let links = gpu.fabric_links().unwrap();
        assert_eq!(links.len(), 6);
        assert_eq!(links[2].peer_address.unwrap().to_string(), format!("0000:{}:00.0", ends[2]));
        assert_eq!((links[2].active, links[3].active), (Some(true), None));
        (nvlinks(&topology, "GPU0", "GPU1"), gpu.edges_are_complete())
    };
    assert_eq!(with_ends(["02", "02", "03"]), (Some(2), true));
    assert_eq!(with_ends(["02", "03", "77"]), (Some(1), true));
    // Devices that are out of view may be switches.
    assert_eq!(with_ends(["77", "78", "79"]), (None, false));
}

#[test]
fn of_two_lists_of_links_the_worse_stands_in_either_order() {
    for lists in [[[6, 6], [4, 6]], [[4, 6], [6, 6]]] {
        let mut sketch = Sketch::with_gpus(V100_SXM, 2);
        let topology = sketch.active_links(6, &lists[0]).active_links(6, &lists[1]).topology();
        let active: Vec<_> = topology.gpus().map(|gpu| gpu.active_links()).collect();
        assert_eq!(active, [Some(4), Some(6)]);
    }
}

#[test]
fn a_gpu_without_nvlink_has_no_link_and_no_matrix_can_give_it_one() {
    let sketch = Sketch::with_gpus(L40S, 2);
    let topology = sketch.topology();
    let link =
        topology.route(topology.find("GPU0").unwrap(), topology.find("GPU1").unwrap()).link();
    assert_eq!(link.map(|link| (link.kind, link.basis)), Some((LinkKind::None, Basis::Inferred)));
    let matrix = "\tGPU0\tGPU1\tCPU Affinity\nGPU0\t X \tNV1\t0-3\nGPU1\tNV1\t X \t0-3\n";
    sketch.tree.run_with(matrix, "list").refused("GPU0 has 0 NVLinks");
}

#[test]
fn a_missing_numa_node_is_inferred_from_the_cpus_and_a_disclaimed_one_is_not() {
    let placed = |node: Option<&str>, cpus: &str| {
        let mut sketch = Sketch::with_gpus(L40S, 1);
        sketch.set_gpu(0, &format!("local_cpulist={cpus}; numa_node={}", node.unwrap_or("")));
        if node.is_none() {
            sketch.tree.remove(&format!("{}/numa_node", sketch.tree.pci("01:00.0")));
        }
        let topology = sketch.topology();
        let gpu = topology.gpus().next().unwrap();
        (gpu.numa_node().map(|node| node.get()), gpu.cpus().map(ToString::to_string))
    };
    assert_eq!(placed(None, "8-11"), (Some(2), Some("8-11".into())));
    assert_eq!(placed(None, "8-9"), (None, Some("8-9".into())));
    assert_eq!(placed(None, "0-15"), (None, None));
    assert_eq!(placed(Some("-1"), "8-11"), (None, None));
    assert_eq!(placed(Some("3"), "12-19"), (Some(3), Some("12-15".into())));

    let mut one_node = Sketch::with_gpus(L40S, 1);
    one_node.set_gpu(0, "numa_node=-1");
    for node in 1..4 {
        one_node.tree.remove(&format!("sys/devices/system/node/node{node}"));
    }
    assert_eq!(
        one_node.topology().gpus().next().unwrap().basis(Field::NumaNode),
        Ok(Basis::Inferred)
    );
}

#[test]
fn a_gpu_is_lent_out_by_its_host_driver_or_by_a_virtual_function_that_a_guest_has() {
    let with_drivers = |own: &str, of_virtual: &str| {
        let mut sketch = Sketch::with_gpus(MI210, 2);
        let parent = sketch.tree.pci("01:00.0");
        let path = parent.replace("sys/devices/", "").replace("01:00.0", "01:02.0");
        let function = sketch.tree.add_pci(&path, "1002:7410", "030200", 0);
        sketch.tree.link(format!("{function}/physfn"), &parent);
        states(sketch.tree.bind(&parent, own).bind(&function, of_virtual))
    };
    assert_eq!(with_drivers("gim", "amdgpu"), [Some(GpuState::Passthrough), None]);
    assert_eq!(with_drivers("amdgpu", "vfio-pci"), [Some(GpuState::Passthrough), None]);
    assert_eq!(with_drivers("radeon", "amdgpu"), [Some(GpuState::NoCompute), None]);
}

#[test]
fn gpus_without_a_kfd_node_are_hidden_only_if_there_is_a_hidden_node_for_each() {
    let with_gpus = |count| {
        let mut tree = Sketch::with_gpus(MI210, count).tree;
        tree.add_kfd_node(0, "simd_count 0").add_kfd_node(1, "simd_count 8, location_id 256");
        hide(tree.add_kfd_node(2, "simd_count 8, location_id 512"), 2);
        states(&tree)
    };
    assert_eq!(with_gpus(2), [Some(GpuState::Ready), Some(GpuState::Hidden)]);
    assert_eq!(with_gpus(3), [Some(GpuState::Ready), None, None]);
}

#[test]
fn a_gpu_that_its_driver_lists_is_a_warning_where_pci_has_another_vendors_device() {
    let warnings =
        |files| Sketch::with_gpus(L40S, 1).set_gpu(0, files).topology().warnings().to_vec();
    assert_eq!(warnings(""), []);
    assert!(warnings("vendor=0x8086")[0].message().contains("another vendor's device"));
}

#[test]
fn without_a_class_a_gpu_is_told_by_its_product_and_a_switch_is_none() {
    let gpus = |id| {
        let mut sketch = Sketch::new();
        let root = sketch.root(0);
        let dir = sketch.device(&root, id, "030200");
        sketch.tree.remove(&format!("{}/class", sketch.tree.pci(&dir))).topology().gpus().count()
    };
    assert_eq!([L40S, "10de:22a3", "15b3:101b"].map(gpus), [1, 0, 0]);
}

#[test]
fn a_tunnels_link_is_a_placeholder_only_at_its_fixed_speed() {
    let has_link = |removable: &str, speed: &str, maximum: &str| {
        let mut sketch = Sketch::with_gpus(L40S, 1);
        let files = format!(
            "removable={removable}; current_link_speed={speed} GT/s PCIe; \
             max_link_speed={maximum} GT/s PCIe"
        );
        sketch
            .set("00:01.0", &files)
            .set_gpu(0, &files)
            .topology()
            .gpus()
            .next()
            .unwrap()
            .slot_link()
            .is_some()
    };
    assert!(!has_link("removable", "2.5", "2.5"));
    assert!(has_link("removable", "2.5", "8.0") && has_link("removable", "8.0", "8.0"));
    assert!(has_link("fixed", "2.5", "2.5"));
}

/// MI300s with a node at each of these locations.
fn partitioned(locations: &[u32]) -> Tree {
    let mut tree = kfd(&[]);
    for (id, location) in (1..).zip(locations) {
        let units = "simd_count 152, simd_per_cu 4, gfx_target_version 90402";
        tree.add_kfd_node(id, &format!("{units}, location_id {location}, unique_id {id}"));
    }
    tree
}

#[test]
fn a_missing_partition_leaves_a_gap_and_withdraws_its_gpus_totals() {
    let topology = partitioned(&[256, 257, 258, 512, 514]).topology();
    let [whole, short] = [0, 1].map(|position| topology.gpus().nth(position).unwrap());
    let ids: Vec<_> = short.partitions().iter().map(|partition| partition.id().get()).collect();
    assert_eq!(ids, [0, 2]);
    assert_eq!((whole.compute_units(), short.compute_units()), (Some(114), None));
    assert_eq!(short.basis(Field::Memory), Err(Unknown::Absent));
    let warnings: Vec<_> = topology.warnings().iter().map(|warning| warning.message()).collect();
    assert!(warnings.contains(&"GPU1 has 2 partitions, where 3 are expected"), "{warnings:?}");

    // Older kernels give every partition the same location, and one GPU has no peer to go by.
    let topology = partitioned(&[256, 256]).topology();
    let gpu = topology.gpus().next().unwrap();
    assert_eq!((gpu.partitions()[1].id().get(), gpu.expected_partitions()), (1, None));
}

#[test]
fn a_second_node_of_a_gpu_that_cannot_be_partitioned_is_left_out_with_a_warning() {
    let mut tree = kfd(&["gfx_target_version 90010"]);
    let topology =
        tree.add_kfd_node(2, "simd_count 8, location_id 256, gfx_target_version 90010").topology();
    assert_eq!(topology.gpus().next().unwrap().partitions().len(), 1);
    assert!(topology.warnings().iter().any(|warning| warning.message().contains("same address")));
}

#[test]
fn a_matrix_from_inside_a_job_is_placed_on_the_gpus_that_the_job_may_open() {
    let mut sketch = Sketch::with_gpus(V100_SXM, 4);
    sketch.tree.set("dev/nvidia1", "").set("dev/nvidia3", "");
    let matrix = "\tGPU0\tGPU1\tCPU Affinity\nGPU0\t X \tNV2\t0-3\nGPU1\tNV2\t X \t0-3\n";
    let topology = sketch.import(matrix).topology();
    assert_eq!(nvlinks(&topology, "GPU1", "GPU3"), Some(2));
    assert_eq!(nvlinks(&topology, "GPU0", "GPU1"), None);
    sketch.tree.remove("dev").run_with(matrix, "list").refused("has 2 GPUs, and the machine 4");
}

#[test]
fn saved_output_alone_says_what_it_cannot_show_and_what_to_ask_for() {
    let note = |name: &str| {
        let topology = gputopo::Machine::open(format!("testdata/listings/{name}"))
            .unwrap()
            .topology()
            .unwrap();
        let mut messages = topology.warnings().iter().map(|warning| warning.message());
        messages.find(|message| message.starts_with("this input cannot show")).unwrap().to_owned()
    };
    let notes = ["nccl.xml", "lspci.txt", "dmesg.txt"].map(note);
    let have = |words: &str| notes.each_ref().map(|note| note.contains(words));
    assert_eq!(have("devices outside the job"), [true, false, false]);
    assert_eq!(have("`gputopo capture`"), [true; 3]);
    assert!(have("`sudo lspci -nnvvv`")[2] && have("which RDMA device is where")[1]);
}

#[test]
fn a_gpu_has_no_link_to_its_cpu_only_where_none_could_be_out_of_view() {
    let to_host = |sketch: &Sketch| {
        let topology = sketch.topology();
        let (gpu, node) =
            (topology.find("GPU0").unwrap(), topology.find_endpoint("numa0").unwrap());
        topology.route(gpu, node).link().map(|link| link.kind)
    };
    let (mut nvidia, mut amd) = (Sketch::with_gpus(V100_SXM, 1), Sketch::with_gpus(MI210, 1));
    assert_eq!(to_host(&nvidia), Some(LinkKind::None));
    assert_eq!(to_host(nvidia.other_cpu("ppc64le")), None);
    assert_eq!(to_host(&amd), None);
    assert_eq!(to_host(amd.kfd(&[0]).other_cpu("ppc64le")), Some(LinkKind::None));
}

#[test]
fn the_two_bridges_above_a_gpu_are_its_own_only_if_both_are_its_vendors() {
    let has_own_switch = |upper: &str, lower: &str| {
        let mut sketch = Sketch::new();
        let root = sketch.root(0);
        let switch = sketch.switch(&root);
        sketch.gpu(&switch, MI210);
        sketch.set("01:00.0", &format!("vendor=0x{upper}; current_link_width=8"));
        let topology = sketch.set("02:03.0", &format!("vendor=0x{lower}")).topology();
        topology.gpus().next().unwrap().slot_link().unwrap().width.unwrap().get() == 8
    };
    assert!(has_own_switch("1002", "1002"));
    assert!(!has_own_switch("1002", "10b5") && !has_own_switch("10b5", "1002"));
}

#[test]
fn saved_output_beside_the_machines_own_files_asks_for_nothing_more() {
    let log = "[  100.000000] NVRM: Xid (PCI:0000:01:00): 13, pid=1, Graphics Exception\n";
    assert_eq!(Sketch::with_gpus(L40S, 1).import(log).topology().warnings(), []);
}

#[test]
fn a_kfd_node_belongs_to_the_gpu_at_its_very_address_before_function_zero() {
    let mut tree = kfd(&[]);
    let dir = tree.add_pci("pci0000:00/0000:00:01.0/0000:01:00.1", "1002:74a1", "120000", 0);
    let node = "simd_count 152, gfx_target_version 90402, location_id 257";
    assert_eq!(states(tree.bind(&dir, "amdgpu").add_kfd_node(1, node)), [Some(GpuState::Ready)]);
}

#[test]
fn an_intel_gpu_is_ready_with_a_render_node_and_not_with_a_card_node_alone() {
    let with_node = |name: &str| {
        let mut tree = Tree::default();
        let dir = tree.add_pci("pci0000:00/0000:00:01.0/0000:01:00.0", "8086:0bd5", "038000", 0);
        let node = format!("{dir}/drm/{name}");
        tree.bind(&dir, "i915").link(format!("sys/class/drm/{name}"), &node);
        states(tree.link(format!("{node}/device"), &dir))[0] == Some(GpuState::Ready)
    };
    assert_eq!(["renderD128", "card0"].map(with_node), [true, false]);
}
