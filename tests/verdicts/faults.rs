//! Faults that must not pass, each beside the control that must.

use crate::common::{corpus, run};

/// `check` on `files`, which are below the corpus unless they are flags or examples.
fn check(files: &str) -> crate::common::Run {
    let place = |word: &str| match word.contains('/') {
        true => corpus(word).display().to_string(),
        false => word.to_owned(),
    };
    run(&format!("check --json {}", Vec::from_iter(files.split(' ').map(place)).join(" ")))
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn each_fault_is_found_with_no_flag() {
    for (files, ids) in [
        ("verdicts/ras-aca.tree", "memory-errors"),
        ("verdicts/ras-de.tree", "memory-errors"),
        ("example:v100 verdicts/ecc-before.txt verdicts/ecc-after.txt", "memory-errors"),
        // Neither states its time, and a glob gives them in this order.
        ("example:v100 verdicts/ecc-after.txt verdicts/ecc-before.txt", "memory-errors"),
        ("verdicts/nps4.tree --baseline verdicts/nps1.tree", "baseline"),
        ("verdicts/nps1.tree --baseline verdicts/nps4.tree", "baseline"),
        ("verdicts/h100-7-gpus.tar.gz", "board-gpus"),
        ("verdicts/h100-healthy.tar.gz", ""),
        ("verdicts/smi-gen1-busy.txt", "link-speed"),
        ("verdicts/smi-power-cap.txt", "power-cap"),
        ("verdicts/smi-healthy.txt", ""),
        ("verdicts/data-direct-default.txt", "data-direct"),
        ("verdicts/data-direct-off.txt", "data-direct"),
        ("verdicts/data-direct-right.txt", ""),
        ("faults/base-v100.tgz verdicts/smi-failed.txt", "driver-query"),
        ("faults/no-gpus-at-all.tgz --expect-gpus 0", ""),
        ("reports/mig-left-enabled/machine.tar.gz reports/mig-left-enabled/smi.txt", "mig-mode"),
        ("reports/mig-left-enabled/machine.tar.gz reports/mig-left-enabled/control.txt", ""),
        ("reports/rtx5090-closed-module/machine.tar.gz", "kernel-module"),
        ("reports/rtx5090-closed-module/control.tar.gz", ""),
        ("reports/rtxpro6000-iommu/machine.tar.gz", "p2p-iommu"),
        ("reports/rtxpro6000-iommu/control.tar.gz", ""),
        (
            "reports/nvml-version-mismatch/machine.tar.gz reports/nvml-version-mismatch/smi.txt",
            "driver-query",
        ),
    ] {
        let run = check(files);
        assert_eq!(
            (run.faults().join(","), run.code),
            (ids.into(), i32::from(!ids.is_empty())),
            "{files}"
        );
    }
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn what_proves_nothing_is_no_ok() {
    for file in [
        "faults/no-gpus-at-all.tgz",
        "verdicts/bug-report-cut.log.gz",
        "verdicts/lspci-cut.txt",
        "listings/nvidia/nvlink-s-azure.txt",
    ] {
        assert_eq!(check(file).code, 2, "{file}");
    }
    assert!(check("verdicts/gaudi-beside-gpu.txt").err.contains("Gaudi"));
}
