//! Whether a GPU is ready, lost or held for guests, and that every command agrees.

use serde_json::{Value, json};

use crate::common::machines::with_one_function;
use crate::common::tree::MANIFEST;
use crate::common::{Tree, each, entries};

fn states(tree: &Tree) -> Value {
    each(&tree.json("list")["gpus"], "/state")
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
        assert_eq!(each(&tree.json("plan")["ranks"], "/gpu"), json!(["GPU0", "GPU1", "GPU3"]));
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
    let (mut lender, dir) = with_one_function("1002:75a3", "120000");
    assert_eq!(states(lender.bind(&dir, "gim")), json!(["passthrough"]));

    let (mut radeon, dir) = with_one_function("1002:73bf", "030000");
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

const V100S: [&str; 4] = ["18:00.0", "3b:00.0", "86:00.0", "af:00.0"];

#[test]
fn a_gpu_for_guests_is_reported_only_where_its_peers_are_ready() {
    let mut tree = Tree::testdata("v100");
    let mut pass_through = |address: &str| {
        tree.bind(&tree.pci(address), "vfio-pci")
            .remove(&format!("proc/driver/nvidia/gpus/0000:{address}"));
        tree.clone()
    };
    let findings = |tree: &Tree| entries(&tree.json("check --rules 2"), "findings", "gpu-unusable");
    let mut one = pass_through(V100S[0]);
    assert!(findings(&one)[0]["message"].as_str().unwrap().contains("3 of its peers"));
    assert_eq!(findings(one.set_pci(V100S[0], "device=0x1eb8")), json!([]));
    let all = V100S[1..].iter().map(|address| pass_through(address)).last().unwrap();
    assert_eq!(findings(&all), json!([]));
}
