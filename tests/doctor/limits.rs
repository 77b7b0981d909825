//! Shared memory, locked memory and CPUs.

use gputopo::testing::{Model, Server};

use crate::common::{Run, command};
use crate::sandbox::{CpuGroup, Sandbox};

fn nvidia() -> Sandbox {
    Sandbox::of(&Server::new(Model::L40s))
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn a_container_with_every_default_fails_worst_first() {
    let mut sandbox = Sandbox::of(&Server::new(Model::H100)).in_docker();
    sandbox.change("rm -r dev/nvidia* dev/infiniband");
    sandbox.before("mount -t tmpfs -o size=64M shm dev/shm; ulimit -l 64");
    sandbox.export("NCCL_P2P_DISABLE", "1").may_lock_memory = false;

    let alone = sandbox.run("doctor --json");
    assert_eq!(alone.code, 1);
    assert_eq!(alone.faults(), ["gpu-access", "shm-size", "link-disabled"]);
    let faults = sandbox.run("doctor --json --nodes 2").faults();
    assert_eq!(faults, ["gpu-access", "memlock", "rdma-access", "shm-size", "link-disabled"]);
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn the_line_for_a_small_shm_mends_it() {
    let mut sandbox = nvidia();
    sandbox.before("mount -t tmpfs -o size=64M tmpfs dev/shm");
    let found = sandbox.finds("", "shm-size");
    assert!(found.message.starts_with("/dev/shm is only 64 MiB"), "{found:?}");
    sandbox.before(&found.remedy.replace("sudo ", "").replace(" /dev/shm", " dev/shm"));
    sandbox.passes("", "shm-size");
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn a_shm_that_is_full_or_read_only_is_found() {
    let mut sandbox = nvidia();
    sandbox.export("CUDA_VISIBLE_DEVICES", "0,1").before("mount -o remount,size=130M dev/shm");
    sandbox.passes("", "shm-size");
    sandbox.before("fallocate -l 10M dev/shm/left-over");
    assert!(sandbox.finds("", "shm-size").message.contains("only 120 MiB free of 130 MiB"));
    sandbox.before("mount -o remount,ro,size=16G dev/shm");
    assert!(sandbox.finds("", "shm-size").message.contains("may not be written"));
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn a_lock_limit_binds_unless_the_capability_is_real() {
    let mut sandbox = nvidia();
    sandbox
        .before("ulimit -l 64")
        .export("KUBERNETES_SERVICE_HOST", "kubernetes")
        .may_lock_memory = false;
    assert_eq!(sandbox.run("doctor").code, 0);
    let found = sandbox.finds("--nodes 2", "memlock");
    assert!(found.message.contains("64 KiB") && found.remedy.contains("IPC_LOCK"), "{found:?}");
    sandbox.may_lock_memory = true;
    sandbox.passes("--nodes 2", "memlock");

    // In a user namespace, as in a rootless container, the kernel does not honour it.
    let mut rootless = std::process::Command::new("prlimit");
    rootless.args(["--memlock=65536", "unshare", "--map-root-user", crate::common::BIN]);
    rootless.args(["doctor", "--json", "--nodes", "2", "--root"]).arg(sandbox.path());
    assert!(Run::of(&mut rootless, &[]).faults().contains(&"memlock".into()));
}

#[test]
#[ignore = "needs root, mount namespaces and two CPUs"]
fn a_quota_below_the_cpuset_is_found() {
    let Some(group) = CpuGroup::new("quota") else {
        return eprintln!("skipped: no cgroup with the CPU controller can be made here");
    };
    let mut sandbox = nvidia();
    sandbox.before(&group.entry()).launcher = "taskset -c 0,1".into();
    group.allow(125_000);
    let found = sandbox.finds("", "cpu-quota");
    assert!(found.message.contains("1.25 of the 2 CPUs"), "{found:?}");
    assert_eq!(found.remedy, "export OMP_NUM_THREADS=1");
    sandbox.export("OMP_NUM_THREADS", "2").finds("", "cpu-quota");
    sandbox.export("OMP_NUM_THREADS", "1").passes("", "cpu-quota");
    group.allow(200_000);
    sandbox.unset("OMP_NUM_THREADS").passes("", "cpu-quota");
}

#[test]
#[ignore = "needs root, mount namespaces and two CPUs"]
fn a_cpuset_on_the_other_socket_is_found() {
    let mut sandbox = Sandbox::of(&Server::new(Model::L40s).cores_per_socket(1).cores_per_l3(1));
    sandbox.export("CUDA_VISIBLE_DEVICES", "4,5").launcher = "taskset -c 0".into();
    let found = sandbox.finds("", "cpu-affinity");
    assert!(found.message.contains("only on CPUs 0, and those local to GPU4, GPU5"), "{found:?}");
    sandbox.launcher.clear();
    sandbox.before(&format!("{} >&2", found.remedy)).passes("", "cpu-affinity");
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn with_another_root_the_limits_are_still_this_processs_own() {
    let sandbox = nvidia();
    let doctor = command("doctor --json --root");
    let script = "mount -t tmpfs -o size=64M tmpfs /dev/shm && exec \"$@\"";
    let mut inside = std::process::Command::new("unshare");
    inside.args(["--mount", "--propagation", "private", "sh", "-c", script, "sh"]);
    inside.arg(doctor.get_program()).args(doctor.get_args()).arg(sandbox.path());
    let faults = Run::of(&mut inside, &[]).faults();
    assert!(
        faults.contains(&"shm-size".into()) && !faults.contains(&"gpu-access".into()),
        "{faults:?}"
    );
}
