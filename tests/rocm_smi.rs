//! The real rocm-smi, run on trees that no captured output covers.

mod common;

use common::{corpus_archive, real_rocm_smi, run_from, shell, unpack};
use serde_json::json;

#[test]
#[ignore = "needs root, GPUTOPO_CORPUS and GPUTOPO_ROCM"]
fn mi300_metrics_are_read_from_the_same_offsets() {
    let (_dir, root) = unpack(&corpus_archive("mi250-reference"));
    for (revision, size) in [(4, 288u16), (5, 360), (6, 1664), (7, 2208), (8, 3872)] {
        // Each word holds its own offset, so two readers agree only by reading the same one.
        let mut blob: Vec<_> = (0..size).step_by(2).flat_map(u16::to_le_bytes).collect();
        blob[..4].copy_from_slice(&[size as u8, (size >> 8) as u8, 1, revision]);
        std::fs::write(root.join("sys/bus/pci/devices/0000:11:00.0/gpu_metrics"), blob).unwrap();

        let theirs = shell(&real_rocm_smi(&root, "-d 0 --showmetrics")).ok();
        let metric = |key: &str| {
            let value = theirs
                .lines()
                .find(|line| line.contains(key))
                .and_then(|line| line.rsplit(' ').next()?.parse::<u64>().ok());
            value.unwrap_or_else(|| panic!("1.{revision} has no {key}: {theirs}"))
        };
        let gpu = run_from(&root, "clocks --json").json()["gpus"][0].take();
        let ours = json!([
            gpu["graphics"]["current_mhz"],
            gpu["memory"]["current_mhz"],
            gpu["power_mw"],
            gpu["temperature_millicelsius"]
        ]);
        assert_eq!(
            ours,
            json!([
                metric("current_gfxclk "),
                metric("current_uclk"),
                metric("current_socket_power") * 1000,
                metric("temperature_hotspot") * 1000
            ]),
            "1.{revision}"
        );
    }
}

#[test]
#[ignore = "needs root, GPUTOPO_CORPUS and GPUTOPO_ROCM"]
fn the_other_flags_and_json_match_byte_for_byte() {
    let (_dir, root) = unpack(&corpus_archive("mi250x-tioga"));
    for flags in [
        "--showtopoweight",
        "--showtopotype --showtopohops",
        "--showtopo --shownodesbw",
        "--showtopo --json",
        "--showtoponuma --json",
        "--showtopohops --json",
    ] {
        assert_eq!(
            run_from(&root, &format!("rocm-smi {flags}")).ok(),
            shell(&real_rocm_smi(&root, flags)).ok(),
            "{flags}"
        );
    }
}
