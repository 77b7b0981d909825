//! `doctor`.

use crate::common::{corpus, run_from};

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn each_reported_container_has_its_fault_and_its_control_has_none() {
    for (case, flags, id) in
        [("docker-shm-64m", "", "shm-size"), ("no-dev-infiniband", "--nodes 2", "rdma-access")]
    {
        let doctor = |name: &str| {
            run_from(
                corpus(&format!("reports/{case}/{name}.tar.gz")),
                &format!("doctor --json {flags}"),
            )
        };
        let faults = doctor("machine").faults();
        let of_control = doctor("control").faults();
        assert!(
            faults.contains(&id.into()) && !of_control.contains(&id.into()),
            "{case}: {faults:?}"
        );
    }
}
