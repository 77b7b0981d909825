//! The answers that people act on: a GPU's state, its target, and what outlives a release.

use serde_json::{Value, json};

use crate::common::tree::{Entry, MANIFEST, capture};
use crate::common::{Tree, V100_SAVED, each, gzip, run, run_on};

fn states(tree: &Tree) -> Value {
    each(&tree.json("list")["gpus"], "/state")
}

fn ranks(tree: &Tree, args: &str) -> Value {
    each(&tree.json(&format!("plan {args}"))["ranks"], "/gpu")
}

/// A machine with nothing but this function, below a root port.
fn only(ids: &str, class: &str) -> (Tree, String) {
    let mut tree = Tree::default();
    let dir = tree.add_pci("pci0000:00/0000:00:03.0/0000:01:00.0", ids, class, 0);
    (tree, dir)
}

#[test]
fn every_command_honours_each_sign_of_a_lost_gpu() {
    let healthy = Tree::testdata("v100");
    let mut signs = [healthy.clone(), healthy.clone(), healthy.clone()];
    signs[0].set_config("86:00.0", [0xff; 64]);
    signs[1].set_pci("86:00.0", "current_link_width=63");
    let fault =
        json!({ "/proc/driver/nvidia/gpus/0000:86:00.0/information": { "cause": "timed-out" } });
    signs[2].set(MANIFEST, json!({ "format": 1, "faults": fault }).to_string());
    for tree in signs {
        assert_eq!(states(&tree), json!(["ready", "ready", "lost", "ready"]));
        assert_eq!(ranks(&tree, ""), json!(["GPU0", "GPU1", "GPU3"]));
        assert!(
            tree.run("export slurm").ok().contains("GPU2 (0000:86:00.0) is left out: it is lost")
        );
        assert!(
            tree.run("export prometheus")
                .ok()
                .contains("gpu_ready{device=\"GPU2\",address=\"0000:86:00.0\"} 0")
        );
        let check = tree.run("check");
        assert!(check.code == 1 && check.out.starts_with("FAIL unresponsive: GPU2"), "{check:?}");
        let differences = gputopo::compare::diff(&healthy.topology(), &tree.topology());
        assert!(
            differences.iter().any(|difference| difference.message == "GPU2 state: ready → lost")
        );
    }
    let said = healthy.run_with(
        "Unable to determine the device handle for GPU2: 0000:86:00.0: GPU is lost.\n",
        "list --json",
    );
    assert_eq!(said.json()["gpus"][2]["state"], "lost");
}

#[test]
fn what_is_normal_raises_no_alarm() {
    let (mut lender, dir) = only("1002:75a3", "120000");
    assert_eq!(states(lender.bind(&dir, "gim")), json!(["passthrough"]));

    let (mut radeon, dir) = only("1002:73bf", "030000");
    let port = radeon.add_pci("pci0000:00/0000:00:03.0", "1022:1483", "060400", 0);
    for end in [&dir, &port] {
        radeon.set_all(
            end,
            "current_link_speed=2.5 GT/s; current_link_width=1; max_link_speed=16 GT/s; \
             max_link_width=16",
        );
    }
    radeon.bind(&dir, "amdgpu");

    let mut omni_path = Tree::testdata("v100");
    omni_path.add_nic(
        "pci0000:d7/0000:d7:00.0/0000:d8:00.0",
        1,
        "hfi1_0",
        "state=1: DOWN; phys_state=9: <unknown>",
    );

    // No table has this id: its place tells that it is built in.
    let mut ryzen = Tree::testdata("v100");
    ryzen.add_pci("pci0000:00/0000:00:08.1/0000:0c:00.0", "1002:1fff", "030000", 0);
    for tree in [&lender, &radeon, &omni_path, &ryzen] {
        tree.run("check").ok();
    }
    assert_eq!(radeon.set_all(&dir, "gpu_busy_percent=99").run("check").code, 1);
}

#[test]
fn a_tunnel_and_a_cpus_package_have_no_link_figures() {
    let mut tree = Tree::testdata("v100");
    tree.set_pci("17:00.0", "current_link_speed=2.5 GT/s; max_link_speed=2.5 GT/s");
    assert_eq!(tree.json("path GPU0 GPU1")["narrowest"]["link"]["mt_s"], 2500);
    tree.set_pci("17:00.0", "vendor=0x1022; device=0x14ef").set_pci("86:00.0", "device=0x2342");
    assert_eq!(tree.json("path GPU0 GPU1")["narrowest"], Value::Null);
    assert_eq!(tree.json("list")["gpus"][2]["slot_link"], Value::Null);
}

#[test]
fn the_choice_avoids_a_narrow_link_and_dead_nvlinks() {
    let mut tree = Tree::testdata("v100");
    let saved = std::fs::read_to_string(V100_SAVED).unwrap();
    let dead = saved.replacen("25.781 GB/s", "<inactive>", 6);
    let plan = tree.run_with(&dead, "plan --gpus 3 --json").json();
    assert_eq!(each(&plan["ranks"], "/gpu"), json!(["GPU1", "GPU2", "GPU3"]));
    assert_eq!(each(&plan["warnings"], "/kind"), json!(["disagreement"]));
    assert_eq!(
        ranks(tree.set_pci("18:00.0", "current_link_width=4"), "--gpus 2"),
        json!(["GPU2", "GPU3"])
    );
}

#[test]
fn losing_local_cpus_is_a_placement_warning() {
    let mut tree = Tree::testdata("v100");
    tree.set("sys/devices/system/cpu/online", "0,2,4,6,8,10")
        .run("plan --strict")
        .refused("GPU2 has no local CPU online");
}

#[test]
fn a_mig_mask_of_one_possible_gpu_is_left_alone() {
    let mut tree = Tree::testdata("v100");
    let instance = |minor| format!("proc/driver/nvidia/capabilities/gpu{minor}/mig/gi1/ci0");
    tree.set_variable("CUDA_VISIBLE_DEVICES", "MIG-11111111-2222-3333-4444-555555555555")
        .0
        .insert(instance(0), Entry::Dir);
    let rank = tree.json("plan --strict --rank 0 --env")["ranks"][0].take();
    assert_eq!(
        (&rank["gpu"], &rank["env"]["CUDA_VISIBLE_DEVICES"]),
        (&json!("GPU2"), &Value::Null)
    );
    tree.0.insert(instance(1), Entry::Dir);
    tree.run("plan").refused("MIG instances");
}

#[test]
fn an_intel_card_gets_cpus_and_a_mask_with_its_hierarchy() {
    let (mut tree, dir) = only("8086:0bd5", "038000");
    let env = tree
        .bind(&dir, "i915")
        .set_all(&dir, "local_cpulist=0-3")
        .json("plan --rank 0 --env")["ranks"][0]["env"]
        .take();
    assert_eq!(
        [&env["GPUTOPO_CPUS"], &env["ZE_AFFINITY_MASK"], &env["ZE_FLAT_DEVICE_HIERARCHY"]],
        ["0-3", "0", "COMPOSITE"]
    );
}

#[test]
fn what_is_not_supported_is_named() {
    assert!(
        only("1da3:1020", "120000").0.run("list").ok().contains("0000:01:00.0: an Intel Gaudi")
    );
    let (mut jetson, _) = only("144d:a808", "010802");
    jetson.set("sys/bus/platform/devices/17000000.gpu/uevent", "OF_COMPATIBLE_0=nvidia,ga10b\n");
    assert!(jetson.run("matrix").ok().contains("17000000.gpu: a Tegra GPU"));
}

#[test]
fn an_old_apu_on_a_root_bus_is_no_virtual_machine() {
    let mut tree = Tree::default();
    tree.add_pci("pci0000:00/0000:00:01.0", "1002:9901", "030000", 0);
    assert!(!tree.topology().layout_is_hidden());
}

#[test]
fn the_remedy_for_a_bare_cubin_explains_ptx() {
    assert!(
        run("arch --built-for sm_60 --from testdata/v100.tree").out.contains("ask for sm_60+PTX")
    );
}

#[test]
fn a_later_releases_key_or_value_costs_that_field() {
    let v100 = Tree::testdata("v100");
    let mut dump = v100.json("dump");
    dump["gpus"][1]["state"] = "draining".into();
    dump["gpus"][1]["provenance"]["voltage"] = "observed".into();
    dump["gpus"][1]["provenance"]["uuid"] = "measured".into();
    dump["nics"][0]["ports"][0]["state"] = "training".into();
    dump["cooling"] = json!({ "liquid": true });
    let list = run_on(dump.to_string().as_bytes(), "list --json").json();
    assert_eq!(each(&list["gpus"], "/state"), json!(["ready", null, "ready", "ready"]));
    assert_eq!(list["gpus"][1]["uuid"], dump["gpus"][1]["uuid"]);
    assert_eq!(list["warnings"].as_array().unwrap().len(), 5);

    let mut captured = v100.clone();
    let imports = json!({ "imports": { "outputs": [{ "dmon": [] }] } });
    captured.set(MANIFEST, json!({ "format": 1, "sections": imports }).to_string());
    let list = captured.run("list");
    assert!(
        list.err.contains("\"dmon\" is not known to this release") && list.ok().contains("GPU3")
    );
}

#[test]
fn a_mishap_in_archiving_is_named() {
    let tree = Tree::testdata("v100");
    run_on(&[tree.tar(), tree.tar()].concat(), "list").refused("several machines");
    assert_eq!(
        run_on(&gzip(tree.run("dump").ok().as_bytes()), "matrix").ok(),
        tree.run("matrix").ok()
    );
    let mut plain_files = tree.clone();
    plain_files.0.retain(|_, entry| matches!(entry, Entry::File(_)));
    assert!(plain_files.run("list").err.contains("no symbolic links"));
}

#[test]
fn redaction_takes_chosen_names_unknown_lines_and_vendor_bytes() {
    let mut tree = Tree::testdata("v100");
    let information = "proc/driver/nvidia/gpus/0000:18:00.0/information";
    let mut config = crate::common::tree::config_space(0);
    config[0x100..0x110]
        .copy_from_slice(b"\x0b\x00\x01\x00\x00\x00\x00\x01acme-corp"[..16].try_into().unwrap());
    tree.set(information, tree.text(information) + "Asset Tag: acme-17\n")
        .set_config("18:00.0", config);
    tree.0.insert(format!("{}/net/acme-storage", tree.pci("5e:00.0")), Entry::Dir);
    let holds_secret = |redact| {
        let kept = Tree::untar(&capture(
            &tree.machine().unwrap(),
            gputopo::CaptureOptions::default().redact(redact),
        ));
        kept.tar().windows(4).filter(|bytes| bytes == b"acme").count()
    };
    assert_eq!([holds_secret(false), holds_secret(true)], [3, 0]);
}

#[test]
fn capture_replaces_a_links_target_and_keeps_its_mode() {
    use std::os::unix::fs::PermissionsExt;
    let dir = tempfile::tempdir().unwrap();
    let (file, link) = (dir.path().join("file"), dir.path().join("link"));
    std::fs::write(&file, "old").unwrap();
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    Tree::testdata("v100").run(&format!("capture --force -o {}", link.display())).ok();
    let written = file.metadata().unwrap();
    assert!(
        link.is_symlink() && written.len() > 3 && written.permissions().mode() & 0o777 == 0o600
    );
}

#[test]
fn fleet_blames_the_faulty_node_and_names_an_empty_folder() {
    let dir = tempfile::tempdir().unwrap();
    let (tree, saved) = (Tree::testdata("v100"), std::fs::read_to_string(V100_SAVED).unwrap());
    let dumps = [
        ("a", tree.run_with(&saved.replacen("25.781 GB/s", "<inactive>", 6), "dump")),
        ("b", tree.run_with(&saved, "dump")),
        ("c", tree.run("dump")),
        ("d", tree.run("dump")),
    ];
    std::fs::create_dir_all(dir.path().join("sys/empty")).unwrap();
    for (name, dump) in dumps {
        std::fs::write(dir.path().join(name), dump.ok()).unwrap();
    }
    let fleet = run(&format!("fleet --json {}", dir.path().display())).json();
    assert_eq!(fleet["groups"][1]["members"], json!([dir.path().join("a")]));
    assert_eq!(each(&fleet["unreadable"], "/message"), json!(["the folder is empty"]));
}
