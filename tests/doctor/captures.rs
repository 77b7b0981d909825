//! What a capture keeps of the process that took it.

use std::io::Read;

use gputopo::testing::{Model, Server};

use crate::common::run_on;
use crate::sandbox::{CpuGroup, Sandbox};

#[test]
#[ignore = "needs root and mount namespaces"]
fn a_capture_answers_alike_and_keeps_no_mount_group_or_variable() {
    let mut sandbox = Sandbox::of(&Server::new(Model::L40s));
    sandbox.change("mkdir -p home/alice; mv usr/lib64/libibverbs* home/alice");
    sandbox.before("mkdir -p mnt/alice; mount -t tmpfs alice mnt/alice");
    sandbox.before("mount -t tmpfs -o size=64M alice dev/shm; ulimit -l 64").may_lock_memory =
        false;
    let group = CpuGroup::new("alice");
    if let Some(group) = &group {
        group.allow(100_000);
        sandbox.before(&group.entry());
    }
    for name in ["SLURM_JOB_ID", "APPTAINER_CONTAINER", "HF_TOKEN", "WORLD_SIZE"] {
        sandbox.export(name, "alice");
    }
    sandbox.export("LD_LIBRARY_PATH", "/home/alice").export("SLURM_JOB_NUM_NODES", "2");
    let live = sandbox.run("doctor --json");
    assert!(live.faults().starts_with(&["memlock".into(), "shm-size".into()]), "{live:?}");

    for flags in ["", "--redact"] {
        let capture = sandbox.capture(flags);
        let saved = run_on(&capture, "doctor --json").json();
        for key in ["findings", "passed", "not_checked"] {
            assert_eq!(saved[key], live.json()[key], "{flags}");
        }
        let mut bytes = Vec::new();
        flate2::read::GzDecoder::new(&capture[..]).read_to_end(&mut bytes).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains("alice") && !text.contains("mountinfo"), "{flags}");
    }
}
