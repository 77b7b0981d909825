//! Faults of a GPU's memory, modes, power and board: each is found with no flag, and alone.

use crate::common::tree::config_space;
use crate::common::{Run, Tree, each, entries};

const NONE: [&str; 0] = [];

fn addresses(tree: &Tree) -> Vec<String> {
    tree.topology().gpus().map(|gpu| gpu.address().unwrap().to_string()).collect()
}

/// `nvidia-smi -q`, with `lines(n)` below the heading of GPU n.
fn query(tree: &Tree, lines: impl Fn(usize) -> String) -> String {
    let mut text = String::from("==============NVSMI LOG==============\n\n");
    for (position, address) in addresses(tree).iter().enumerate() {
        text += &format!("GPU 0000{address}\n{}\n\n", lines(position));
    }
    text
}

/// The V100 machine, where GPU2 reports `odd` and its peers `usual`.
fn with_odd_gpu(usual: &str, odd: &str, args: &str) -> Run {
    let tree = Tree::testdata("v100");
    tree.run_with(&query(&tree, |gpu| if gpu == 2 { odd } else { usual }.into()), args)
}

fn mi250_with(files: &str) -> Tree {
    let mut tree = Tree::testdata("mi250");
    for address in addresses(&tree) {
        tree.set_pci(&address, files);
    }
    tree
}

fn passes(run: &Run, id: &str) -> bool {
    run.json()["passed"].as_array().unwrap().contains(&id.into())
}

#[test]
fn amd_counts_are_read_in_both_forms_and_a_reset_is_not_their_remedy() {
    for file in ["ras/umc_err_count", "ras/aca_umc"] {
        let healthy = mi250_with(&format!("{file}=ue: 0\nce: 9\nde: 0"));
        assert!(passes(&healthy.run("check --json"), "memory-errors"));
        for (counts, severity) in [("ue: 1\nce: 0", "error"), ("ue: 0\nce: 0\nde: 2", "warning")] {
            let report =
                healthy.clone().set_pci("35:00.0", &format!("{file}={counts}")).json("check");
            assert_eq!(each(&report["findings"], "/severity"), serde_json::json!([severity]));
            assert!(!report["findings"][0]["remedy"].as_str().unwrap().contains("reset"));
        }
    }
    let xgmi = mi250_with("ras/aca_xgmi_wafl=ue: 1\nce: 0");
    assert_eq!(xgmi.run("check --json").faults(), ["xgmi-hive"]);
}

#[test]
fn only_a_count_of_memory_errors_passes_their_check() {
    for files in [
        "ras/gpu_vram_bad_pages=",
        "ras/gfx_err_count=ue: 0\nce: 0",
        "ras/umc_err_count=Query currently inaccessible",
    ] {
        assert!(!passes(&mi250_with(files).run("check --json"), "memory-errors"), "{files}");
    }
    let repairs = "    Remapped Rows\n        Pending : No";
    assert!(!passes(&with_odd_gpu(repairs, repairs, "check --json"), "memory-errors"));

    let mut one_unbound = mi250_with("ras/umc_err_count=ue: 0\nce: 0");
    let dir = one_unbound.pci("35:00.0");
    one_unbound.remove(&format!("{dir}/ras")).bind(&dir, "vfio-pci");
    assert!(!passes(&one_unbound.run("check --json"), "memory-errors"));
}

#[test]
fn the_latest_reading_wins_and_without_times_the_fault_stands() {
    let tree = Tree::testdata("v100");
    let counted = |count: u32| {
        query(&tree, |_| {
            format!("    ECC Errors\n        Volatile\n            DRAM Uncorrectable : {count}")
        })
    };
    let at = |time: &str, count| {
        counted(count).replacen("\n\n", &format!("\n\nTimestamp : {time}\n"), 1)
    };
    let (july, august) = ("Wed Jul 31 11:22:39 2024", "Thu Aug  1 09:00:00 2024");
    for (clean, faulty, ids) in [
        (at(july, 0), at(august, 2), &["memory-errors"][..]),
        (at(august, 0), at(july, 2), &[]),
        (at(july, 0), at(july, 2), &["memory-errors"]),
        (at(august, 0), counted(2), &["memory-errors"]),
        (counted(0), counted(2), &["memory-errors"]),
    ] {
        for text in [format!("{clean}{faulty}"), format!("{faulty}{clean}")] {
            assert_eq!(tree.run_with(&text, "check --json").faults(), ids, "{text}");
        }
    }
}

#[test]
fn an_error_in_place_of_a_vital_value_is_a_fault() {
    let counts = |dram: &str| {
        format!(
            "    ECC Errors\n        Volatile\n            SRAM Uncorrectable : 0\n            DRAM Uncorrectable : {dram}"
        )
    };
    for error in ["GPU is lost", "Unknown Error", "ERR!"] {
        let run = with_odd_gpu(&counts("0"), &counts(error), "check --json");
        assert_eq!(run.faults(), ["driver-query"], "{error}");
        assert!(!passes(&run, "memory-errors"));
    }
    for harmless in ["    Addressing Mode : Unknown Error", "    GPU Current Temp : N/A"] {
        assert_eq!(with_odd_gpu(harmless, harmless, "check --json").faults(), NONE);
    }
}

#[test]
fn each_row_of_the_fabrics_health_counts() {
    let fabric = |row: &str| {
        format!(
            "    Fabric\n        State : Completed\n        Status : Success\n        Health\n            {row}"
        )
    };
    for (sound, faulty) in [
        ("Summary : Healthy", "Summary : Limited Capacity"),
        ("Bandwidth : Full", "Bandwidth : Degraded"),
        ("Route Unhealthy : False", "Route Unhealthy : True"),
        ("Incorrect Configuration : None", "Incorrect Configuration : No Partition"),
        ("Incorrect Configuration : N/A", "Incorrect Configuration : Incorrect SysGUID"),
    ] {
        let run = with_odd_gpu(&fabric(sound), &fabric(faulty), "check --json");
        assert_eq!(run.faults(), ["fabric-state"], "{faulty}");
        let summary = run.json()["summary"].to_string();
        assert!(!summary.contains("not joined") && !summary.contains("more)"), "{summary}");
    }
}

/// `check` of `text` alone.
fn check_alone(text: &str) -> Run {
    Run::of(&mut crate::common::command("check --json --from -"), text.as_bytes())
}

#[test]
fn peers_show_a_narrow_link_unless_it_may_be_wired_so() {
    for (model, lanes, ids) in [
        ("H100 80GB HBM3", 8, &["link-width"][..]),
        ("H100 PCIe", 1, &["link-width"]),
        ("H100 PCIe", 8, &[]),
        ("GeForce RTX 3090", 1, &[]),
    ] {
        let text = query(&Tree::testdata("v100"), |gpu| {
            let lanes = if gpu == 2 { lanes } else { 16 };
            format!(
                "    Product Name : NVIDIA {model}\n    Link Width\n        Max : 16x\n        Current : {lanes}x"
            )
        });
        assert_eq!(check_alone(&text).faults(), ids, "{model}");
    }
}

#[test]
fn a_gpus_memory_bar_needs_an_address_and_its_rom_does_not() {
    for (line, ids) in [
        ("Region 1: Memory at <unassigned> (64-bit, prefetchable)", &["bar-size"][..]),
        ("Expansion ROM at <unassigned> [disabled]", &[]),
    ] {
        let text = format!(
            "18:00.0 3D controller [0302]: NVIDIA Corporation Device [10de:2330] (rev a1)\n\t{line}\n\tKernel driver in use: nvidia\n\n"
        );
        assert_eq!(check_alone(&text).faults(), ids);
    }
}

#[test]
fn ecc_that_is_on_in_the_baseline_must_be_on() {
    let tree = Tree::testdata("v100");
    let ecc = |mode: &str| query(&tree, |_| format!("    ECC Mode\n        Current : {mode}"));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("healthy.tar.gz");
    tree.run_with(&ecc("Enabled"), &format!("capture -o {}", path.display())).ok();
    for (mode, ids) in [("Disabled", &["baseline"][..]), ("Enabled", &[]), ("N/A", &[])] {
        let run = tree.run_with(&ecc(mode), &format!("check --json --baseline {}", path.display()));
        assert_eq!(run.faults(), ids, "{mode}");
    }
}

#[test]
fn a_setting_unlike_its_peers_is_a_fault() {
    let cap = |watts| format!("    GPU Power Readings\n        Current Power Limit : {watts}.00 W");
    let ecc = |mode| format!("    ECC Mode\n        Current : {mode}");
    for (usual, odd, ids) in [
        (cap(300), cap(150), &["power-cap"][..]),
        (cap(300), cap(290), &[]),
        (cap(150), cap(150), &[]),
        (cap(250), cap(300), &[]),
        (ecc("Enabled"), ecc("Disabled"), &["mode-mismatch"]),
        (ecc("Disabled"), ecc("Disabled"), &[]),
    ] {
        assert_eq!(with_odd_gpu(&usual, &odd, "check --json").faults(), ids, "{odd}");
    }
    let mut tree = mi250_with("current_memory_partition=NPS1; hwmon/hwmon0/power1_cap=500000000");
    assert_eq!(tree.run("check --json").faults(), NONE);
    tree.set_pci("35:00.0", "current_memory_partition=NPS4");
    assert_eq!(tree.run("check --json").faults(), ["mode-mismatch"]);
}

#[test]
fn another_mode_fails_a_baseline_either_way() {
    let [one, four] =
        ["NPS1", "NPS4"].map(|mode| mi250_with(&format!("current_memory_partition={mode}")));
    for (node, baseline, ids) in
        [(&one, &four, &["baseline"][..]), (&four, &one, &["baseline"]), (&one, &one, &[])]
    {
        let baseline = baseline.saved();
        let run = node.run(&format!("check --json --baseline {}", baseline.path().display()));
        assert_eq!(run.faults(), ids);
    }
}

#[test]
fn a_slow_link_is_a_fault_only_under_load() {
    let state = |generation: u32, load: u32| {
        format!(
            "    PCI\n        GPU Link Info\n            PCIe Generation\n                Max : 3\n                \
             Current : {generation}\n    Utilization\n        Gpu : {load} %"
        )
    };
    assert_eq!(
        with_odd_gpu(&state(3, 100), &state(1, 100), "check --json").faults(),
        ["link-speed"]
    );
    assert_eq!(with_odd_gpu(&state(3, 100), &state(1, 0), "check --json").faults(), NONE);
}

#[test]
fn mig_mode_is_a_fault_only_with_no_instance() {
    let off = "    MIG Mode\n        Current : Disabled";
    let on = "    MIG Mode\n        Current : Enabled\n    MIG Device";
    assert_eq!(with_odd_gpu(off, &format!("{on} : None"), "check --json").faults(), ["mig-mode"]);
    let used = format!("{on}\n        Index : 0\n        GPU Instance ID : 1");
    assert_eq!(with_odd_gpu(off, &used, "check --json").faults(), NONE);
}

/// GPUs of one id on a bare-metal x86 host, none of which its driver has started.
fn server(id: &str, gpus: u32) -> Tree {
    let mut tree = Tree::default();
    tree.set("proc/cpuinfo", "processor : 0\nvendor_id : GenuineIntel\nflags : fpu\n");
    for gpu in 1..=gpus {
        let port = format!("pci0000:{gpu}0/0000:{gpu}0:01.0");
        tree.add_pci(&port, "8086:352a", "060400", 0);
        let dir = tree.add_pci(&format!("{port}/0000:{gpu}1:00.0"), id, "030200", 0);
        let information = format!("proc/driver/nvidia/gpus/0000:{gpu}1:00.0/information");
        tree.bind(&dir, "nvidia").set(information, format!("Device Minor: {gpu}"));
    }
    tree
}

fn hgx(gpus: u32) -> Tree {
    let mut tree = server("10de:2330", gpus);
    for switch in 0..4 {
        tree.add_pci(&format!("pci0000:00/0000:00:0{switch}.0"), "10de:22a3", "068000", 0);
    }
    tree
}

#[test]
fn a_board_with_all_of_its_switches_has_eight_gpus() {
    assert_eq!(hgx(8).run("check --json").faults(), NONE);
    let guest = "processor : 0\nvendor_id : GenuineIntel\nflags : fpu hypervisor\n";
    for (gpus, in_a_guest) in [(7, &["board-gpus"][..]), (4, &[])] {
        assert_eq!(hgx(gpus).run("check --json").faults(), ["board-gpus"]);
        assert_eq!(hgx(gpus).set("proc/cpuinfo", guest).run("check --json").faults(), in_a_guest);
    }
}

#[test]
fn no_nvlink_is_inferred_where_the_driver_trains_none() {
    let matrix = |params| hgx(8).set("proc/driver/nvidia/params", params).run("matrix").ok();
    assert!(matrix("NvLinkDisable: 0\n").contains("NV18"));
    assert!(!matrix("NvLinkDisable: 1\n").contains("NV18"));
}

#[test]
fn a_gpu_needs_the_kernel_module_that_drives_it() {
    let proprietary = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  570.144  Mon Jun  2";
    let open = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  570.144  Release Build";
    for (id, wrong, right) in [("10de:2b85", proprietary, open), ("10de:1db6", open, proprietary)] {
        let check =
            |version| server(id, 1).set("proc/driver/nvidia/version", version).run("check --json");
        assert_eq!(check(wrong).faults(), ["kernel-module"]);
        assert!(!check(wrong).out.contains("replace"));
        assert_eq!(check(right).faults(), NONE);
    }
}

#[test]
fn translation_is_a_fault_only_where_p2p_takes_pcie() {
    let check = |id, gpus, kind| {
        let mut tree = server(id, gpus);
        for address in addresses(&tree) {
            tree.set_pci(&address, &format!("iommu_group/type={kind}"));
        }
        tree.run("check --json").faults()
    };
    let (l40s, geforce, h100) = ("10de:26b9", "10de:2684", "10de:2330");
    assert_eq!(check(l40s, 2, "DMA-FQ"), ["p2p-iommu"]);
    for (id, gpus, kind) in
        [(l40s, 2, "identity"), (l40s, 1, "DMA"), (geforce, 2, "DMA"), (h100, 2, "DMA")]
    {
        assert_eq!(check(id, gpus, kind), NONE, "{id} {gpus} {kind}");
    }
}

#[test]
fn data_direct_needs_one_redirect_on_each_of_its_two_ports() {
    let check = |to_dma, to_gpu| {
        let mut tree = Tree::default();
        let switch = "pci0000:00/0000:00:00.0/0000:01:00.0";
        for bridge in [
            "pci0000:00/0000:00:00.0",
            switch,
            &format!("{switch}/0000:02:00.0"),
            &format!("{switch}/0000:02:01.0"),
        ] {
            tree.add_pci(bridge, "15b3:197c", "060400", 0);
        }
        tree.add_pci(&format!("{switch}/0000:02:00.0/0000:03:00.0"), "15b3:2100", "080100", 0);
        let gpu =
            tree.add_pci(&format!("{switch}/0000:02:01.0/0000:04:00.0"), "10de:2941", "030200", 0);
        tree.bind(&gpu, "nvidia");
        tree.set_config("02:00.0", config_space(to_dma))
            .set_config("02:01.0", config_space(to_gpu));
        tree.run("check --json").faults()
    };
    assert_eq!(check(0b11001, 0b10101), NONE);
    assert_eq!(check(0b11101, 0b11101), ["data-direct"]);
    assert_eq!(check(0, 0), ["data-direct"]);
}

#[test]
fn an_unsupported_accelerator_is_named_beside_a_gpu() {
    let mut tree = Tree::testdata("v100");
    assert!(!tree.run("list").err.contains("not supported"));
    tree.add_pci("pci0000:f0/0000:f0:00.0", "1da3:1020", "120000", 0);
    assert!(tree.run("list").err.contains("Gaudi"));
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
fn heat_and_the_power_brake_are_faults_and_limits_and_settings_are_not() {
    for (reason, faults) in [
        ("HW Slowdown", &["throttled"][..]),
        ("HW Power Brake Slowdown", &["throttled"]),
        ("SW Thermal Slowdown", &["throttled"]),
        ("SW Power Cap", &[]),
        ("Applications Clocks Setting", &[]),
    ] {
        let section = |state| format!("    Clocks Event Reasons\n        {reason} : {state}\n");
        assert_eq!(
            with_odd_gpu(&section("Not Active"), &section("Active"), "check --json").faults(),
            faults,
            "{reason}"
        );
    }
}

/// `check` of the V100 machine, with two outputs a month apart.
fn with_later(earlier: &str, later: &str) -> Run {
    let tree = Tree::testdata("v100");
    let at = |time: &str, lines: &str| {
        query(&tree, |_| lines.into()).replacen("\n\n", &format!("\n\nTimestamp : {time}\n"), 1)
    };
    let text = at("Mon Jul  1 09:00:00 2024", earlier) + &at("Thu Aug  1 09:00:00 2024", later);
    tree.run_with(&text, "check --json")
}

#[test]
fn a_part_of_the_count_is_not_taken_for_the_whole() {
    let counts = |sram: &str, dram: &str| {
        format!("ECC Errors\nVolatile\nSRAM Uncorrectable : {sram}\nDRAM Uncorrectable : {dram}")
    };
    let denied = "[Insufficient Permissions]";
    for missing in [denied, "N/A"] {
        assert_eq!(
            with_later(&counts("0", "4"), &counts("0", missing)).faults(),
            ["memory-errors"]
        );
        assert_eq!(
            with_later(&counts("4", "0"), &counts(missing, "0")).faults(),
            ["memory-errors"]
        );
    }
    assert_eq!(with_later(&counts("0", "4"), &counts("0", "0")).faults(), NONE);
    assert_eq!(with_later(&counts("N/A", "4"), &counts("N/A", "0")).faults(), NONE);

    let is_passed =
        |lines: &str| passes(&with_odd_gpu(lines, lines, "check --json"), "memory-errors");
    assert!(is_passed(&counts("N/A", "0")));
    for lines in [
        counts("0", denied),
        counts(denied, "0"),
        counts("0", "N/A"),
        "ECC Errors\nVolatile\nSRAM Uncorrectable : 0".into(),
        "ECC Errors\nVolatile\nDouble Bit\nDevice Memory : N/A\nL2 Cache : 0\nTotal : 0".into(),
    ] {
        assert!(!is_passed(&lines), "{lines}");
    }
}

#[test]
fn only_an_output_that_states_a_repair_clears_it() {
    let flags = |failure: &str| {
        format!(
            "SRAM Threshold Exceeded : No\nRemapped Rows\nRemapping Failure Occurred : {failure}"
        )
    };
    for missing in ["[Insufficient Permissions]", "N/A"] {
        assert_eq!(with_later(&flags("Yes"), &flags(missing)).faults(), ["memory-errors"]);
    }
    assert_eq!(with_later(&flags("Yes"), &flags("No")).faults(), NONE);
}

#[test]
fn an_amd_gpus_cap_is_compared_unless_it_sleeps() {
    let mut tree = Tree::testdata("mi210");
    let cap = format!("{}/hwmon/hwmon2/power1_cap", tree.pci("03:00.0"));
    assert!(passes(&tree.run("check --json"), "power-cap"));
    tree.set(cap, "150000000\n");
    assert_eq!(tree.run("check --json").faults(), ["power-cap"]);
    let first_cap = |tree: &Tree| {
        let (machine, topology) = (tree.machine().unwrap(), tree.topology());
        let health = machine.health(&topology).unwrap();
        health.gpu(topology.gpus().next().unwrap())?.power_cap().map(|cap| cap.get())
    };
    assert_eq!(first_cap(&tree), Some(150_000));

    tree.set_pci("03:00.0", "power/runtime_status=suspended");
    assert_eq!(first_cap(&tree), None);
    assert!(!passes(&tree.run("check --json"), "power-cap"));
}
