use serde_json::json;

use crate::common::Tree;

/// A `gpu_metrics` of revision 1.7 with these 32-bit values, at the kernel header's offsets.
fn mi300_metrics(fields: &[(usize, u32)]) -> Vec<u8> {
    let mut bytes = vec![0; 2208];
    for (at, value) in [(0, 0x0701_08a0)].iter().chain(fields) {
        bytes[*at..at + 4].copy_from_slice(&value.to_le_bytes());
    }
    bytes
}

#[test]
fn the_current_clock_is_from_metrics_else_hwmon_else_the_starred_row() {
    let mut tree = Tree::testdata("mi210");
    let dir = tree.pci("03:00.0");
    let [metrics, hwmon] =
        ["gpu_metrics", "hwmon/hwmon2/freq1_input"].map(|name| format!("{dir}/{name}"));
    tree.set(&metrics, mi300_metrics(&[(296, 1111)])).set(&hwmon, "999000000");
    let current = |tree: &Tree| tree.json("clocks")["gpus"][0]["graphics"]["current_mhz"].clone();
    assert_eq!(current(&tree), 1111);
    assert_eq!(current(tree.remove(&metrics)), 999);
    assert_eq!(current(tree.remove(&hwmon)), 800);
}

#[test]
fn a_live_row_is_no_level_and_a_zero_maximum_is_unknown() {
    let mut tree = Tree::testdata("mi250");
    let gpus = &tree.set_pci("18:00.0", "pp_dpm_sclk=0: 0Mhz *\n1: 0Mhz *").json("clocks")["gpus"];
    assert_eq!(
        gpus[0]["graphics"],
        json!({"current_mhz": 800, "max_mhz": 1700, "default_mhz": null, "application_mhz": null, "supported_mhz": [500, 1700], "supported_complete": false})
    );
    assert_eq!(
        json!([
            gpus[0]["power_mw"],
            gpus[0]["throttle"],
            gpus[1]["graphics"]["max_mhz"],
            gpus[1]["power_mw"]
        ]),
        json!([92000, null, null, null])
    );
}

#[test]
fn throttling_by_residency_needs_a_second_sample() {
    let mut tree = Tree::testdata("mi210");
    let metrics = format!("{}/gpu_metrics", tree.pci("03:00.0"));
    let throttle = |tree: &Tree| tree.json("clocks")["gpus"][0]["throttle"].clone();
    assert_eq!(throttle(tree.set(&metrics, mi300_metrics(&[(40, 100), (48, 5)]))), json!(null));
    assert_eq!(
        throttle(tree.set(format!("{metrics}.second"), mi300_metrics(&[(40, 300), (48, 90)]))),
        json!(["package power limit"])
    );
}

#[test]
fn on_nvidia_it_says_what_to_save() {
    assert!(Tree::testdata("v100").run("clocks").ok().contains("nvidia-smi -q"));
}
