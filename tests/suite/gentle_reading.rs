//! Looking changes nothing and waits for nothing: watched with inotify, and stalled with leases.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;

use serde_json::json;

use crate::common::tree::{Entry, KFD, config_space};
use crate::common::{Run, Tree, command, each, questions, run_from};

fn questions_and(capture: &'static str) -> Vec<&'static str> {
    questions().chain([capture]).collect()
}

/// The names of the files that `args` opens in the directories of `tree` that hold `part`.
fn opened(tree: &Tree, part: &str, args: &[&str]) -> BTreeSet<String> {
    let root = tree.unpacked();
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut events =
        unsafe { File::from_raw_fd(libc::inotify_init1(libc::IN_NONBLOCK | libc::IN_CLOEXEC)) };
    let files = tree
        .0
        .iter()
        .filter(|(path, entry)| matches!(entry, Entry::File(_)) && path.contains(part));
    for (dir, _) in files.filter_map(|(path, _)| path.rsplit_once('/')) {
        let dir = CString::new(root.path().join(dir).to_str().unwrap()).unwrap();
        // SAFETY: `dir` is a C string that outlives the call.
        assert!(
            unsafe { libc::inotify_add_watch(events.as_raw_fd(), dir.as_ptr(), libc::IN_OPEN) }
                >= 0
        );
    }
    let (mut names, mut buffer) = (BTreeSet::new(), vec![0; 1 << 20]);
    for args in args {
        run_from(root.path(), args);
        let count = events.read(&mut buffer).unwrap_or(0);
        let mut rest = &buffer[..count];
        while let Some((header, after)) = rest.split_at_checked(16) {
            let [mask, length] =
                [4, 12].map(|at| u32::from_ne_bytes(header[at..at + 4].try_into().unwrap()));
            assert_eq!(mask & libc::IN_Q_OVERFLOW, 0);
            let name;
            (name, rest) = after.split_at(length as usize);
            names.extend(
                (mask & libc::IN_ISDIR == 0)
                    .then(|| String::from_utf8_lossy(name).trim_end_matches('\0').to_owned()),
            );
        }
    }
    names
}

#[test]
fn files_that_act_when_read_are_never_opened_even_through_a_link() {
    const ACTING: [&str; 11] = [
        "psp_vbflash",
        "xgmi_error",
        "pcie_bw",
        "pp_table",
        "rom",
        "resource0",
        "resource2_wc",
        "vpd",
        "reset",
        "registry",
        "cmdline",
    ];
    for (name, gpu) in [("mi210", "03:00.0"), ("v100", "18:00.0")] {
        let mut tree = Tree::testdata(name);
        let dirs: BTreeSet<_> = tree
            .0
            .iter()
            .filter(|(_, entry)| matches!(entry, Entry::File(_)))
            .filter_map(|(path, _)| Some(path.rsplit_once('/')?.0.to_owned()))
            .collect();
        dirs.iter().for_each(|dir| {
            ACTING.iter().for_each(|name| _ = tree.set(format!("{dir}/{name}"), "1"))
        });
        tree.0
            .insert(format!("{}/local_cpulist", tree.pci(gpu)), Entry::Link("psp_vbflash".into()));
        let names = opened(&tree, "", &questions_and("capture --wake --processes -o -"));
        assert!(
            names.contains("class") && ACTING.iter().all(|name| !names.contains(*name)),
            "{names:?}"
        );
    }
}

#[test]
fn the_topology_reads_no_telemetry_and_no_config_space() {
    let mut tree = Tree::testdata("mi210");
    tree.set_config("03:00.0", config_space(0));
    let costly = |args| {
        opened(&tree, "0000:03:00.0", &[args])
            .into_iter()
            .filter(|name| ["config", "pp_dpm_sclk", "freq1_input"].contains(&name.as_str()))
            .count()
    };
    assert_eq!(["dump", "check", "clocks"].map(costly), [0, 1, 2]);
}

#[test]
fn a_sleeping_gpu_stays_asleep() {
    const WAKING: [&str; 7] = [
        "config",
        "current_link_speed",
        "current_link_width",
        "max_link_width",
        "information",
        "pp_dpm_sclk",
        "freq1_input",
    ];
    for (name, gpu) in [("mi210", "0000:03:00.0"), ("v100", "0000:18:00.0")] {
        let mut tree = Tree::testdata(name);
        tree.set_pci(gpu, "power/runtime_status=suspended").set_config(gpu, config_space(0));
        let waking = |args: &[&str]| {
            opened(&tree, gpu, args)
                .into_iter()
                .filter(|name| WAKING.contains(&name.as_str()))
                .count()
        };
        assert_eq!(waking(&questions_and("capture -o -")), 0);
        assert!(waking(&["capture --wake -o -"]) >= 5);
        let gpu = &tree.json("list")["gpus"][0];
        assert_eq!(
            json!([gpu["asleep"], gpu["slot_link"], gpu["provenance"]["slot_link"]]),
            json!([true, null, "asleep"])
        );
    }
}

/// While it lives, any other process that opens the file blocks.
struct Lease(File);

impl Lease {
    fn on(path: &Path) -> Self {
        let file = File::options().write(true).open(path).unwrap();
        // SAFETY: neither call takes a pointer. The kernel sends the holder SIGIO at each open.
        unsafe { libc::signal(libc::SIGIO, libc::SIG_IGN) };
        // A child that another test is starting can hold the file open for a moment.
        while unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_WRLCK) } != 0 {
            assert_eq!(std::io::Error::last_os_error().kind(), std::io::ErrorKind::WouldBlock);
        }
        Self(file)
    }

    fn has_blocked_a_reader(&self) -> bool {
        // SAFETY: the call takes no pointer.
        unsafe { libc::fcntl(self.0.as_raw_fd(), libc::F_GETLEASE) != libc::F_WRLCK }
    }
}

#[test]
fn a_wedged_gpu_is_skipped_and_the_capture_is_finished() {
    let (root, out) = (Tree::testdata("v100").unpacked(), tempfile::tempdir().unwrap());
    let file = "/proc/driver/nvidia/gpus/0000:3b:00.0/information";
    let _lease = Lease::on(&root.path().join(&file[1..]));
    let archive = out.path().join("wedged.tar.gz");
    let captured = run_from(root.path(), &format!("capture --timeout 1 -o {}", archive.display()));
    assert!(
        captured.code == 2 && captured.err.contains(&format!("timed out reading {file}")),
        "{captured:?}"
    );

    let (live, offline) =
        (run_from(root.path(), "list --json --timeout 1"), run_from(&archive, "list --json"));
    assert_eq!((live.code, offline.code, live.json()), (2, 0, offline.json()));
    assert_eq!(
        each(&offline.json()["gpus"], "/provenance/uuid"),
        json!(["observed", "timed-out", "observed", "observed"])
    );
}

#[test]
fn a_scan_that_kfd_changes_under_is_retried() {
    let root = Tree::testdata("mi210").unpacked();
    let nodes = root.path().join(KFD);
    let lease = Lease::on(&nodes.join("9/properties"));
    let list = std::thread::scope(|scope| {
        let scan = scope.spawn(|| run_from(root.path(), "list --json"));
        while !lease.has_blocked_a_reader() && !scan.is_finished() {
            std::thread::yield_now();
        }
        // Node 2 has been read by now.
        std::fs::remove_dir_all(nodes.join("2")).unwrap();
        std::fs::write(nodes.join("../generation_id"), "10").unwrap();
        drop(lease);
        scan.join().unwrap().json()
    });
    assert_eq!(list["gpus"][3]["state"], "no-compute");
}

#[test]
fn a_denied_file_is_denied_offline_too() {
    let (tree, out) = (Tree::testdata("v100"), tempfile::tempdir().unwrap());
    let root = tree.unpacked();
    std::fs::set_permissions(
        root.path().join(tree.pci("18:00.0")).join("numa_node"),
        PermissionsExt::from_mode(0o000),
    )
    .unwrap();
    let unprivileged = |args: &str| {
        let mut command = command(args);
        // SAFETY: prctl is safe between fork and exec. It takes root's powers, and fails for others.
        unsafe {
            command.pre_exec(|| Ok(_ = libc::prctl(libc::PR_SET_SECUREBITS, libc::SECBIT_NOROOT)))
        };
        Run::of(command.arg("--from").arg(root.path()), &[])
    };
    let archive = out.path().join("denied.tar.gz");
    unprivileged(&format!("capture -o {}", archive.display())).ok();
    let list = unprivileged("list --json").json();
    assert_eq!(
        (&list["gpus"][0]["provenance"]["numa_node"], &list["warnings"][0]["kind"]),
        (&json!("denied"), &json!("denied"))
    );
    assert_eq!(run_from(archive, "list --json").json(), list);
}
