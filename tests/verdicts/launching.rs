//! `plan` and `exec`.

use serde_json::json;

use crate::common::{Run, command, corpus, each, run_from};

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn exec_pins_no_thread() {
    let mut exec = command("exec --rank 0 --from");
    exec.arg(corpus("verdicts/one-gpu.topo.txt")).args(["--", "/usr/bin/env"]);
    let variables = Run::of(&mut exec, &[]).ok();
    assert!(variables.contains("GPUTOPO_CPUS=0-1\n"), "{variables}");
    assert!(!variables.contains("OMP_PLACES") && !variables.contains("OMP_PROC_BIND"));
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn one_task_gets_all_eight_gpus_and_their_nics() {
    let plan = |flags: &str| {
        run_from(corpus("verdicts/h100-healthy.tar.gz"), &format!("plan --json {flags}")).json()
    };
    let (eight, lone) = (plan(""), plan("--ranks 1"));
    assert_eq!(lone["ranks"][0]["gpus"], each(&eight["ranks"], "/gpu"));
    assert_eq!(lone["ranks"][0]["nic_addresses"], each(&eight["ranks"], "/nic_addresses/0"));
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn a_nic_with_no_device_file_is_given_to_no_rank() {
    let plan = |name: &str| {
        run_from(corpus(&format!("reports/no-dev-infiniband/{name}.tar.gz")), "plan --json")
    };
    let missing = plan("machine");
    assert_eq!(each(&missing.json()["ranks"], "/nics"), json!([[], []]));
    assert!(missing.err.contains("/dev/infiniband/uverbs0"), "{}", missing.err);
    let control = plan("control").json();
    assert_eq!(each(&control["ranks"], "/nics/0"), json!(["mlx5_bond_0", "mlx5_bond_0"]));
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn gpus_left_in_mig_mode_get_no_rank() {
    let plan = |saved: &str| {
        let folder = corpus("reports/mig-left-enabled");
        let mut plan = command("plan --json --from");
        Run::of(plan.arg(folder.join("machine.tar.gz")).arg("--with").arg(folder.join(saved)), &[])
    };
    let left_on = plan("smi.txt");
    assert_eq!(each(&left_on.json()["ranks"], "/gpu"), json!(["GPU0"]));
    assert!(left_on.err.contains("MIG mode"), "{}", left_on.err);
    assert_eq!(plan("control.txt").json()["ranks"].as_array().unwrap().len(), 4);
}
