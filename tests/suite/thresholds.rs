//! Each check on both sides of its line, and where it must hold back.

use gputopo::check::CheckId::*;
use gputopo::check::Severity::{Error, Info, Warning};
use gputopo::check::{Area, Doubt, Options, Rules};

use crate::common::Tree;
use crate::common::tree::{KFD, config_space};
use crate::sketch::Came::{Found, Passed, Skipped};
use crate::sketch::{A100_PCIE, A100_SXM, L40S, MI210, Sketch, V100_SXM, came, words};

const H100_SXM: &str = "10de:2330";

fn with_switches(mut sketch: Sketch, id: &str, count: usize) -> Sketch {
    let root = sketch.root(0);
    for _ in 0..count {
        sketch.device(&root, id, "068000");
    }
    sketch
}

fn hgx_h100(gpus: usize, switches: usize) -> Sketch {
    with_switches(Sketch::with_gpus(H100_SXM, gpus), "10de:22a3", switches)
}

#[test]
fn active_nvlinks_are_held_to_the_peers_and_on_a_whole_board_to_the_model() {
    for (id, links, active, expected) in [
        (A100_SXM, 12, &[12; 4][..], Passed),
        (A100_SXM, 12, &[12, 12, 11, 12], Found(1, Error)),
        (A100_SXM, 12, &[8; 4], Found(4, Error)),
        // Part of a board leaves links unused, and so do some boards of four V100s.
        (A100_SXM, 12, &[8; 3], Passed),
        (V100_SXM, 6, &[4; 4], Passed),
        (V100_SXM, 6, &[0; 4], Found(4, Error)),
        (V100_SXM, 6, &[0; 2], Skipped),
        (V100_SXM, 6, &[4], Skipped),
        (V100_SXM, 6, &[6], Passed),
        (A100_PCIE, 12, &[12, 12, 0], Passed),
        (A100_PCIE, 12, &[12, 8, 0], Found(1, Error)),
    ] {
        let report = Sketch::with_gpus(id, active.len()).active_links(links, active).check();
        assert_eq!(came(&report, NvlinkDown), expected, "{id} {active:?}");
    }
    let in_guest = Sketch::with_gpus(A100_SXM, 4).guest().active_links(12, &[8; 4]).check();
    assert_eq!(came(&in_guest, NvlinkDown), Passed);

    let switched = |active: &[usize]| hgx_h100(active.len(), 4).active_links(18, active).check();
    assert_eq!(came(&switched(&[16, 16]), NvlinkDown), Found(2, Error));
    assert_eq!(came(&switched(&[0]), NvlinkDown), Skipped);
}

#[test]
fn a_matrix_is_judged_only_where_it_shows_the_pattern_of_a_whole_board() {
    let judged = |id, gpus, links: fn(usize, usize) -> u32| {
        came(&Sketch::with_gpus(id, gpus).nvlinks(links).check(), NvlinkDown)
    };
    assert_eq!(judged(A100_SXM, 4, |_, _| 4), Passed);
    assert_eq!(judged(A100_SXM, 4, |a, b| if a + b == 1 { 3 } else { 4 }), Found(2, Error));
    assert_eq!(judged(A100_SXM, 3, |a, b| if a + b == 1 { 3 } else { 4 }), Skipped);
    assert_eq!(judged(V100_SXM, 4, |a, b| if a + 1 == b { 2 } else { 0 }), Skipped);
    // Through switches, each pair has all of the links of its weaker end.
    assert_eq!(judged(A100_SXM, 8, |_, _| 12), Passed);
    assert_eq!(judged(A100_SXM, 8, |a, _| if a == 0 { 10 } else { 12 }), Found(1, Error));
    // Two bridged pairs, and one bridge is a third short.
    let bridges = |a, b| match (a, b) {
        (0, 1) => 12,
        (2, 3) => 8,
        _ => 0,
    };
    assert_eq!(judged(A100_PCIE, 4, bridges), Found(2, Error));
}

#[test]
fn a_boards_gpus_are_counted_only_beside_whole_sets_of_switches() {
    for (gpus, switches, of_switches, of_gpus) in [
        (8, 4, Passed, Passed),
        (8, 3, Found(1, Error), Skipped),
        (7, 4, Passed, Found(1, Error)),
        (8, 0, Skipped, Skipped),
    ] {
        let report = hgx_h100(gpus, switches).check();
        let both = (came(&report, NvswitchCount), came(&report, BoardGpus));
        assert_eq!(both, (of_switches, of_gpus), "{gpus} {switches}");
    }
    let two_boards = with_switches(Sketch::with_gpus("10de:1db8", 15), "10de:1ac2", 12).check();
    assert_eq!(words(&two_boards, BoardGpus), "15 of the board's 16 GPUs are on the bus");
    let in_guest = |gpus| came(&hgx_h100(gpus, 4).guest().check(), BoardGpus);
    assert_eq!([0, 2, 3].map(in_guest), [Skipped, Skipped, Found(1, Error)]);
}

#[test]
fn a_listing_proves_a_part_gone_only_if_it_runs_to_the_end_of_the_bus() {
    let check = |last_bus: &str| {
        let mut lines = Vec::new();
        for bus in 0..7 {
            lines.push(format!("1{bus}:00.0 3D controller [0302]: NVIDIA Device [{H100_SXM}]\n"));
        }
        for bus in 0..4 {
            lines.push(format!("2{bus}:00.0 Bridge [0680]: NVIDIA Device [10de:22a3]\n"));
        }
        lines.push(format!("{last_bus}:00.0 System peripheral [0880]: Intel [8086:3250]\n"));
        let report = crate::common::run_on(lines.concat().as_bytes(), "check --json");
        (report.faults().concat(), report.json()["doubt"] == "listing")
    };
    assert_eq!(check("f0"), ("board-gpus".into(), false));
    assert_eq!(check("ef"), (String::new(), true));
}

#[test]
fn the_fabrics_state_sets_the_severity_and_is_asked_for_only_from_hopper_on() {
    let with = |state: &str, status: &str| {
        let lines = format!("    Fabric\n        State : {state}\n        Status : {status}");
        hgx_h100(1, 4).query(|_| lines.clone()).check()
    };
    assert_eq!(came(&with("Completed", "Success"), FabricState), Passed);
    assert_eq!(came(&with("In Progress", "N/A"), FabricState), Found(1, Warning));
    assert_eq!(came(&with("Not Started", "N/A"), FabricState), Found(1, Error));
    assert!(words(&with("Completed", "Timeout"), FabricState).ends_with("fabric: Timeout"));
    let health = |row: &str| {
        came(
            &with("Completed", &format!("Success\n        Health\n            {row}")),
            FabricState,
        )
    };
    assert_eq!(health("Bandwidth : Degraded"), Found(1, Warning));
    assert_eq!(health("Summary : Unhealthy"), Found(1, Error));
    assert_eq!(health("Route Unhealthy : True"), Found(1, Error));

    let is_asked = |sketch: Sketch| words(&sketch.check(), FabricState).contains("not in view");
    assert!(is_asked(hgx_h100(1, 4)) && is_asked(Sketch::with_gpus("10de:2901", 1)));
    assert!(!is_asked(hgx_h100(1, 0)));
    assert!(!is_asked(with_switches(Sketch::with_gpus(A100_SXM, 1), "10de:1af1", 6)));
}

#[test]
fn a_gpu_outside_every_hive_is_a_fault_only_where_bridges_would_not_leave_it_over() {
    for (hives, count) in [
        (&[7, 7, 7, 0][..], 1),
        (&[7, 7, 7, 7, 0], 1),
        (&[7, 7, 7, 0, 0], 2),
        (&[7, 7, 0], 0),
        (&[7, 7, 0, 0], 0),
        (&[7, 7, 7, 0, 0, 0], 0),
    ] {
        let report = Sketch::with_gpus(MI210, hives.len()).kfd(hives).check();
        assert_eq!(
            report.faults().filter(|fault| fault.id == XgmiHive).count(),
            count,
            "{hives:?}"
        );
    }
}

#[test]
fn the_weaker_end_of_an_xgmi_link_is_blamed_and_both_ends_are_quoted() {
    for (node, blamed) in [(8, "0000:15:00.0"), (9, "0000:18:00.0")] {
        let link = format!("{KFD}/{node}/io_links/1/properties");
        let finding = |tree: &mut Tree| tree.json("check")["findings"][0].take();
        let healthy = Tree::testdata("mi250");
        let slow = finding(healthy.clone().replace(&link, "200000", "150000"));
        assert_eq!(slow["address"], blamed);
        let message = slow["message"].as_str().unwrap();
        assert!(message.contains("weight 15, 150000 MB/s") && !message.contains("disabled"));

        let far = finding(healthy.clone().replace(&link, "weight 15", "weight 30"));
        assert!(far["message"].as_str().unwrap().contains("ends of an xGMI link disagree"));
        let one_way = finding(healthy.clone().replace(&link, "type 11", "type 2"));
        assert_eq!(one_way["address"], blamed);
        assert!(one_way["message"].as_str().unwrap().contains("no link"));
    }
}

fn with_nics(rates: &[u32]) -> Sketch {
    let mut sketch = Sketch::with_gpus(L40S, 1);
    let root = sketch.root(0);
    for rate in rates {
        sketch.nic(&root, *rate);
    }
    sketch
}

#[test]
fn a_port_is_slow_only_beside_as_many_faster_ones_of_its_kind() {
    for (rates, expected) in [
        (&[200, 200][..], Passed),
        (&[200], Skipped),
        (&[100, 200], Found(1, Warning)),
        (&[100, 100, 200], Passed),
    ] {
        assert_eq!(came(&with_nics(rates).check(), NicRate), expected, "{rates:?}");
    }
    for other in [
        "device=0x1017",
        "infiniband/mlx5_0/board_id=MT_2",
        "infiniband/mlx5_0/ports/1/link_layer=Ethernet",
        "infiniband/mlx5_0/ports/1/state=1: DOWN",
    ] {
        let mut sketch = with_nics(&[100, 200]);
        let report = sketch.set(&sketch.nics[0].clone(), other).check();
        assert_eq!(came(&report, NicRate), Skipped, "{other}");
    }
}

#[test]
fn a_ports_errors_are_a_fault_only_where_they_grow_by_enough() {
    for (counter, before, now, expected) in [
        ("symbol_error", 0, 0, Passed),
        ("symbol_error", 5, 5, Passed),
        ("symbol_error", 5, 125, Found(1, Info)),
        ("symbol_error", 5, 126, Found(1, Warning)),
        ("link_downed", 5, 6, Found(1, Warning)),
        ("link_downed", 5, 1, Found(1, Warning)),
        // A counter that is stuck at its maximum cannot show that it grew.
        ("symbol_error", 65535, 65535, Found(1, Info)),
        ("symbol_error", 255, 255, Passed),
        ("link_downed", 255, 255, Found(1, Info)),
        ("link_downed", 254, 255, Found(1, Warning)),
        ("link_downed", 15, 15, Passed),
        ("local_link_integrity_errors", 15, 15, Found(1, Info)),
        ("local_link_integrity_errors", 14, 14, Passed),
    ] {
        let [before, now] = [before, now].map(|count| {
            let mut sketch = with_nics(&[200, 200]);
            sketch
                .port(0, "counters/link_downed=0")
                .port(1, &format!("counters/{counter}={count}"));
            sketch
        });
        assert_eq!(came(&now.check_since(&before), NicErrors), expected, "{counter} {expected:?}");
    }
}

#[test]
fn a_port_that_is_down_is_a_fault_only_if_it_has_a_cable_or_was_expected() {
    let down = |physical| {
        let files = format!("state=1: DOWN; phys_state={physical}");
        came(&with_nics(&[200]).port(0, &files).check(), NicDown)
    };
    assert_eq!(
        ["3: Disabled", "4: PortConfigurationTraining"].map(down),
        [Found(1, Info), Found(1, Warning)]
    );

    let expecting = |sketch: &Sketch, count| {
        came(&sketch.check_with(Options::default().expect_ports(count)), PortCount)
    };
    let mut sketch = with_nics(&[200, 200]);
    assert_eq!([1, 2, 3].map(|count| expecting(&sketch, count)), [Passed, Passed, Found(1, Error)]);
    assert_eq!(expecting(&with_nics(&[]), 1), Found(1, Error));
    assert_eq!(expecting(sketch.port(1, "state=garbled"), 2), Skipped);
}

#[test]
fn errors_that_the_earlier_capture_had_too_are_no_new_fault() {
    let counted = |count: u32| {
        let mut sketch = Sketch::with_gpus(MI210, 1);
        let aer = format!("aer_dev_fatal=TOTAL_ERR_FATAL {count}");
        sketch.set_gpu(0, &format!("ras/umc_err_count=ue: {count}\nce: 0; {aer}"));
        sketch
    };
    let same = counted(3).check_since(&counted(3));
    assert_eq!((came(&same, MemoryErrors), came(&same, AerErrors)), (Found(1, Info), Skipped));
    let more = counted(5).check_since(&counted(3));
    assert!(words(&more, MemoryErrors).ends_with("2 since the earlier capture"));
    assert!(words(&more, AerErrors).ends_with("since the earlier capture: 2 fatal"));
    assert!(words(&counted(5).check(), AerErrors).ends_with("since boot: 5 fatal"));
}

#[test]
fn spare_memory_is_used_up_at_512_rows_or_63_pages() {
    let with = |lines: String| {
        came(&Sketch::with_gpus(L40S, 1).query(|_| lines.clone()).check(), MemoryErrors)
    };
    let rows = |count| {
        with(format!(
            "    Remapped Rows\n        Correctable Error : 0\n        Uncorrectable Error : {count}"
        ))
    };
    let pages = |count| {
        with(format!(
            "    Retired Pages\n        Single Bit ECC : 0\n        Double Bit ECC : {count}"
        ))
    };
    assert_eq!([rows(511), pages(62)], [Skipped; 2]);
    assert_eq!([rows(512), pages(63)], [Found(1, Warning); 2]);
}

#[test]
fn a_power_cap_is_low_under_nine_tenths_of_the_usual_one() {
    let capped = |watts: &[u32]| {
        let cap = |gpu: usize| {
            format!("    GPU Power Readings\n        Current Power Limit : {}.00 W", watts[gpu])
        };
        Sketch::with_gpus(L40S, watts.len()).query(cap).check()
    };
    assert_eq!(came(&capped(&[300, 270]), PowerCap), Passed);
    assert_eq!(came(&capped(&[300, 300, 0]), PowerCap), Passed);
    assert_eq!(came(&capped(&[300]), PowerCap), Skipped);
    assert!(words(&capped(&[300, 269]), PowerCap).ends_with("of 269 W, and its peers 300 W"));
}

#[test]
fn a_setting_a_version_or_a_bar_is_compared_only_among_two_or_more_that_are_alike() {
    let bar = |last: &str| format!("resource=0x0000010000000000 0x00000{last} 0x000000000014220c");
    for (id, usual, odd) in [
        (
            ModeMismatch,
            "current_compute_partition=SPX".into(),
            "current_compute_partition=DPX".into(),
        ),
        (VersionMismatch, "vbios_version=113-B".into(), "vbios_version=113-A".into()),
        (BarSize, bar("10fffffffff"), bar("1000fffffff")),
    ] {
        let with = |files: &[&str]| {
            let mut sketch = Sketch::with_gpus(MI210, files.len());
            for (gpu, files) in files.iter().enumerate() {
                sketch.set_gpu(gpu, files);
            }
            came(&sketch.check(), id)
        };
        assert_eq!(with(&[&usual]), Skipped, "{id}");
        assert_eq!(with(&[&usual, &usual]), Passed, "{id}");
        assert_eq!(with(&[&usual, &usual, &odd]), Found(1, Warning), "{id}");
        assert_eq!(with(&[&usual, &format!("{odd}; device=0x740c")]), Skipped, "{id}");
    }
}

#[test]
fn translation_is_reported_on_bare_metal_x86_with_peers_alone() {
    let both = |gpus, kind: &str, change: fn(&mut Sketch) -> &mut Sketch| {
        let mut sketch = Sketch::with_gpus(L40S, gpus);
        for gpu in 0..gpus {
            sketch.set_gpu(gpu, &format!("iommu_group/type={kind}"));
        }
        let report = change(&mut sketch).check();
        [came(&report, Iommu), came(&report, P2pIommu)]
    };
    assert_eq!(both(2, "DMA", |same| same), [Found(1, Info), Found(1, Warning)]);
    assert_eq!(both(2, "identity", |same| same), [Passed; 2]);
    assert_eq!(both(1, "DMA", |same| same), [Skipped; 2]);
    assert_eq!(both(2, "DMA", Sketch::guest), [Skipped; 2]);
    assert_eq!(both(2, "DMA", |sketch| sketch.other_cpu("aarch64")), [Skipped; 2]);
    let host_of_guests = both(3, "DMA", |sketch| {
        sketch.tree.bind(&sketch.tree.pci(&sketch.gpus[2]), "vfio-pci");
        sketch
    });
    assert_eq!(host_of_guests, [Found(1, Info), Skipped]);
}

#[test]
fn acs_is_a_fault_only_beside_a_gpu_on_bare_metal_and_where_it_stops_translated_traffic() {
    let redirecting = |gpus, control, is_guest: bool| {
        let mut sketch = Sketch::new();
        let root = sketch.root(0);
        let switch = sketch.switch(&root);
        sketch.nic(&switch, 200);
        sketch.nic(&switch, 200);
        for _ in 0..gpus {
            sketch.gpu(&switch, L40S);
        }
        sketch.tree.set_config("02:03.0", config_space(control));
        came(&if is_guest { sketch.guest().check() } else { sketch.check() }, AcsRedirect)
    };
    assert_eq!(redirecting(1, 0x1d, false), Found(1, Warning));
    assert_eq!(redirecting(1, 0x1d, true), Found(1, Info));
    assert_eq!(redirecting(1, 0x5d, false), Found(1, Info));
    assert_eq!(redirecting(0, 0x1d, false), Skipped);
}

#[test]
fn a_slow_slot_is_a_fault_from_half_load_on_and_for_a_geforce_from_nine_tenths() {
    let by_files = |load: u32| {
        let files = format!("current_link_speed=2.5 GT/s PCIe; gpu_busy_percent={load}");
        came(&Sketch::with_gpus(MI210, 1).set_gpu(0, &files).check(), LinkSpeed)
    };
    assert_eq!([49, 50].map(by_files), [Found(1, Info), Found(1, Warning)]);

    let by_driver = |name: &str, generation: u32, load: u32| {
        let lines = format!(
            "    Product Name : {name}\n    PCI\n        GPU Link Info\n            PCIe Generation\n                \
             Max : 4\n                Current : {generation}\n    Utilization\n        Gpu : {load} %"
        );
        let id = if name.contains("GeForce") { "10de:2684" } else { L40S };
        came(&Sketch::with_gpus(id, 1).query(|_| lines.clone()).check(), LinkSpeed)
    };
    let fault = [Passed, Found(1, Warning)];
    assert_eq!([49, 50].map(|load| by_driver("NVIDIA L40S", 3, load)), fault);
    assert_eq!([89, 90].map(|load| by_driver("NVIDIA GeForce RTX 4090", 3, load)), fault);
    assert_eq!(by_driver("NVIDIA L40S", 4, 100), Passed);
}

#[test]
fn a_narrow_slot_is_normal_for_an_idle_radeon_and_beside_a_coherent_link() {
    let narrow = |id, files: &str| {
        let mut sketch = Sketch::with_gpus(id, 1);
        sketch.set_gpu(0, &format!("current_link_width=1; {files}"));
        sketch
    };
    let (radeon, slow) = ("1002:744c", "current_link_speed=2.5 GT/s PCIe");
    assert_eq!(came(&narrow(radeon, slow).check(), LinkWidth), Found(1, Info));
    for sketch in [
        narrow(radeon, ""),
        narrow(radeon, &format!("{slow}; gpu_busy_percent=99")),
        narrow(MI210, slow),
        narrow("10de:2684", slow),
    ] {
        assert_eq!(came(&sketch.check(), LinkWidth), Found(1, Warning));
    }
    let mut on_power9 = narrow(V100_SXM, "");
    let status = format!("proc/driver/nvidia/gpus/{}/numa_status", on_power9.gpus[0]);
    on_power9
        .tree
        .set(status, "Node: 3\nAddress: 400000000000\nSize: 1780000000\nStatus: online\n");
    assert_eq!(came(&on_power9.check(), LinkWidth), Found(1, Info));
    assert_eq!(
        words(&on_power9.check(), LinkWidth),
        "the slot of GPU0 (0000:01:00.0) runs at x1, and both ends allow x16"
    );
}

#[test]
fn a_gpu_without_a_uuid_is_noted_only_beside_peers_that_have_one() {
    let without = |count| {
        let mut sketch = Sketch::with_gpus(L40S, 2);
        for gpu in &sketch.gpus[..count] {
            sketch.tree.set(format!("proc/driver/nvidia/gpus/{gpu}/information"), "Model: L40S\n");
        }
        came(&sketch.check(), NoCompute)
    };
    assert_eq!([0, 1, 2].map(without), [Passed, Found(1, Info), Passed]);
}

#[test]
fn the_open_module_drives_turing_and_later_and_the_proprietary_one_up_to_hopper() {
    let judged = |id, module: &str| {
        let mut sketch = Sketch::with_gpus(id, 1);
        let information = format!("proc/driver/nvidia/gpus/{}/information", sketch.gpus[0]);
        let version = format!("NVRM version: NVIDIA UNIX {module}  570.144  Release Build");
        sketch
            .tree
            .set(information, "Device Minor: 0\n")
            .set("proc/driver/nvidia/version", version);
        came(&sketch.check(), KernelModule)
    };
    let (open, closed) = ("Open Kernel Module for x86_64", "x86_64 Kernel Module");
    assert_eq!([judged(V100_SXM, open), judged("10de:1eb8", open)], [Found(1, Error), Passed]);
    assert_eq!([judged("10de:2901", closed), judged(H100_SXM, closed)], [Found(1, Error), Passed]);
}

#[test]
fn the_summary_counts_what_it_does_not_name() {
    let unread = |gpus| words(&Sketch::with_gpus(L40S, gpus).check(), NeedsReset).to_owned();
    assert!(unread(3).ends_with("(GPU0, GPU1, GPU2)"));
    assert!(unread(4).ends_with("(GPU0, GPU1, GPU2 and 1 more)"));
    assert!(unread(6).ends_with("(GPU0, GPU1, GPU2 and 3 more)"));

    let mut sketch = Sketch::with_gpus(L40S, 1);
    assert!(sketch.check().summary.starts_with("1 GPU; checked drivers, PCIe links; not checked"));
    let expecting =
        |sketch: &Sketch, count| sketch.check_with(Options::default().expect_gpus(count));
    assert_eq!(expecting(&sketch, 2).summary, "gpu-count: 1 GPUs found, and 2 expected");
    assert_eq!(came(&expecting(&sketch, 0), GpuCount), Found(1, Warning));
    sketch.set_gpu(0, "current_link_width=8");
    assert!(expecting(&sketch, 2).summary.ends_with("2 expected (and 1 more)"));
    assert!(sketch.check().covered.contains(&Area::PcieLinks));

    let mut no_gpu = Sketch::new();
    no_gpu.tree.add_pci("pci0000:00/0000:00:00.0", "8086:29c0", "060000", 0);
    assert!(expecting(&no_gpu, 0).summary.starts_with("no GPU, as expected"));
}

#[test]
fn a_check_that_is_left_out_is_listed_unless_it_was_only_ignored() {
    let sketch = Sketch::with_gpus(L40S, 1);
    let entry = |options| {
        let report = sketch.check_with(options);
        let own = report.not_checked.iter().find(|check| check.id == NvlinkDown);
        (own.map(|check| check.remedy.is_some()), report.doubt)
    };
    let all = Options::default;
    assert_eq!(entry(all().rules(Rules::FIRST)), (Some(true), None));
    assert_eq!(entry(all().ignore(NvlinkDown)), (None, None));
    assert_eq!(
        entry(all().rules(Rules::SECOND).ignore(NvlinkDown).require(NvlinkDown)),
        (Some(false), Some(Doubt::Required))
    );
    let first = sketch.check_with(all().rules(Rules::FIRST));
    for id in [Baseline, PortCount] {
        assert_eq!(words(&first, id), "it is in rule set 2, and set 1 is pinned");
    }
    let parsed = ["0", "1", "3", "latest", "4"].map(|text| text.parse::<Rules>().ok());
    assert_eq!(parsed, [None, Some(Rules::FIRST), Some(Rules::THIRD), Some(Rules::LATEST), None]);
}

#[test]
fn a_logged_pcie_fault_counts_only_on_the_route_of_a_gpu_or_nic() {
    let logged = |address: &str, times: u32| {
        let mut sketch = with_nics(&[200]);
        let root = sketch.root(0);
        sketch.device(&root, "144d:a80a", "010802");
        let line = |second| {
            format!(
                "[  {second}00.000000] pcieport 0000:{address}: PCIe Bus Error: \
                 severity=Uncorrected (Fatal), type=Transaction Layer, (Receiver ID)\n"
            )
        };
        sketch.import((1..=times).map(line).collect::<String>()).check()
    };
    for on_route in ["01:00.0", "01:00.1", "00:01.0", "03:00.0"] {
        assert_eq!(came(&logged(on_route, 1), KernelLog), Found(1, Error), "{on_route}");
    }
    assert_eq!(came(&logged("05:00.0", 1), KernelLog), Found(1, Info));
    for (address, times, message) in [
        (
            "01:00.0",
            1,
            "GPU0 (0000:01:00.0) logged a fatal uncorrectable PCIe error 100 s after boot",
        ),
        (
            "03:00.0",
            1,
            "mlx5_0 (0000:03:00.0) logged a fatal uncorrectable PCIe error 100 s after boot",
        ),
        (
            "00:01.0",
            2,
            "0000:00:01.0 logged a fatal uncorrectable PCIe error, 2 times, last 200 s after boot",
        ),
    ] {
        assert_eq!(words(&logged(address, times), KernelLog), message);
    }
}

#[test]
fn nvidia_smi_is_suggested_until_it_has_been_asked_and_other_remedies_stay() {
    let has_remedies = |sketch: &Sketch| {
        let skipped = sketch.check().not_checked;
        [NeedsReset, KernelLog]
            .map(|id| skipped.iter().any(|check| check.id == id && check.remedy.is_some()))
    };
    let mut sketch = Sketch::with_gpus(L40S, 1);
    assert_eq!(has_remedies(&sketch), [true, true]);
    let failure = "Failed to initialize NVML: Driver/library version mismatch\n";
    assert_eq!(has_remedies(sketch.import(failure)), [false, true]);
}

#[test]
fn a_failure_of_nvidia_smi_is_no_fault_on_a_host_that_lends_out_every_gpu() {
    let with_lent = |count: usize| {
        let mut sketch = Sketch::with_gpus(L40S, 2);
        for gpu in &sketch.gpus[..count] {
            sketch.tree.bind(&sketch.tree.pci(gpu), "vfio-pci");
        }
        let report =
            sketch.import("Failed to initialize NVML: Driver/library version mismatch\n").check();
        (came(&report, DriverQuery), came(&report, GpuUnusable))
    };
    assert_eq!(with_lent(0), (Found(1, Error), Passed));
    assert_eq!(with_lent(1), (Found(1, Error), Found(1, Warning)));
    assert_eq!(with_lent(2), (Found(1, Info), Skipped));
}

#[test]
fn mig_mode_passes_where_it_is_off_and_a_gpu_in_it_lacks_no_nvlink() {
    let with_mode = |mode: &'static str| {
        let lines = |gpu| {
            format!("    MIG Mode\n        Current : {}", if gpu == 0 { mode } else { "Disabled" })
        };
        let report =
            Sketch::with_gpus(A100_SXM, 4).query(lines).active_links(12, &[0, 12, 12, 12]).check();
        (came(&report, MigMode) == Passed, came(&report, NvlinkDown))
    };
    assert_eq!(with_mode("Disabled"), (true, Found(1, Error)));
    assert_eq!(with_mode("Enabled"), (false, Passed));
}
