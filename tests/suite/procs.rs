use serde_json::json;

use crate::common::tree::{Entry, MANIFEST};
use crate::common::{Tree, each};

fn hold(tree: &mut Tree, pid: u32, fd: u32, file: &str) {
    tree.0.insert(format!("proc/{pid}/fd/{fd}"), Entry::Link(file.into()));
}

#[test]
fn a_kfd_process_uses_only_the_gpus_where_it_has_memory_or_a_queue() {
    let expected = json!([{"gpu": "GPU2", "address": "0000:43:00.0", "pid": 4242, "name": "python3", "memory_bytes": 8u64 << 30, "gpu_percent": null, "memory_busy_percent": null, "evidence": "kfd", "basis": "observed"}]);
    assert_eq!(Tree::testdata("mi210").json("procs")["processes"], expected);
}

#[test]
fn a_drm_client_counts_once_however_many_descriptors_it_has() {
    let mut tree = Tree::testdata("mi250");
    for (fd, client) in [(3, 1), (4, 1), (5, 2)] {
        hold(&mut tree, 7, fd, "/dev/dri/renderD129");
        tree.set(
            format!("proc/7/fdinfo/{fd}"),
            format!(
                "drm-pdev:\t0000:18:00.0\ndrm-client-id:\t{client}\ndrm-memory-vram:\t1024 KiB\n"
            ),
        );
    }
    let user = &tree.json("procs")["processes"][0];
    assert_eq!(
        json!([user["gpu"], user["memory_bytes"], user["name"]]),
        json!(["GPU1", 2 << 20, null])
    );
}

#[test]
fn an_open_nvidia_file_leads_to_the_gpu_by_its_minor() {
    let mut tree = Tree::testdata("v100");
    hold(&mut tree, 7, 3, "/dev/nvidia0");
    hold(&mut tree, 8, 3, "/dev/nvidiactl");
    let procs = tree.json("procs");
    assert_eq!(
        (each(&procs["processes"], "/gpu"), &procs["complete"]),
        (json!(["GPU2"]), &json!(true))
    );

    hold(&mut tree, 9, 3, "/dev/nvidia1");
    tree.set(MANIFEST, json!({"format": 1, "sections": {"processes": {}}, "faults": {"/proc/9/fd": {"cause": "denied", "errno": 13}}}).to_string());
    assert!(tree.run("procs").ok().contains("may be incomplete"));
}

#[test]
fn a_kfd_process_has_the_share_of_the_compute_units_that_it_occupies() {
    let mut tree = Tree::testdata("mi210");
    let holds_memory =
        |path: &&String| path.contains("/4242/vram_") && tree.text(path).trim() != "0";
    let memory = tree.0.keys().find(holds_memory).unwrap();
    let occupancy = memory.replace("vram_", "stats_") + "/cu_occupancy";
    let share = |tree: &Tree| tree.json("procs")["processes"][0]["gpu_percent"].clone();
    // An MI210 has 104.
    assert_eq!(share(tree.set(occupancy, "26\n")), 25);
    assert_eq!(share(tree.set_pci("43:00.0", "power/runtime_status=suspended")), json!(null));
}

#[test]
fn pmon_gives_each_share_and_a_capture_keeps_it() {
    let pmon = "# gpu pid type sm mem enc dec command\n0 7 C 99 10 - - burn\n0 8 C - - - - idle\n";
    let machine = Tree::testdata("v100").machine().unwrap().import(pmon.as_bytes()).unwrap();
    let options = gputopo::CaptureOptions::default().processes(true).redact(true);
    let capture = crate::common::tree::capture(&machine, options);
    let users = &crate::common::run_on(&capture, "procs --json").json()["processes"];
    assert_eq!(each(users, "/gpu_percent"), json!([99, null]));
    assert_eq!(each(users, "/memory_busy_percent"), json!([10, null]));
}
