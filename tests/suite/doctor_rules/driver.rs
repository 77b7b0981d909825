use super::*;
use crate::common::{Run, command};

fn install(tree: &mut Tree, folder: &str, library: &str, version: &str) {
    let file = format!("{folder}/{library}.so.{version}");
    tree.set(&file, "").link(format!("{folder}/{library}.so.1"), &file);
}

#[test]
fn each_library_must_equal_the_module_in_every_part() {
    for library in ["libcuda", "libnvidia-ml"] {
        let mut tree = sound(&pairs(Model::L40s));
        assert_not_checked(&tree, "", "driver-library");
        install(&mut tree, LIB, "libcuda", "550.54.15");
        install(&mut tree, LIB, library, "550.54.14");
        assert_fault(&tree, "", "driver-library", &[library, "550.54.14", "550.54.15", "reboot"]);
        // The file that nothing links to stays.
        install(&mut tree, LIB, library, "550.54.15");
        assert_passes(&tree, "", "driver-library");
    }
}

#[test]
fn a_compat_library_counts_only_where_the_loader_takes_it() {
    const COMPAT: &str = "usr/local/cuda-12.2/compat";
    let mut tree = sound(&pairs(Model::L40s));
    install(&mut tree, LIB, "libcuda", "550.54.15");
    install(&mut tree, COMPAT, "libcuda", "535.104.05");
    assert_passes(&tree, "", "driver-library");
    let on_path = |tree: &Tree| with(tree, &format!("LD_LIBRARY_PATH=/{COMPAT}"));
    assert_fault(&on_path(&tree), "", "driver-library", &["older", "export LD_LIBRARY_PATH="]);

    install(&mut tree, COMPAT, "libcuda", "570.86.15");
    assert_passes(&on_path(&tree), "", "driver-library");
    for file in Vec::from_iter(tree.0.keys().filter(|path| path.ends_with("information")).cloned())
    {
        tree.replace(&file, "L40S", "GeForce RTX 4090");
    }
    assert_fault(&on_path(&tree), "", "driver-library", &["GeForce"]);
}

#[test]
fn a_container_with_nvml_alone_lacks_a_capability() {
    let mut tree = sound(&pairs(Model::L40s));
    install(tree.set(".dockerenv", ""), LIB, "libnvidia-ml", "550.54.15");
    assert_fault(&tree, "", "driver-library", &["docker run -e NVIDIA_DRIVER_CAPABILITIES="]);
}

#[test]
fn a_fabric_manager_is_absent_only_from_a_whole_list_of_processes() {
    let mut tree = sound(&Server::new(Model::H100).cores_per_socket(2));
    tree.set("proc/1/comm", "bash\n");
    assert_not_checked(&tree, "", "fabric-manager");
    tree.set("proc/2/comm", "kthreadd\n");
    assert_fault(&tree, "", "fabric-manager", &["802", "systemctl enable --now"]);
    tree.remove("proc/2").set("proc/1/comm", "systemd\n");
    assert_fault(&tree, "", "fabric-manager", &[]);
    assert_not_checked(tree.clone().set(".dockerenv", ""), "", "fabric-manager");
    assert_passes(tree.set("proc/911/comm", "nv-fabricmanage\n"), "", "fabric-manager");

    let mut cards = sound(&pairs(Model::L40s));
    assert!(!cards.set("proc/2/comm", "kthreadd\n").run("doctor").ok().contains("fabric"));
}

#[test]
fn a_nic_reaches_gpu_memory_by_a_module_or_by_dma_buf() {
    let mut tree = sound(&pairs(Model::L40s));
    assert_passes(&tree, "--nodes 2", "gpudirect");
    tree.remove("sys/module/nvidia_peermem");
    assert_eq!(tree.run("doctor").code, 0);
    assert_fault(&tree, "--nodes 2", "gpudirect", &["modprobe nvidia-peermem"]);

    tree.replace("proc/driver/nvidia/version", "x86_64 Kernel", "Open Kernel");
    tree.set("proc/sys/kernel/osrelease", "4.18.0-553.el8_10.x86_64\n");
    assert_not_checked(&tree, "--nodes 2", "gpudirect");
    tree.set("proc/sys/kernel/osrelease", "5.15.0-alice\n");
    assert_passes(&tree, "--nodes 2", "gpudirect");
    let off = with(&tree, "NCCL_DMABUF_ENABLE=0");
    assert_fault(&off, "--nodes 2", "gpudirect", &["unset NCCL_DMABUF_ENABLE"]);
    assert!(!String::from_utf8_lossy(&Tree::untar(&redacted(&tree)).tar()).contains("alice"));
}

#[test]
fn a_root_that_holds_a_processs_files_is_judged_by_them() {
    let mut tree = sound(&Server::new(Model::H100).cores_per_socket(2));
    install(&mut tree, LIB, "libcuda", "535.104.05");
    tree.set("proc/self/mountinfo", "22 21 0:32 / /dev/shm rw - tmpfs shm rw,size=65536k\n")
        .set("proc/self/limits", "Max locked memory  65536  65536  bytes\n")
        .set("proc/2/comm", "kthreadd\n");
    let root = tree.unpacked();
    for flag in ["--root", "--from"] {
        let mut doctor = command(&format!("doctor --json --nodes 2 {flag}"));
        let faults = Run::of(doctor.arg(root.path()), &[]).faults();
        assert_eq!(faults, ["driver-library", "fabric-manager", "memlock", "shm-size"], "{flag}");
    }
}

#[test]
fn a_compat_library_on_the_path_lets_a_newer_build_run() {
    const BUILD: &str = "--built-for sm_89 --cuda 13.0";
    let mut tree = sound(&pairs(Model::L40s));
    install(&mut tree, LIB, "libcuda", "550.54.15");
    install(&mut tree, "usr/local/cuda/compat", "libcuda", "580.65.06");
    assert_fault(&tree, BUILD, "build", &["too old"]);
    assert_passes(&with(&tree, "LD_LIBRARY_PATH=/usr/local/cuda/compat"), BUILD, "build");
}
