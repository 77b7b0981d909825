//! NCCL's settings, and the job that a prediction is for.

use gputopo::{Machine, RuntimeOrder, Vendor};
use serde_json::json;

use crate::common::{Run, corpus, each, run_from};

fn nccl(input: &str) -> Run {
    run_from(corpus(input), "nccl --json")
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn a_container_without_dev_infiniband_has_no_nic() {
    let run = nccl("reports/no-dev-infiniband/machine.tar.gz");
    assert_eq!(each(&run.json()["gpus"], "/nics"), json!([[], []]));
    assert!(run.out.contains("/dev/infiniband/uverbs0 is missing"), "{run:?}");

    let control = nccl("reports/no-dev-infiniband/control.tar.gz");
    assert_eq!(each(&control.json()["gpus"], "/nics/0"), json!(["mlx5_bond_0", "mlx5_bond_0"]));
    assert_eq!(control.err, "");
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn a_two_gpu_job_uses_p2p_through_the_iommu() {
    let run = nccl("reports/rtxpro6000-iommu/machine.tar.gz");
    assert_eq!(each(&run.json()["gpus"], "/label"), json!(["GPU0", "GPU1"]));
    assert_eq!(each(&run.json()["pairs"], "/p2p"), json!([true]));
    assert!(run.err.contains("IOMMU") && run.err.contains("ACS"), "{run:?}");

    let control = nccl("reports/rtxpro6000-iommu/control.tar.gz");
    assert_eq!(each(&control.json()["pairs"], "/p2p"), json!([true]));
    assert_eq!(control.json()["pairs"][0]["reason"], json!(null));
    assert_eq!(control.err, "");
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn nccl_ib_gdr_level_has_no_effect() {
    let prediction = nccl("verdicts/nccl-ib-gdr-level.tar.gz").json();
    let pairs = prediction["pairs"].as_array().unwrap();
    let own = pairs.iter().find(|pair| pair["from"] == "GPU0" && pair["to"] == "mlx5_0").unwrap();
    assert_eq!([&own["final"], &own["gdr"]], [&json!("PXB"), &json!(null)]);
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn any_number_but_zero_disables_infiniband() {
    let prediction = nccl("verdicts/nccl-ib-disable-2.tar.gz").json();
    assert_eq!(each(&prediction["gpus"], "/nics"), json!(vec![json!([]); 8]));
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn a_data_direct_nic_has_an_unknown_route() {
    for acs in ["default", "off", "right"] {
        let prediction = nccl(&format!("verdicts/data-direct-{acs}.txt")).json();
        let pair = &prediction["pairs"][0];
        assert!(pair["final"].is_null() && pair["gdr"].is_null(), "{pair}");
        assert!(pair["reason"].as_str().unwrap().contains("Data Direct"));
    }
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn a_sandbox_without_pci_has_an_unknown_runtime_order() {
    let machine = Machine::open(corpus("reports/gvisor-no-pci/machine.tar.gz")).unwrap();
    let order = RuntimeOrder::of(&machine.topology().unwrap(), &machine.view().unwrap());
    assert_eq!([order.devices(Vendor::Nvidia), order.devices(Vendor::Amd)], [None, None]);
}
