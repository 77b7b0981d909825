//! `doctor` on snapshots of a process. `tests/doctor/` has the same rules on the real kernel.

use gputopo::CaptureOptions;
use gputopo::testing::{Model, Server};
use serde_json::json;

use crate::common::tree::capture;
use crate::common::{Tree, each, entries, run, run_on, severities};

/// `server`, as a process with a 64 MiB `/dev/shm` and a 64 KiB lock limit sees it.
fn confined(server: &Server) -> Tree {
    let mut tree = Tree::made_up(server);
    tree.set("proc/self/mountinfo", "22 21 0:32 / /dev/shm rw - tmpfs tmpfs rw,size=65536k\n");
    tree.set("proc/self/limits", "Max locked memory  65536  65536  bytes\n");
    tree
}

fn eight_gpus() -> Tree {
    confined(&Server::new(Model::L40s))
}

/// `variables` is as `A=1 B=2`.
fn with_variables(mut tree: Tree, variables: &str) -> Tree {
    let pairs = variables.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    let variables = std::collections::BTreeMap::from_iter(pairs);
    let sections = json!({ "topology": {}, "health": {}, "view": { "variables": variables } });
    tree.set("gputopo-manifest.json", json!({ "format": 1, "sections": sections }).to_string());
    tree
}

#[test]
fn the_line_to_paste_fits_what_the_process_runs_under() {
    for (mark, variables, for_shm, for_lock) in [
        ("", "", "sudo mount -o remount", "limits.d"),
        (".dockerenv", "", "docker run --shm-size=8g", "docker run --ulimit memlock=-1"),
        ("run/.containerenv", "SLURM_JOB_ID=1", "podman run --shm-size", "podman run --ulimit"),
        ("run/.containerenv", "KUBERNETES_SERVICE_HOST=k", "medium: Memory", "IPC_LOCK"),
        (".singularity.d/runscript", "SLURM_JOB_ID=1", "apptainer exec", "slurm.conf"),
        ("", "SLURM_JOB_ID=1 INVOCATION_ID=1", "sudo mount", "slurm.conf"),
        ("", "INVOCATION_ID=1", "sudo mount", "[Service]"),
    ] {
        let mut tree = with_variables(eight_gpus(), variables);
        if !mark.is_empty() {
            tree.set(mark, "");
        }
        let report = tree.json("doctor --nodes 2");
        for (id, part) in [("shm-size", for_shm), ("memlock", for_lock)] {
            let remedy = entries(&report, "findings", id)[0]["remedy"].to_string();
            assert!(remedy.contains(part), "{mark} {variables}: {remedy}");
        }
    }
}

#[test]
fn the_innermost_launcher_says_how_many_nodes_there_are() {
    for (variables, flags, severity) in [
        ("", "", "info"),
        ("", "--nodes 2", "error"),
        ("SLURM_JOB_NUM_NODES=4", "", "error"),
        ("SLURM_JOB_NUM_NODES=4", "--nodes 1", "info"),
        ("SLURM_JOB_NUM_NODES=4 GROUP_WORLD_SIZE=1", "", "info"),
        ("WORLD_SIZE=16 LOCAL_WORLD_SIZE=8", "", "error"),
        ("WORLD_SIZE=8", "", "info"),
        ("OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_SIZE=8", "", "info"),
        ("PMI_SIZE=3 MPI_LOCALNRANKS=2", "", "error"),
        ("PMI_SIZE=3 MPI_LOCALNRANKS=0", "", "info"),
    ] {
        let report = with_variables(eight_gpus(), variables).json(&format!("doctor {flags}"));
        assert_eq!(severities(&report, "memlock"), json!([severity]), "{variables} {flags}");
    }
}

#[test]
fn one_gpu_hears_nothing_of_rdma_or_shared_memory() {
    let laptop = Server::new(Model::L40s).sockets(1).switches_per_socket(1).nics_per_switch(0);
    for args in ["doctor", "doctor --json"] {
        let out = confined(&laptop).run(args).ok().to_lowercase();
        assert!(
            ["rdma", "shm", "verbs", "memlock"].iter().all(|word| !out.contains(word)),
            "{out}"
        );
    }
}

#[test]
fn a_rank_that_is_shown_one_gpu_still_shares_memory_with_the_others() {
    let faults = |variables| with_variables(eight_gpus(), variables).run("doctor --json").faults();
    assert_eq!(faults("CUDA_VISIBLE_DEVICES=0"), [""; 0]);
    assert_eq!(faults("CUDA_VISIBLE_DEVICES=0 LOCAL_RANK=0 LOCAL_WORLD_SIZE=8"), ["shm-size"]);
}

#[test]
fn nvidias_files_may_be_missing_only_from_the_hosts_own_dev() {
    for (fs_type, severity) in [("devtmpfs", "info"), ("tmpfs", "error")] {
        let mut tree = eight_gpus();
        tree.remove("dev/nvidia-uvm");
        tree.set("proc/self/mountinfo", format!("21 1 0:5 / /dev rw - {fs_type} udev rw\n"));
        assert_eq!(severities(&tree.json("doctor"), "gpu-access"), json!([severity]));
    }
}

#[test]
fn an_input_with_no_process_is_never_ok() {
    for input in
        ["example:mi210", "testdata/v100.nvidia-smi.txt", "testdata/released/format-1.tar.gz"]
    {
        let run = run(&format!("doctor --json --from {input}"));
        let report = run.json();
        assert_eq!((run.code, &report["doubt"]), (2, &json!("no-process")), "{input}: {run:?}");
        assert_ne!(entries(&report, "not_checked", "gpu-access"), json!([]), "{input}");
    }
}

#[test]
fn it_opens_with_the_nodes_own_faults_and_check_has_none_of_its_rules() {
    let mut tree = eight_gpus();
    assert_eq!(tree.run("check").code, 0);
    assert_eq!(tree.run("check --require shm-size").code, 2);
    assert_eq!(tree.run("doctor --ignore shm-size").code, 0);

    let gpu = tree.topology().gpus().next().unwrap().address().unwrap();
    tree.set_pci(gpu, "current_link_width=4");
    assert_eq!(tree.run("doctor --json").faults(), ["link-width", "shm-size"]);
}

#[test]
fn a_capture_keeps_the_answer_and_no_mount_table() {
    let mut tree = eight_gpus();
    let mounts =
        tree.text("proc/self/mountinfo") + "\n30 1 0:9 / /home/alice rw - nfs filer:/a rw\n";
    tree.set("proc/self/mountinfo", mounts);
    let findings = |report: serde_json::Value| each(&report["findings"], "/message");
    let saved = capture(&tree.machine().unwrap(), CaptureOptions::default().redact(true));
    assert_eq!(findings(run_on(&saved, "doctor --json").json()), findings(tree.json("doctor")));
    assert!(Tree::untar(&saved).0.keys().all(|path| !path.contains("mountinfo")));
}
