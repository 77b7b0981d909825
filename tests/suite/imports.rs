//! Saved `nvidia-smi` output.

use serde_json::json;

use crate::common::{Run, Tree, V100_SAVED, command, each, run_from};

fn saved() -> String {
    std::fs::read_to_string(V100_SAVED).unwrap()
}

fn with(text: &str, args: &str) -> Run {
    Run::of(&mut command(&format!("{args} --from testdata/v100.tree --with -")), text.as_bytes())
}

#[test]
fn imported_facts_are_marked_and_override_nothing() {
    let link = &with(&saved(), "matrix --json").json()["cells"][0][3]["link"];
    assert_eq!(
        *link,
        json!({"kind": "nvlink", "count": 2, "hops": 1, "min_mb_s": 25781, "max_mb_s": 51562, "basis": "imported"})
    );
    let clocks = with(&saved(), "clocks --json").json();
    assert_eq!(each(&clocks["gpus"], "/throttle"), json!([[], [], [], ["SW Power Cap"]]));
    assert_eq!(clocks["gpus"][0]["timestamp"], "Mon Nov 23 18:56:48 2020");
    assert_eq!(
        with(&saved().replace("Tesla V100", "Other V100"), "list --json").json()["gpus"],
        run_from("testdata/v100.tree", "list --json").json()["gpus"]
    );
}

#[test]
fn text_as_people_paste_it_gives_the_same_result() {
    let (text, clean) = (saved(), with(&saved(), "dump").ok());
    let unindented: String = text
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n")
        .collect();
    let coloured = text.replacen("\tGPU0", "\t\x1b[4mGPU0", 1).replacen(
        "NUMA Affinity",
        "NUMA Affinity\x1b[0m",
        1,
    );
    for variant in [
        text.replace('\n', "\r\n"),
        text.replace('\n', "\n\n"),
        unindented,
        coloured,
        format!("\u{feff}{text}\0\0\0"),
        text.replace("$ ", "root@n1:~# "),
    ] {
        assert_eq!(with(&variant, "dump").ok(), clean);
    }
}

#[test]
fn another_machines_output_is_refused_with_the_reason() {
    let text = saved();
    with(&text.replace("7e57da7a", "00000000"), "list").refused("GPU0 is GPU-7e57da7a");
    with(&text.replace("00000000:3B", "00000000:3C"), "list")
        .refused("no NVIDIA GPU at 0000:3c:00.0");
    with(&text.replace("PIX", "PHB"), "list").refused("PIX here, and PHB");
    with(&text.replace("NV2", "NV12"), "list").refused("has 6 NVLinks");
    with("GPU0 GPU1 CPU Affinity\nGPU0 X NV2 0\nGPU1 NV2 X 0\n", "list").refused("2 GPUs");
    with("hello", "list").refused("no output of nvidia-smi");
    run_from("testdata/mi210.tree", &format!("list --with {V100_SAVED}")).refused("no NVIDIA GPU");
    assert_eq!(
        with(&text.replace("NODE", "SYS"), "matrix --json").json()["cells"][0][4]["pci"],
        "NODE",
        "some drivers print SYS for NODE"
    );
}

#[test]
fn a_partial_file_loads_with_a_warning_and_leaves_the_rest_unknown() {
    let text = saved();
    let run = with(&text[..text.find("\t Link 4").unwrap()], "links --json");
    assert!(run.code == 0 && run.err.contains("of 4 GPUs"), "{run:?}");
    assert_eq!(
        each(&run.json()["gpus"][0]["links"], "/active"),
        json!([true, true, true, true, null, null])
    );
}

#[test]
fn saved_output_alone_answers_what_it_can() {
    let topo = saved().split("\n\n").next().unwrap().replace("0,2,4,6,8,10", "0-5");
    let matrix = crate::common::run_on(topo.as_bytes(), "matrix --json").json();
    assert_eq!(
        json!([
            matrix["cells"][0][1]["link"]["count"],
            matrix["cells"][4][5]["pci"],
            matrix["addresses"][0]
        ]),
        json!([2, "PIX", null])
    );
    // nvidia-smi cuts a list off at six items, so GPU2's may not be whole.
    assert_eq!(
        json!([matrix["cpus"][0], matrix["cpus"][2], matrix["numa_nodes"][2]]),
        json!(["0-5", null, 1])
    );
    assert_eq!(run_from(V100_SAVED, "arch").ok(), "sm_70\n");
}

#[test]
fn nvlink_is_inferred_only_through_an_nvswitch_in_view() {
    let mut tree = Tree::testdata("v100");
    let link = |tree: &Tree| tree.json("links")["gpus"][0]["links"][5].clone();
    assert_eq!(
        link(&tree),
        json!({"kind": "nvlink", "peer": null, "peer_address": null, "active": null, "mb_s": 25000, "basis": "inferred"})
    );
    tree.add_pci("pci0000:5d/0000:5d:01.0/0000:61:00.0", "10de:1ac2", "068000", 0);
    assert_eq!(link(&tree)["peer"], "NVSwitch");
    assert_eq!(
        tree.json("matrix")["cells"][0][1]["link"]["count"],
        json!(null),
        "five of six are gone"
    );
    for device in 1..6 {
        tree.add_pci(
            &format!("pci0000:5d/0000:5d:01.0/0000:61:0{device}.0"),
            "10de:1ac2",
            "068000",
            0,
        );
    }
    assert_eq!(
        tree.json("matrix")["cells"][0][1]["link"],
        json!({"kind": "nvlink", "count": 6, "hops": 1, "min_mb_s": 25000, "max_mb_s": 150000, "basis": "inferred"})
    );
    assert_eq!(
        tree.set_pci("18:00.0", "device=0x1db6").json("matrix")["cells"][0][1]["link"]["kind"],
        "none",
        "a V100 PCIe has no NVLink"
    );
}
