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

const USAGE: [&str; 7] = [
    "busy_percent",
    "memory_busy_percent",
    "memory_used_bytes",
    "fan_percent",
    "power_cap_min_mw",
    "power_cap_max_mw",
    "power_cap_default_mw",
];

fn usage(clocks: &serde_json::Value) -> serde_json::Value {
    USAGE.iter().map(|key| clocks["gpus"][0][key].clone()).collect()
}

#[test]
fn amdgpu_gives_load_memory_fan_and_limits_unless_it_sleeps() {
    let mut tree = Tree::testdata("mi210");
    tree.set_pci("03:00.0", "gpu_busy_percent=87; mem_busy_percent=31; mem_info_vram_used=4096");
    tree.set_all(
        &format!("{}/hwmon/hwmon2", tree.pci("03:00.0")),
        "pwm1=102; fan1_input=1500; power1_cap_min=0; power1_cap_max=310000000; \
         power1_cap_default=290000000",
    );
    assert_eq!(usage(&tree.json("clocks")), json!([87, 31, 4096, 40, 0, 310_000, 290_000]));
    assert!(tree.run("clocks").ok().contains("40%, 1500 RPM"));
    assert_eq!(
        usage(&tree.set_pci("03:00.0", "gpu_busy_percent=255").json("clocks"))[0],
        json!(null)
    );
    tree.set_pci("03:00.0", "power/runtime_status=suspended");
    assert_eq!(usage(&tree.json("clocks")), json!([null, null, null, null, null, null, null]));
}

#[test]
fn nvidia_smi_gives_the_same_as_text_and_as_xml() {
    let text = "==============NVSMI LOG==============\nAttached GPUs : 1\nGPU 00000000:18:00.0\n\
        Fan Speed : 30 %\nFB Memory Usage\nTotal : 16 MiB\nUsed : 2 MiB\nBAR1 Memory Usage\n\
        Used : 9 MiB\nCompute Mode : Exclusive_Process\nUtilization\nGpu : 87 %\nMemory : 31 %\n\
        GPU Power Readings\nDefault Power Limit : 300.00 W\nMin Power Limit : 150.00 W\n\
        Max Power Limit : 310.00 W\nModule Power Readings\nMax Power Limit : 900.00 W\n";
    let xml = "<nvidia_smi_log><gpu id=\"00000000:18:00.0\"><fan_speed>30 %</fan_speed>\
        <fb_memory_usage><total>16 MiB</total><used>2 MiB</used></fb_memory_usage>\
        <bar1_memory_usage><used>9 MiB</used></bar1_memory_usage>\
        <compute_mode>Exclusive_Process</compute_mode>\
        <utilization><gpu_util>87 %</gpu_util><memory_util>31 %</memory_util></utilization>\
        <gpu_power_readings><default_power_limit>300.00 W</default_power_limit>\
        <min_power_limit>150.00 W</min_power_limit><max_power_limit>310.00 W</max_power_limit>\
        </gpu_power_readings><module_power_readings><max_power_limit>900.00 W</max_power_limit>\
        </module_power_readings></gpu></nvidia_smi_log>\n";
    for saved in [text, xml] {
        let machine = gputopo::Machine::from_reader(saved.as_bytes()).unwrap();
        let options = gputopo::CaptureOptions::default().redact(true);
        for input in [saved.into(), crate::common::tree::capture(&machine, options)] {
            let clocks = crate::common::run_on(&input, "clocks --json").json();
            assert_eq!(usage(&clocks), json!([87, 31, 2 << 20, 30, 150_000, 310_000, 300_000]));
            assert_eq!(clocks["gpus"][0]["compute_mode"], "exclusive-process");
        }
    }
}
