//! Device files, and libibverbs.

use gputopo::testing::{Model, Server};

use crate::sandbox::Sandbox;

fn nvidia() -> Sandbox {
    Sandbox::of(&Server::new(Model::L40s))
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn a_sound_setup_gets_a_few_lines() {
    for model in [Model::L40s, Model::Mi210] {
        let out = Sandbox::of(&Server::new(model)).in_docker().run("doctor --nodes 2").ok();
        assert!(out.starts_with("OK: 8 GPUs here, for a job on 2 nodes, in Docker"), "{out}");
        assert!(out.lines().count() <= 6, "{out}");
    }
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn a_container_needs_nvidias_files_for_one_gpu_at_least() {
    let sandbox = nvidia().in_docker();
    sandbox.change("mkdir outside; mv dev/nvidia* outside");
    let found = sandbox.finds("", "gpu-access");
    assert!(found.message.contains("/dev/nvidiactl"), "{found:?}");
    assert_eq!(found.remedy, "docker run --gpus all");

    sandbox.change("mv outside/nvidiactl outside/nvidia2 dev");
    assert!(sandbox.finds("", "gpu-access").message.ends_with(": /dev/nvidia-uvm is missing"));
    sandbox.change("mv outside/nvidia-uvm dev");
    sandbox.passes("", "gpu-access");
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn the_missing_groups_are_named_by_number() {
    let mut sandbox = Sandbox::of(&Server::new(Model::Mi210)).in_docker();
    sandbox.change("chmod 660 dev/kfd dev/dri/*; chgrp 109 dev/kfd; chgrp 44 dev/dri/*");
    assert_eq!(sandbox.finds("", "gpu-access").remedy, "docker run --group-add 44 --group-add 109");
    sandbox.groups = "44";
    let found = sandbox.finds("", "gpu-access");
    assert!(found.message.ends_with("/dev/kfd may not be opened without group 109"), "{found:?}");
    sandbox.groups = "44,109";
    sandbox.passes("", "gpu-access");

    sandbox.change("rm dev/kfd");
    assert_eq!(
        sandbox.finds("", "gpu-access").remedy,
        "docker run --device /dev/kfd --device /dev/dri"
    );
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn verbs_files_matter_only_across_nodes() {
    let mut sandbox = nvidia().in_docker();
    sandbox.change("mv dev/infiniband outside");
    assert_eq!(sandbox.run("doctor").code, 0);
    assert_eq!(
        sandbox.finds("--nodes 2", "rdma-access").remedy,
        "docker run --device /dev/infiniband"
    );

    sandbox.export("SLURM_JOB_NUM_NODES", "2");
    sandbox
        .change("mv outside dev/infiniband; chgrp 27 dev/infiniband/*; chmod 660 dev/infiniband/*");
    assert_eq!(sandbox.finds("", "rdma-access").remedy, "docker run --group-add 27");
    sandbox.groups = "27";
    sandbox.passes("", "rdma-access");
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn libibverbs_is_found_as_the_loader_finds_it() {
    let mut sandbox = nvidia();
    sandbox.change("mkdir opt; mv usr/lib64/libibverbs* opt");
    let found = sandbox.finds("--nodes 2", "verbs-library");
    assert!(found.message.starts_with("libibverbs.so.1 is not installed"), "{found:?}");
    sandbox.export("LD_LIBRARY_PATH", "/nowhere:/opt").passes("--nodes 2", "verbs-library");

    // The real ldconfig lists only a real library.
    sandbox.unset("LD_LIBRARY_PATH").change(
        "echo 'int x;' | cc -shared -xc - -Wl,-soname,libibverbs.so.1 -o opt/libibverbs.so.1; \
         echo /opt >etc/ld.so.conf; /sbin/ldconfig -r .",
    );
    sandbox.passes("--nodes 2", "verbs-library");
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn a_provider_must_be_registered_and_installed() {
    let mut sandbox = nvidia();
    sandbox.write("etc/libibverbs.d/mlx5.driver", "# driver mlx5\ndriver efa\n");
    let found = sandbox.finds("--nodes 2", "verbs-library");
    assert!(found.message.starts_with("libibverbs has no mlx5 provider"), "{found:?}");
    sandbox.export("RDMAV_DRIVERS", "rxe:mlx5").passes("--nodes 2", "verbs-library");
    sandbox.change("rm -r usr/lib64/libibverbs");
    sandbox.finds("--nodes 2", "verbs-library");
}

#[test]
#[ignore = "needs root and mount namespaces"]
fn a_tray_needs_an_imex_channel_across_nodes() {
    let sandbox = nvidia().in_docker();
    sandbox.change("for gpu in proc/driver/nvidia/gpus/*; do echo 0x2941 >sys/bus/pci/devices/${gpu##*/}/device; done");
    sandbox.change("find sys/devices -name uevent -exec sed -i 's/10DE:26B9/10DE:2941/' {} +");
    assert_eq!(sandbox.run("doctor").code, 0);
    let found = sandbox.finds("--nodes 2", "imex-channel");
    assert_eq!(found.remedy, "docker run --device /dev/nvidia-caps-imex-channels/channel0");
    sandbox.change("install -D -m 666 /dev/null dev/nvidia-caps-imex-channels/channel7");
    sandbox.passes("--nodes 2", "imex-channel");
}
