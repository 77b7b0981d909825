//! `rocm-smi` and `nvidia-smi` for scripts. `tests/corpus.rs` holds them against the real tools.

use crate::common::{Run, Tree, V100_SAVED, command, run, run_from};

#[test]
fn rocm_smi_json_has_its_keys_and_its_own_hop_counts() {
    let json = run_from("testdata/mi250.tree", "rocm-smi --showtopo --json").json();
    assert_eq!(json["card0"]["(Topology) Numa Node"], "3");
    let of_pair =
        |name| json["system"][format!("(Topology) {name} between DRM devices 0 and 3")].clone();
    assert_eq!(["Weight", "Hops", "Link type"].map(of_pair), ["30", "1", "XGMI"]);
}

#[test]
fn nvidia_smi_prints_what_was_saved() {
    let saved = std::fs::read_to_string(V100_SAVED).unwrap();
    for args in ["topo -m", "nvlink --status"] {
        let theirs = saved
            .split(&format!("$ nvidia-smi {args}\n"))
            .nth(1)
            .unwrap()
            .split("\n\n")
            .next()
            .unwrap();
        let ours =
            run(&format!("--with {V100_SAVED} nvidia-smi {args} --from testdata/v100.tree")).ok();
        assert_eq!(
            ours.lines().take(theirs.lines().count()).map(str::trim_end).collect::<Vec<_>>(),
            theirs.lines().collect::<Vec<_>>()
        );
    }
    assert!(
        run_from("testdata/v100.tree", "nvidia-smi -L")
            .ok()
            .starts_with("GPU 0: Tesla V100-SXM2-32GB (UUID: GPU-7e57da7a-")
    );
}

#[test]
fn a_newer_driver_numbers_its_nics_and_the_output_imports_again() {
    let mut tree = Tree::testdata("v100");
    let text = tree
        .replace("proc/driver/nvidia/version", "450.51.06", "570.144")
        .run("nvidia-smi topo -mp")
        .ok();
    assert!(
        text.starts_with(
            "\tGPU0\tGPU1\tGPU2\tGPU3\tNIC0\tNIC1\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\n"
        ) && text.contains("  NIC1: mlx5_1\n")
    );
    let again =
        Run::of(&mut command("matrix --json --from testdata/v100.tree --with -"), text.as_bytes())
            .json();
    assert!(again["cells"][0][1]["link"].is_null(), "-mp says nothing of NVLink");
}

#[test]
fn missing_nvlink_facts_are_an_error_since_scripts_ignore_warnings() {
    for args in ["topo -m", "topo --matrix", "nvlink -s"] {
        let run = run_from("testdata/v100.tree", &format!("nvidia-smi {args}"));
        run.refused("topo -mp");
        run.refused("--with");
    }
}

#[test]
fn other_flags_get_the_list_of_those_supported() {
    for (args, listed) in [
        ("rocm-smi --showtemp", "--shownodesbw"),
        ("rocm-smi", "--showtopotype"),
        ("nvidia-smi -q", "nvlink -s"),
        ("nvidia-smi", "topo -mp"),
        ("nvidia-smi topo -c 0", "-L"),
        ("nvidia-smi dmon", "-L"),
    ] {
        let run = run(args);
        assert!(run.code == 2 && run.err.contains(listed), "{run:?}");
    }
}
