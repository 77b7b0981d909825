//! nvidia-smi's failures, and its output when cut off, elided or wrapped.

use gputopo::Machine;
use gputopo::check::{Options, Outcome, check};
use serde_json::json;

use crate::common::{Run, command, corpus, each, run_from};

fn is_partial(run: &Run) -> bool {
    each(&run.json()["inputs"], "/status").as_array().unwrap().contains(&json!("partial"))
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn a_failure_of_nvidia_smi_is_quoted() {
    for (machine, saved, quote) in [
        (
            "faults/base-v100.tgz",
            "verdicts/smi-failed.txt",
            "couldn't communicate with the NVIDIA driver",
        ),
        (
            "reports/nvml-version-mismatch/machine.tar.gz",
            "reports/nvml-version-mismatch/smi.txt",
            "Driver/library version mismatch",
        ),
    ] {
        let mut beside = command("check");
        beside.arg("--from").arg(corpus(machine)).arg("--with").arg(corpus(saved));
        for run in [Run::of(&mut beside, &[]), run_from(corpus(saved), "check")] {
            assert!(run.code == 1 && run.out.contains(quote), "{run:?}");
        }
    }
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn a_cut_or_elided_list_of_links_is_neither_a_fault_nor_a_pass() {
    for path in [
        "verdicts/nvlink-cut.txt",
        "pastes/nvlink/stas-s.txt",
        "listings/nvidia/nvlink-s-azure.txt",
    ] {
        let run = run_from(corpus(path), "check --json");
        assert!(run.code == 2 && is_partial(&run), "{path}: {run:?}");
        assert_eq!(run.json()["findings"], json!([]), "{path}");
    }
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn whole_output_is_not_partial() {
    for path in [
        "verdicts/smi-healthy.txt",
        "verdicts/ecc-before.txt",
        "verdicts/nvlink5-errors.txt",
        "listings/nvidia/q-h100sxmx8-565.txt",
        "listings/nvidia/q-h100nvlx2-550.txt",
        "listings/nvidia/q-azure-bad.txt",
        "listings/nvidia/qx-gb200.xml",
        "listings/nvidia/nvlink-e-a6000x2.txt",
        "listings/nvidia/nvlink-s-a6000x3-inactive.txt",
        "nvidia-smi/query/exporter-h100-80gb-hbm3__590.48.01-load.txt",
        "nvidia-smi/nvlink/exporter-h100-mig__590.48.01.txt",
    ] {
        assert!(!is_partial(&run_from(corpus(path), "check --json")), "{path}");
    }
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn nvlink_5s_counters_are_read() {
    // Five counters of 900 each.
    let run = run_from(corpus("verdicts/nvlink5-errors.txt"), "check --json");
    assert!(run.out.contains("NVLink failures: 4500"), "{run:?}");
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn a_wrapped_matrix_has_all_its_nics() {
    let path = corpus("verdicts/topo-m-wrapped80.txt");
    let list = run_from(&path, "list --json").json();
    assert_eq!(each(&list["nics"], "/label"), json!(["mlx5_0", "mlx5_1", "mlx5_2", "mlx5_3"]));
    assert_eq!(run_from(&path, "matrix --json").json()["cpus"][7], "32-63,96-127");
}

fn outcome(saved: &str) -> Outcome {
    let Ok(machine) = Machine::from_reader(saved.as_bytes()) else { return Outcome::Inconclusive };
    let Ok(topology) = machine.topology() else { return Outcome::Inconclusive };
    check(&topology, &machine.health(&topology).unwrap(), &Options::default()).outcome
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn no_cut_of_a_real_query_hides_a_fault_or_makes_one() {
    for path in [
        "listings/nvidia/q-h100nvlx2-550.txt",
        "nvidia-smi/query/exporter-h100-80gb-hbm3__590.48.01-load.txt",
    ] {
        let healthy = std::fs::read_to_string(corpus(path)).unwrap();
        let key = healthy.rfind("Remapping Failure Occurred").unwrap();
        let faulty = healthy[..key].to_owned() + &healthy[key..].replacen("No", "Yes", 1);
        assert_eq!([outcome(&healthy), outcome(&faulty)], [Outcome::Healthy, Outcome::Faulty]);
        for (line_end, _) in healthy.match_indices('\n').step_by(3) {
            for end in [line_end.saturating_sub(2), line_end + 1] {
                assert_ne!(outcome(&faulty[..end]), Outcome::Healthy, "{path} to byte {end}");
                assert_ne!(outcome(&healthy[..end]), Outcome::Faulty, "{path} to byte {end}");
            }
        }
    }
}
