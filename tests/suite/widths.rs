//! Tables keep within 120 columns, and lose nothing to do so.

use gputopo::testing::{Model, Server};

use crate::common::Tree;

/// 8 GPUs and 12 NICs, on CPUs that alternate between the sockets.
fn server() -> Tree {
    let server = Server::new(Model::V100Pcie).cores_per_socket(52).switches_per_socket(2);
    let mut tree = Tree::made_up(&server.gpus_per_switch(2).nics_per_switch(3));
    for node in 0..2 {
        let cpus: Vec<_> = (node..208).step_by(2).map(|cpu| cpu.to_string()).collect();
        tree.set(format!("sys/devices/system/node/node{node}/cpulist"), cpus.join(","));
    }
    tree.0.retain(|path, _| !path.contains("/local_cpu"));
    tree
}

#[track_caller]
fn assert_rows_fit(text: &str) {
    let rows: Vec<_> =
        text.lines().filter(|line| line.starts_with("GPU") || line.contains("  ")).collect();
    assert!(rows.len() >= 8 && rows.iter().all(|row| row.chars().count() <= 120), "{text}");
}

#[test]
fn a_matrix_of_8_gpus_and_12_nics_is_one_block() {
    let text = server().run("matrix").ok();
    assert_rows_fit(&text);
    let block: Vec<Vec<_>> = text
        .lines()
        .take_while(|line| !line.is_empty())
        .map(|line| line.split_whitespace().collect())
        .collect();
    assert_eq!(block.len(), 21);
    assert_eq!(block[0][19..], ["NIC11", "NUMA"]);
    // The first GPU shares its switch with the second, and with three NICs.
    assert_eq!(block[1][..6], ["GPU0", "X", "PIX", "NODE", "NODE", "SYS"]);
    assert_eq!(block[1][9..13], ["PIX", "PIX", "PIX", "NODE"]);
    assert!(text.contains("Local to"), "{text}");
}

#[test]
fn a_larger_matrix_has_each_cell_once_over_its_blocks() {
    let tree = Tree::made_up(&Server::new(Model::V100Pcie).sockets(6));
    let text = tree.run("matrix").ok();
    assert_rows_fit(&text);
    let rows = text.lines().filter(|line| line.starts_with("GPU") || line.starts_with("mlx5"));
    let cells = rows
        .flat_map(str::split_whitespace)
        .filter(|word| ["X", "PIX", "NODE", "SYS"].contains(word));
    assert_eq!(cells.count(), 48 * 48);
}

#[test]
fn long_cpu_lists_are_folded_in_tables_and_warnings() {
    let tree = server();
    for command in ["list", "plan", "nccl"] {
        assert_rows_fit(&tree.run(command).ok());
    }
    let crowded = tree.run("plan --ranks 400").err;
    assert!(crowded.contains("share cores") && !crowded.contains("20,22,24"), "{crowded}");
}
