//! Positions on real machines, as their own listings state them.

use serde_json::{Value, json};

use crate::common::{corpus, each, run_from};

fn of_gpus(path: &str, key: &str) -> Value {
    each(&run_from(corpus(path), "list --json").json()["gpus"], key)
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn slots_and_modules_of_an_hgx_h100_are_not_in_address_order() {
    assert_eq!(
        of_gpus("listings/lspci/gpud-h100x8.vvv.txt", "/physical_slot"),
        json!(["28", "24", "23", "27", "25", "21", "26", "22"])
    );
    assert_eq!(
        of_gpus("listings/nvidia/q-h100sxmx8-565.txt", "/module_id"),
        json!([2, 4, 1, 3, 6, 8, 5, 7])
    );
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn no_slot_is_taken_from_a_hypervisor_a_repeated_name_or_a_switchs_own_numbers() {
    for path in [
        "listings/hwloc-xml/v2-aws-g4dn-t4x8.xml",
        "listings/hwloc-xml/v2-aws-p4d.24xl.xml",
        "listings/bug-report/a6000x3-lost-535.log.gz",
    ] {
        let slots = of_gpus(path, "/physical_slot");
        assert!(slots.as_array().unwrap().iter().all(Value::is_null), "{path}: {slots}");
    }
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn the_bug_report_of_one_lost_gpu_is_one_fault_on_one_screen() {
    let report = run_from(corpus("listings/bug-report/a6000x3-lost-535.log.gz"), "report");
    assert_eq!((report.code, report.first_line()), (1, "FAIL: 1 fault on node1"));
    assert!(report.out.lines().count() <= 24 && report.out.matches("To do").count() == 1);
}
