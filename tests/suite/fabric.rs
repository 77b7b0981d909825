//! Checks of NVLinks and xGMI hives: what is a missing link, and what is only another design.

use gputopo::testing::{Fabric, Model, Server};
use serde_json::json;

use crate::common::tree::KFD;
use crate::common::{Tree, entries, run_from, run_on, severities};

/// `nvidia-smi topo -m`, for GPUs with these numbers of NVLinks between them.
fn matrix(size: usize, links: impl Fn(usize, usize) -> u32) -> String {
    let mut text: String = (0..size).map(|column| format!("\tGPU{column}")).collect();
    text += "\tCPU Affinity\n";
    for row in 0..size {
        text += &format!("GPU{row}");
        for column in 0..size {
            text += &match links(row.min(column), row.max(column)) {
                _ if row == column => "\t X ".into(),
                0 => "\tSYS".into(),
                count => format!("\tNV{count}"),
            };
        }
        text += "\t0-7\n";
    }
    text
}

#[test]
fn a_card_without_a_bridge_lacks_no_nvlink() {
    let bridged_pair = matrix(3, |from, to| if (from, to) == (0, 1) { 4 } else { 0 });
    let report = run_on(bridged_pair.as_bytes(), "check --rules 2 --json").json();
    assert_eq!(report["findings"], json!([]));
}

#[test]
fn a_gpu_of_a_mesh_that_has_lost_every_nvlink_is_found() {
    let mesh = matrix(4, |_, to| if to == 3 { 0 } else { 2 });
    let report = run_on(mesh.as_bytes(), "check --rules 2 --json").json();
    assert!(report["findings"][0]["message"].as_str().unwrap().starts_with("GPU3"), "{report}");
}

#[test]
fn eight_v100s_that_each_lack_a_link_are_all_short() {
    let tree = Tree::made_up(&Server::new(Model::V100).nics_per_switch(0).fabric(Fabric::None));
    let mut text = String::new();
    for gpu in 0..8 {
        text += &format!("GPU {gpu}: Tesla V100-SXM2-32GB (UUID: GPU-REDACTED)\n");
        for link in 0..5 {
            text += &format!("\t Link {link}: 25.781 GB/s\n");
        }
        text += "\t Link 5: <inactive>\n";
    }
    let report = tree.run_with(&text, "check --rules 2 --json").json();
    assert_eq!(severities(&report, "nvlink-down").as_array().unwrap().len(), 8, "{report}");
}

#[test]
fn a_hive_id_alone_puts_a_gpu_in_its_hive() {
    let mut tree = Tree::testdata("mi210");
    let links = format!("{KFD}/2/io_links/");
    tree.0.retain(|path, _| !path.starts_with(&links) || path[links.len()..].starts_with('0'));
    let report = tree.json("check --rules 2");
    assert_eq!(entries(&report, "findings", "xgmi-hive"), json!([]));
    assert!(entries(&report, "not_checked", "xgmi-hive").to_string().contains("xGMI errors"));

    // A listing shows the links, and no id.
    let topo = run_from("testdata/mi210.tree", "rocm-smi --showtopo").ok();
    let report = run_on(topo.as_bytes(), "check --rules 2 --json").json();
    assert!(entries(&report, "not_checked", "xgmi-hive").to_string().contains("xGMI errors"));
}
