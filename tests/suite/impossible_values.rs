//! A value that cannot be true is unknown or an error, and never a figure.

use gputopo::parse::{infiniband, numa, ras};
use serde_json::{Value, json};

use crate::common::{Tree, run_on};

fn unknown(clocks: &Value, pointers: &[&str]) {
    for pointer in pointers {
        assert_eq!(clocks["gpus"][0].pointer(pointer), Some(&Value::Null), "{pointer}");
    }
}

#[test]
fn amdgpus_impossible_readings_are_unknown() {
    let mut tree = Tree::testdata("mi210");
    let hwmon = format!("{}/hwmon/hwmon2", tree.pci("03:00.0"));
    let total = tree.topology().gpus().next().unwrap().vram().unwrap().get();
    tree.set_pci("03:00.0", &format!("mem_info_vram_used={total}"));
    assert_eq!(tree.json("clocks")["gpus"][0]["memory_used_bytes"], total);

    tree.set_pci("03:00.0", &format!("mem_info_vram_used={}", 2 * total)).set_all(
        &hwmon,
        "power1_cap=4294967295; fan1_input=65535; power1_cap_min=400000000; \
         power1_cap_max=300000000; power1_cap_default=290000000",
    );
    let clocks = tree.json("clocks");
    unknown(
        &clocks,
        &["/memory_used_bytes", "/power_cap_mw", "/power_cap_min_mw", "/power_cap_max_mw"],
    );
    assert_eq!(clocks["gpus"][0]["power_cap_default_mw"], 290_000);
    assert!(!tree.run("clocks").ok().contains("65535"));
}

#[test]
fn so_are_those_of_saved_output() {
    let saved = "==============NVSMI LOG==============\nAttached GPUs : 1\nGPU 00000000:18:00.0\n\
        FB Memory Usage\nTotal : 16 MiB\nUsed : 17 MiB\nTemperature\nGPU Current Temp : 511 C\n\
        GPU Power Readings\nPower Draw : 4294.97 W\nCurrent Power Limit : 65535.00 W\n\
        Default Power Limit : 300.00 W\nClocks\nGraphics : 65535 MHz\nMemory : 877 MHz\n";
    let clocks = run_on(saved.as_bytes(), "clocks --json").json();
    unknown(
        &clocks,
        &[
            "/memory_used_bytes",
            "/power_mw",
            "/power_cap_mw",
            "/temperature_millicelsius",
            "/graphics/current_mhz",
        ],
    );
    let gpu = &clocks["gpus"][0];
    assert_eq!(
        json!([gpu["power_cap_default_mw"], gpu["memory"]["current_mhz"]]),
        json!([300_000, 877])
    );
}

#[test]
fn a_kernel_file_that_contradicts_its_format_is_an_error() {
    assert!(infiniband::state("4: DOWN").is_err());
    assert!(infiniband::state("1: ACTIVE").is_err());
    assert_eq!(infiniband::state("5: ACTIVE_DEFER"), Ok(Some(gputopo::nic::PortState::Active)));
    assert!(ras::error_counts("ue: 0\nce: 0\nue: 7").is_err());
    for pages in ["junk : R", "R", "0x1 : junk : R", "0x1 : 0x1000 : R : R"] {
        assert!(ras::bad_pages(pages).is_err(), "{pages}");
    }
    assert!(numa::cache_size(&format!("{}K", u64::MAX)).is_err());
    assert!(numa::memory_total(&format!("MemTotal: {} kB", u64::MAX)).is_err());
}
