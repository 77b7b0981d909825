//! nvidia-smi's output as people paste it.

use serde_json::{Value, json};

use crate::common::{Tree, V100_SAVED, each, run_on};

const HEADER: &str = "\tGPU0\tGPU1\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\n";

fn alone(text: &str, args: &str) -> Value {
    run_on(text.as_bytes(), &format!("{args} --json")).json()
}

fn affinities(first: &str, second: &str) -> Value {
    let matrix = alone(&format!("{HEADER}GPU0\t X \tSYS{first}\nGPU1\tSYS\t X {second}"), "matrix");
    json!([matrix["cpus"], matrix["numa_nodes"]])
}

#[test]
fn an_empty_affinity_cell_shifts_no_column() {
    for space in ["\t", "    "] {
        let [first, second] =
            ["\t\t0\t\tN/A", "\t8-15\t1\t\tN/A\n"].map(|tail| tail.replace('\t', space));
        assert_eq!(affinities(&first, &second), json!([[null, "8-15"], [0, 1]]));
    }
}

#[test]
fn a_last_row_is_believed_unless_it_may_be_cut() {
    assert_eq!(affinities("\t0-7\t0\t\tN/A", "\t8-15\t1\t\tN/A"), json!([["0-7", "8-15"], [0, 1]]));
    assert_eq!(affinities("\t0-7\t0\t\tN/A", "\t8-9"), json!([["0-7", null], [0, null]]));
}

#[test]
fn a_list_of_nodes_starts_with_the_cpus_own() {
    assert_eq!(affinities("\t0-71\t0,3-9\t\t2", "\t72-143\t1,11-17\t\t10\n")[1], json!([0, 1]));
    assert_eq!(affinities("\t0-191\t0-1\t\tN/A", "\t0-191\t0-1\t\tN/A\n")[1], json!([null, null]));
}

#[test]
fn a_mangled_paste_reads_as_the_clean_one() {
    let clean = std::fs::read_to_string(V100_SAVED).unwrap();
    let prefixed =
        |prefix: &str| clean.lines().map(|line| format!("{prefix}{line}\n")).collect::<String>();
    let p2p = "\tGPU0\tGPU1\tGPU2\tGPU3\nGPU0\tX\tOK\tOK\tOK\nGPU1\tOK\tX\tOK\tOK\n";
    let list: String = clean
        .lines()
        .filter(|line| line.contains("(UUID:"))
        .flat_map(|line| [line, "\n"])
        .collect();
    let forms = [
        clean.replace(' ', "\u{a0}"),
        prefixed("node17: "),
        prefixed(" 0: "),
        prefixed("> "),
        prefixed("> > node17: "),
        clean.replacen("GPU3\tmlx5_0\t", "GPU3mlx5_0\t", 1).replacen("mlx5_1\tCPU", "mlx5_1CPU", 1),
        format!("{p2p}{clean}"),
        format!("{list}{clean}"),
    ];
    for form in forms {
        for args in ["matrix", "links", "clocks"] {
            let [mut ours, mut theirs] = [&form, &clean].map(|text| alone(text, args));
            for cell in [&mut ours, &mut theirs]
                .into_iter()
                .filter_map(|answer| answer["cells"].as_array_mut())
                .flatten()
                .flat_map(|row| row.as_array_mut().unwrap())
            {
                cell.as_object_mut().unwrap().remove("p2p");
            }
            assert_eq!(ours, theirs, "{form}");
        }
    }
    run_on((prefixed("node17: ") + &prefixed("node18: ")).as_bytes(), "matrix")
        .refused("node17, node18");
}

#[test]
fn a_nic_called_gpu2_is_a_nic() {
    let text = "GPU0 GPU1 NIC0 CPU Affinity\nGPU0 X NV2 PIX 0-3\nGPU1 NV2 X SYS 0-3\nNIC0 PIX SYS \
                X\nNIC Legend:\nNIC0: gpu2\n";
    assert!(!run_on(text.as_bytes(), "matrix --show hops").ok().contains("gpu2"));
    assert_eq!(alone(text, "path GPU0 gpu2")["pci"], "PIX");
}

#[test]
fn a_jobs_own_output_joins_its_machine() {
    let mut tree = Tree::testdata("v100");
    tree.set("dev/nvidia0", "").set("dev/nvidia1", "");
    let matrix = tree
        .run_with("GPU0 GPU1 CPU Affinity\nGPU0 X NV2 1\nGPU1 NV2 X 1\n", "matrix --json")
        .json();
    assert_eq!(
        (&matrix["cells"][2][3]["link"]["count"], &matrix["cells"][0][1]["link"]),
        (&json!(2), &Value::Null)
    );
    assert_eq!(tree.run("nvidia-smi -L").ok().lines().count(), 2);
}

#[test]
fn a_machine_without_a_pci_tree_contradicts_nothing() {
    let mut sandbox = Tree::default();
    sandbox.set("proc/driver/nvidia/params", "");
    let query = "NVSMI LOG\nDriver Version : 610.47 [Deprecated]\nAttached GPUs : 1\nGPU \
                 00000000:11:00.0\nProduct Name : NVIDIA L4\n";
    let dump = sandbox.run_with(query, "dump").json();
    assert_eq!(
        (each(&dump["gpus"], "/arch"), &dump["host"]["nvidia_driver"]),
        (json!(["sm_89"]), &json!("610.47"))
    );
}

#[test]
fn a_jobs_output_is_matched_only_to_a_list_that_has_each_of_its_numbers() {
    let mut tree = Tree::testdata("v100");
    for node in ["nvidiactl", "nvidia0", "nvidia1"] {
        tree.set(format!("dev/{node}"), "");
    }
    let matched = |gpus: [u8; 2]| {
        let mut text = String::new();
        for gpu in gpus {
            text += &format!(
                "GPU {gpu}: Tesla V100-SXM2-32GB (UUID: GPU-REDACTED)\n\t Link 0: 25.781 GB/s\n"
            );
        }
        let links = tree.run_with(&text, "links --json").json();
        let has_links = |gpu: &&Value| gpu["links"][0]["active"] == true;
        links["gpus"]
            .as_array()
            .unwrap()
            .iter()
            .filter(has_links)
            .map(|gpu| gpu["label"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(matched([0, 1]), ["GPU2", "GPU3"]);
    assert!(matched([0, 2]).is_empty());
}
