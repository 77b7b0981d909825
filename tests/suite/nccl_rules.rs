//! Each of NCCL's rules at its boundary. The figures are those of its `graph/` code.

use gputopo::Health;
use gputopo::nccl::PathType::{self, *};
use gputopo::nccl::{self, Pair, Prediction};

use crate::common::Tree;
use crate::common::tree::config_space;
use crate::sketch::{A100_SXM, L40S, MI210, Sketch, view};

fn predict(sketch: &Sketch, variables: &str) -> Prediction {
    nccl::predict(&sketch.topology(), &view(variables), &Health::default())
}

fn from_gpu0(sketch: &Sketch, variables: &str, to: &str) -> Pair {
    let mut pairs = predict(sketch, variables).pairs.into_iter();
    pairs.find(|pair| pair.from == "GPU0" && pair.to == to).unwrap()
}

/// The numbers of each GPU's NICs.
fn picks(sketch: &Sketch) -> Vec<String> {
    let gpus = predict(sketch, "").gpus.into_iter();
    gpus.map(|gpu| gpu.nics.unwrap().join(" ").replace("mlx5_", "")).collect()
}

/// A GPU that shares a switch with `mlx5_0`, and a much faster `mlx5_1` on `far_node`.
fn near_and_far(near_gigabits: u32, far_node: i32) -> Sketch {
    let mut sketch = Sketch::new();
    let root = sketch.root(0);
    let switch = sketch.switch(&root);
    sketch.gpu(&switch, L40S);
    sketch.nic(&switch, near_gigabits);
    let far = sketch.root(far_node);
    sketch.nic(&far, 800);
    sketch
}

#[test]
fn bandwidth_decides_before_type_and_a_slot_carries_what_its_generation_allows() {
    for (speed, lanes, loses, wins) in [
        ("2.5", 16, 23, 24),
        ("5.0", 16, 47, 48),
        ("8.0", 16, 95, 96),
        ("16.0", 4, 47, 48),
        ("32.0", 8, 191, 192),
    ] {
        let pick = |near| {
            let mut sketch = near_and_far(near, 0);
            let link = format!("max_link_speed={speed} GT/s PCIe; max_link_width={lanes}");
            picks(sketch.set(&sketch.nics[1].clone(), &link)).remove(0)
        };
        assert_eq!([loses, wins].map(pick), ["1", "0"], "{speed} x{lanes}");
    }
}

#[test]
fn the_way_between_nodes_carries_what_the_cpu_model_allows() {
    let is_limit = |gigabytes: u32, cpu: &dyn Fn(&mut Sketch) -> &mut Sketch| {
        let pick = |near| picks(cpu(&mut near_and_far(near, 2))).remove(0);
        [8 * gigabytes - 1, 8 * gigabytes].map(pick) == ["1", "0"]
    };
    for (model, gigabytes) in [(0x4f, 6), (0x55, 10), (0x6a, 10), (0x8f, 22), (0xcf, 40)] {
        assert!(is_limit(gigabytes, &|sketch| sketch.x86("GenuineIntel", 6, model)), "{model:x}");
    }
    assert!(is_limit(16, &|sketch| sketch.x86("AuthenticAMD", 25, 1)));
    assert!(is_limit(6, &|sketch| sketch.x86("CentaurHauls", 7, 0x5b)));
    assert!(is_limit(32, &|sketch| sketch.other_cpu("ppc64le")));
    assert!(is_limit(6, &|sketch| sketch.other_cpu("aarch64")));
}

#[test]
fn a_switchs_narrow_uplink_slows_only_the_routes_that_cross_it() {
    let mut sketch = near_and_far(100, 0);
    assert_eq!(picks(&sketch), ["1"]);
    assert_eq!(picks(sketch.set("0000:01:00.0", "max_link_width=2")), ["0"]);
}

#[test]
fn gpus_that_share_nics_start_at_their_index_with_its_bits_reversed() {
    for (gpus, nics, expected) in [
        (4, 4, &["0", "2", "1", "3"][..]),
        (2, 4, &["0 1", "2 3"]),
        (4, 2, &["0", "1", "0", "1"]),
        (3, 3, &["0", "1", "2"]),
        (2, 3, &["0 1", "1 2"]),
        (4, 3, &["0", "1", "2", "0"]),
    ] {
        let mut sketch = Sketch::with_gpus(L40S, gpus);
        let root = sketch.root(0);
        for _ in 0..nics {
            sketch.nic(&root, 200);
        }
        assert_eq!(picks(&sketch), expected);
    }
}

/// The type from a GPU on the first of some nested Broadcom switches to one on the last.
fn through_broadcom(device: &str, subsystems: &[&str]) -> Option<PathType> {
    let mut sketch = Sketch::new();
    let mut bus = sketch.root(0);
    for (level, subsystem) in subsystems.iter().enumerate() {
        bus = sketch.switch(&bus);
        sketch.set(&bus.upstream, &format!("vendor=0x1000; device=0x{device}"));
        if let Some((vendor, device)) = subsystem.split_once(':') {
            let files = format!("subsystem_vendor=0x{vendor}; subsystem_device=0x{device}");
            sketch.set(&bus.upstream, &files);
        }
        if level == 0 {
            sketch.gpu(&bus, L40S);
        }
    }
    sketch.gpu(&bus, L40S);
    from_gpu0(&sketch, "", "GPU1").pci
}

#[test]
fn nested_broadcom_switches_are_one_where_their_subsystems_say_so() {
    for (device, subsystems, expected) in [
        ("c010", &["1000:a096", "1000:a064"][..], Some(Pix)),
        ("c010", &["1000:a096", "1000:1003"], Some(Pxb)),
        ("c010", &["1028:a096", "1000:a096"], Some(Pxb)),
        ("c010", &["1000:a096", "1028:a096"], Some(Pxb)),
        ("c010", &["1000:a096"; 3], Some(Pxb)),
        ("c030", &["1000:0072", "1000:1003"], Some(Pix)),
        ("c030", &["1000:a096", "1000:a096"], Some(Pxb)),
        ("c012", &["1000:0072", "1000:1003"], Some(Pxb)),
        // With no subsystem in view, the answer is known only where merging could not change it.
        ("c010", &[""], Some(Pix)),
        ("c010", &[""; 2], None),
        ("c010", &[""; 3], Some(Pxb)),
    ] {
        assert_eq!(through_broadcom(device, subsystems), expected, "{device} {subsystems:?}");
    }
}

#[test]
fn a_nic_is_placed_at_the_first_device_of_its_bus_or_else_on_the_first_node() {
    let to_nic = |node_of_first: Option<i32>| {
        let mut sketch = Sketch::with_gpus(L40S, 1);
        sketch.tree.add_nic("pci0000:80/0000:80:10.0", 1, "mlx5_0", "link_layer=InfiniBand");
        if let Some(node) = node_of_first {
            sketch.tree.add_pci("pci0000:80/0000:80:00.0", "8086:1237", "060000", node);
        }
        from_gpu0(&sketch, "", "mlx5_0").pci
    };
    assert_eq!([Some(0), Some(1), Some(-1), None].map(to_nic), [Phb, Sys, Sys, Phb].map(Some));
}

#[test]
fn p2p_crosses_the_cpu_only_on_the_cpus_that_each_library_trusts() {
    let allows = |id, gpus, cpu: &str| {
        let mut sketch = Sketch::with_gpus(id, gpus);
        if id == MI210 {
            sketch.kfd(&[0; 3]);
        }
        match cpu {
            "GenuineIntel" | "AuthenticAMD" => sketch.x86(cpu, 25, 1),
            arch => sketch.other_cpu(arch),
        };
        from_gpu0(&sketch, "", "GPU1").p2p.unwrap()
    };
    let cpus = ["GenuineIntel", "AuthenticAMD", "aarch64", "ppc64le"];
    assert_eq!(cpus.map(|cpu| allows(L40S, 2, cpu)), [false, true, false, false]);
    assert_eq!(cpus.map(|cpu| allows(L40S, 3, cpu)), [false; 4]);
    assert_eq!(cpus.map(|cpu| allows(MI210, 3, cpu)), [false, true, false, true]);
}

#[test]
fn an_unknown_cpu_leaves_p2p_unknown_only_past_the_switches() {
    let mut sketch = Sketch::new();
    let root = sketch.root(0);
    let switch = sketch.switch(&root);
    for bus in [&switch, &switch, &root] {
        sketch.gpu(bus, L40S);
    }
    sketch.other_cpu("x86_64");
    let p2p = |mask, to| from_gpu0(&sketch, &format!("CUDA_VISIBLE_DEVICES={mask}"), to).p2p;
    assert_eq!([p2p("0,1", "GPU1"), p2p("0,2", "GPU2")], [Some(true), None]);
    assert_eq!(p2p("0,1,2", "GPU2"), Some(false));
}

#[test]
fn a_level_allows_each_type_up_to_itself_by_name_or_by_number() {
    let mut sketch = Sketch::new();
    let root = sketch.root(0);
    let top = sketch.switch(&root);
    let (leaf, far) = (sketch.switch(&top), sketch.root(2));
    sketch.gpu(&leaf, L40S);
    for bus in [&leaf, &top, &root, &far] {
        sketch.gpu(bus, L40S);
        sketch.nic(bus, 200);
    }
    sketch.tree.set("sys/module/nvidia_peermem/version", "550.54");
    let allowed = |variables: &str| {
        let mut pairs = predict(&sketch, variables).pairs;
        pairs.retain(|pair| pair.from == "GPU0");
        let count = |of: fn(&Pair) -> Option<bool>| {
            pairs.iter().filter(|pair| of(pair) == Some(true)).count()
        };
        [count(|pair| pair.p2p), count(|pair| pair.gdr)]
    };
    assert_eq!(allowed(""), [2, 2]);
    for (number, name) in ["LOC", "PIX", "PXB", "PHB", "SYS"].into_iter().enumerate() {
        for level in [name, &number.to_string()] {
            let variables = format!("NCCL_P2P_LEVEL={level} NCCL_NET_GDR_LEVEL={level}");
            assert_eq!(allowed(&variables), [number; 2], "{level}");
        }
    }
    assert_eq!(allowed("NCCL_P2P_LEVEL=C2C"), [0, 2]);
}

#[test]
fn gpudirect_rdma_needs_support_and_without_it_the_route_takes_the_cpu() {
    let route = |sketch: &Sketch, to| {
        let pair = from_gpu0(sketch, "", to);
        (pair.rewritten.unwrap(), pair.gdr)
    };
    let assumes =
        |sketch: &Sketch| predict(sketch, "").notes.concat().contains("hold if GPUDirect");
    let mut sketch = near_and_far(200, 0);
    assert_eq!((route(&sketch, "mlx5_0"), assumes(&sketch)), ((Pix, None), true));
    assert_eq!(
        from_gpu0(&sketch, "", "mlx5_0").reason.unwrap(),
        "it needs DMA-BUF or a peer-memory module"
    );
    assert_eq!(
        from_gpu0(&sketch, "", "mlx5_1").reason.unwrap(),
        "PHB is past the GPUDirect RDMA level, PXB"
    );

    sketch.tree.set("sys/module/nvidia_peermem/version", "550.54");
    assert_eq!((route(&sketch, "mlx5_0"), assumes(&sketch)), ((Pix, Some(true)), false));
    assert_eq!(from_gpu0(&sketch, "", "mlx5_0").reason, None);

    let information = format!("proc/driver/nvidia/gpus/{}/information", sketch.gpus[0]);
    sketch.tree.set(information, "Model: NVIDIA GeForce RTX 4090\n");
    assert_eq!(route(&sketch, "mlx5_0"), (Phb, Some(false)));
}

#[test]
fn pxn_needs_an_nvlink_to_a_gpu_that_reaches_the_nic_directly() {
    let mut sketch = Sketch::new();
    let root = sketch.root(0);
    for _ in 0..2 {
        let switch = sketch.switch(&root);
        sketch.gpu(&switch, A100_SXM);
        sketch.nic(&switch, 200);
    }
    let route = |sketch: &Sketch, variables| from_gpu0(sketch, variables, "mlx5_1").rewritten;
    assert_eq!(route(&sketch, ""), None);
    assert!(predict(&sketch, "").notes.concat().contains("not all in view"));
    assert_eq!(route(sketch.clone().active_links(12, &[0, 0]), ""), Some(Phb));

    sketch.nvlinks(|_, _| 12);
    assert!(!predict(&sketch, "").notes.concat().contains("not all in view"));
    assert_eq!(from_gpu0(&sketch, "", "mlx5_0").rewritten, Some(Pix));
    for (variables, expected) in [
        ("", Pxn),
        ("NCCL_PXN_DISABLE=2", Pxn),
        ("NCCL_PXN_DISABLE=1", Phb),
        ("NCCL_P2P_DISABLE=1", Phb),
        ("NCCL_NET_GDR_LEVEL=LOC", Phb),
    ] {
        assert_eq!(route(&sketch, variables), Some(expected), "{variables}");
    }
}

#[test]
fn a_near_nic_is_reached_through_a_peer_only_where_that_is_faster() {
    let route = |lanes_of_gpu0| {
        let mut sketch = Sketch::new();
        let root = sketch.root(0);
        let top = sketch.switch(&root);
        let leaf = sketch.switch(&top);
        sketch.gpu(&top, A100_SXM);
        sketch.gpu(&leaf, A100_SXM);
        sketch.nic(&leaf, 200);
        sketch.set_gpu(0, &format!("max_link_width={lanes_of_gpu0}")).nvlinks(|_, _| 12);
        from_gpu0(&sketch, "", "mlx5_0").rewritten.unwrap()
    };
    assert_eq!([16, 4].map(route), [Pxb, Pxn]);
}

#[test]
fn on_grace_the_best_nics_of_a_gpus_own_cpu_are_p2c() {
    let mut sketch = Sketch::with_gpus("10de:2342", 1);
    let (root, far) = (sketch.root(0), sketch.root(2));
    sketch.nic(&root, 400);
    sketch.nic(&root, 100);
    sketch.nic(&far, 400);
    let routes = |sketch: &Sketch, variables| -> Vec<_> {
        let pairs = predict(sketch, variables).pairs.into_iter();
        pairs.map(|pair| (pair.rewritten.unwrap(), pair.gdr)).collect()
    };
    let plain = [(Phb, Some(false)), (Phb, Some(false)), (Sys, Some(false))];
    assert_eq!(routes(sketch.clone().other_cpu("aarch64"), ""), plain);

    let status = format!("proc/driver/nvidia/gpus/{}/numa_status", sketch.gpus[0]);
    sketch.tree.set(status, "Node: 3\nAddress: 400000000000\nSize: 1780000000\nStatus: online\n");
    assert_eq!(routes(&sketch, ""), plain);

    // The GPU's own PCIe link carries no data there, however narrow it is.
    sketch.other_cpu("aarch64").set_gpu(0, "max_link_width=1");
    assert_eq!(routes(&sketch, ""), [(P2c, None), plain[1], plain[2]]);
    assert_eq!(routes(&sketch, "NCCL_NET_GDR_C2C=0"), plain);
}

#[test]
fn rccl_allows_gpudirect_rdma_within_a_quadrant_of_rome_and_milan() {
    let is_allowed = |id, (vendor, family, model), nic_bus, has_switch: bool| {
        let mut sketch = Sketch::new();
        sketch.next_bus = 0x40;
        let root = sketch.root(0);
        let package = sketch.switch(&root);
        sketch.gpu(&package, id);
        sketch.next_bus = nic_bus;
        let bus = if has_switch { sketch.switch(&root) } else { root };
        sketch.nic(&bus, 200);
        from_gpu0(sketch.x86(vendor, family, model), "", "mlx5_0").gdr != Some(false)
    };
    let (amd, milan) = ("AuthenticAMD", ("AuthenticAMD", 25, 1));
    let cpus = [(amd, 23, 49), milan, (amd, 23, 48), (amd, 26, 49), ("GenuineIntel", 25, 1)];
    assert_eq!(
        cpus.map(|cpu| is_allowed(MI210, cpu, 0x4f, false)),
        [true, true, false, false, false]
    );
    assert!(!is_allowed(MI210, milan, 0x50, false));
    assert!(!is_allowed(MI210, milan, 0x48, true));
    assert!(!is_allowed(L40S, milan, 0x4f, false));
}

#[test]
fn rccl_pairs_by_address_only_with_eight_of_each_on_an_intel_cpu() {
    let is_paired = |cpu: &str, gpus: u32, nics: u32, offset: u32| {
        let mut tree = Tree::default();
        tree.set("proc/cpuinfo", format!("processor : 0\nvendor_id : {cpu}\n"));
        for domain in 1..=gpus {
            let path = format!("pci{domain:04x}:00/{domain:04x}:00:00.0");
            let gpu = tree.add_pci(&path, "1002:74b5", "120000", 0);
            tree.bind(&gpu, "amdgpu");
        }
        for number in 1..=nics {
            let bus = format!("{:04x}:00", number + offset);
            tree.add_nic(&format!("pci{bus}/{bus}:00.0"), 0, &format!("mlx5_{number}"), "");
        }
        let prediction = nccl::predict(&tree.topology(), &view(""), &Health::default());
        prediction.pairs.iter().filter(|pair| pair.rewritten == Some(Pxb)).count()
    };
    assert_eq!(is_paired("GenuineIntel", 8, 8, 0xff), 8);
    assert_eq!(is_paired("GenuineIntel", 8, 9, 0xff), 8);
    assert_eq!(is_paired("AuthenticAMD", 8, 8, 0xff), 0);
    assert_eq!(is_paired("GenuineIntel", 4, 8, 0xff), 0);
    assert_eq!(is_paired("GenuineIntel", 8, 8, 0x100), 0);
}

#[test]
fn the_list_of_nics_matches_prefixes_unless_it_is_exact_and_ports_where_it_names_them() {
    let mut sketch = Sketch::with_gpus(L40S, 1);
    let root = sketch.root(0);
    for _ in 0..11 {
        sketch.nic(&root, 200);
    }
    sketch.port(2, "state=1: DOWN");
    for (list, count) in [
        ("", 10),
        ("mlx5_1", 2),
        ("=mlx5_1", 1),
        ("^mlx5_1", 8),
        ("^=mlx5_1", 9),
        ("mlx5_0:1,mlx5_3:2", 1),
        ("mlx5_0:-1", 1),
        ("mlx5_0:+1", 1),
        (",mlx5_0,", 1),
        ("mlx5_2", 0),
    ] {
        assert_eq!(predict(&sketch, &format!("NCCL_IB_HCA={list}")).pairs.len(), count, "{list}");
    }
}

#[test]
fn efa_is_a_plugins_so_the_verbs_settings_leave_it_alone() {
    let mut sketch = Sketch::with_gpus(L40S, 1);
    let root = sketch.root(0);
    let efa = sketch.nic(&root, 100);
    sketch.set(&efa, "vendor=0x1d0f; device=0xefa1").port(0, "link_layer=Unknown");
    let variables = [
        "NCCL_IB_DISABLE=1",
        "NCCL_IB_HCA=none",
        "NCCL_NET=Libfabric",
        "NCCL_NET=IB",
        "NCCL_NET=Socket",
    ];
    assert_eq!(variables.map(|variables| predict(&sketch, variables).pairs.len()), [1, 1, 1, 0, 0]);
    assert!(predict(&sketch, variables[2]).notes.concat().contains("names a plugin"));
}

#[test]
fn a_flat_guest_is_told_that_it_loses_gpudirect_rdma_unless_it_chose_a_level() {
    let is_told = |sketch: &Sketch, variables| {
        let warnings = predict(sketch, variables).warnings;
        warnings.iter().any(|warning| warning.message().contains("NCCL_TOPO_FILE"))
    };
    for gpus in [1, 2, 3, 4] {
        let mut sketch = Sketch::with_gpus(L40S, gpus);
        assert!(!is_told(sketch.clone().guest(), ""));
        let root = sketch.root(0);
        sketch.nic(&root, 200);
        assert!(!is_told(&sketch, ""));
        assert!(is_told(sketch.guest(), ""), "{gpus}");
        assert!(!is_told(&sketch, "NCCL_NET_GDR_LEVEL=PXB"));
    }
}

#[test]
fn acs_and_the_iommu_are_blamed_only_where_they_could_be_changed() {
    let mut sketch = Sketch::new();
    let root = sketch.root(0);
    let switch = sketch.switch(&root);
    for _ in 0..2 {
        let gpu = sketch.gpu(&switch, L40S);
        sketch.set(&gpu, "iommu_group/type=DMA");
    }
    sketch.tree.set_config("02:03.0", config_space(0x1d));
    let advice = |sketch: &Sketch| {
        let (machine, topology) = (sketch.machine(), sketch.topology());
        let health = machine.health(&topology).unwrap();
        let mut prediction = nccl::predict(&topology, &view(""), &health);
        (prediction.pairs.remove(0).reason.unwrap(), prediction.warnings)
    };
    let (reason, warnings) = advice(&sketch);
    assert_eq!(reason, "ACS redirects its PCIe route, and the IOMMU translates it");
    assert!(warnings[0].message().contains("of GPU0, GPU1; boot with iommu=pt"), "{warnings:?}");
    assert!(warnings[1].message().contains("switch port 0000:02:03.0"), "{warnings:?}");

    let (reason, warnings) = advice(sketch.clone().other_cpu("aarch64"));
    assert_eq!((&*reason, warnings.len()), ("ACS redirects its PCIe route", 1));
    assert_eq!(advice(sketch.guest()).1, []);
}

#[test]
fn nccl_2_4_goes_by_how_much_of_two_sysfs_paths_is_the_same() {
    let mut sketch = Sketch::new();
    let root = sketch.root(0);
    let top = sketch.switch(&root);
    let (leaf, other_root, far) = (sketch.switch(&top), sketch.root(0), sketch.root(2));
    for bus in [&leaf, &leaf, &top, &root, &other_root, &far] {
        sketch.gpu(bus, L40S);
    }
    let distances = |sketch: &Sketch| {
        let topology = sketch.topology();
        let mut names = Vec::new();
        for gpu in topology.gpus().filter(|gpu| gpu.label().to_string() != "GPU0") {
            let route = topology.route(topology.gpus().next().unwrap(), gpu);
            names.push(route.nccl_2_4().unwrap().to_string());
        }
        (names.join(" "), topology.nccl_2_4_min_rings().unwrap())
    };
    assert_eq!(distances(&sketch), ("PIX PXB PHB NODE SYS".into(), 0));
    assert_eq!(distances(sketch.other_cpu("ppc64le")), ("PIX PXB PHB NODE NODE".into(), 4));
}

#[test]
fn nccl_2_4_takes_the_nodes_that_a_listing_states() {
    let across = |far_node: u32| {
        let mut lspci = String::new();
        for (bus, node) in [(0x10, 0), (0x90, far_node)] {
            let below = bus + 1;
            lspci += &format!(
                "{bus:02x}:01.0 PCI bridge [0604]: Intel Corporation Device [8086:2030]\n\
                 \tFlags: bus master, fast devsel, latency 0, NUMA node {node}\n\
                 \tBus: primary={bus:02x}, secondary={below:02x}, subordinate={below:02x}, sec-latency=0\n\n\
                 {below:02x}:00.0 3D controller [0302]: NVIDIA Corporation Device [10de:1db5]\n\
                 \tFlags: bus master, fast devsel, latency 0, NUMA node {node}\n\n"
            );
        }
        let topology = gputopo::Machine::from_reader(lspci.as_bytes()).unwrap().topology().unwrap();
        let route = topology.route(topology.find("GPU0").unwrap(), topology.find("GPU1").unwrap());
        route.nccl_2_4()
    };
    assert_eq!(across(0), Some(gputopo::pci::PciClass::Node));
    // It is SYS on all but POWER, and the listing does not name its CPUs.
    assert_eq!(across(1), None);
}

#[test]
fn a_plain_job_has_no_warning_and_a_note_names_only_what_confines_it() {
    let mut sketch = Sketch::with_gpus(L40S, 3);
    sketch.x86("AuthenticAMD", 25, 1);
    for variables in ["", "CUDA_VISIBLE_DEVICES=0,1", "NCCL_TOPO_FILE=", "NCCL_NET=Socket"] {
        assert_eq!(predict(&sketch, variables).warnings, [], "{variables}");
    }
    sketch.tree.set("dev/nvidia0", "").set("dev/nvidia1", "");
    let note = |mask| {
        let view = sketch.machine().view().unwrap().with_variable("CUDA_VISIBLE_DEVICES", mask);
        nccl::predict(&sketch.topology(), &view, &Health::default()).notes.remove(0)
    };
    assert!(note("0,1").ends_with("by the device files that it may open."));
    assert!(note("1").ends_with("may open and CUDA_VISIBLE_DEVICES=1."));
}

#[test]
fn data_direct_on_another_vendors_nic_hides_only_the_routes_that_pxn_could_change() {
    let mut sketch = Sketch::with_gpus(A100_SXM, 2);
    let root = sketch.root(0);
    sketch.nic(&root, 200);
    let broadcom = sketch.nic(&root, 200);
    sketch.set(&broadcom, "vendor=0x14e4; device=0x1760").device(&root, "15b3:2100", "080100");
    let routes = |sketch: &Sketch, variables| {
        ["mlx5_0", "mlx5_1"].map(|to| from_gpu0(sketch, variables, to).rewritten)
    };
    assert_eq!(routes(sketch.clone().active_links(12, &[0, 0]), ""), [None, Some(Phb)]);
    sketch.nvlinks(|_, _| 12);
    assert_eq!(routes(&sketch, ""), [None, None]);
    assert_eq!(routes(&sketch, "NCCL_PXN_DISABLE=1"), [None, Some(Phb)]);
    assert!(from_gpu0(&sketch, "", "mlx5_0").reason.unwrap().contains("Data Direct"));
}
