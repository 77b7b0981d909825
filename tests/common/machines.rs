//! Small machines that tests of several subjects start from.

use super::Tree;

/// A machine with nothing but this function, below a root port.
pub fn with_one_function(ids: &str, class: &str) -> (Tree, String) {
    let mut tree = Tree::default();
    let dir = tree.add_pci("pci0000:00/0000:00:03.0/0000:01:00.0", ids, class, 0);
    (tree, dir)
}

pub fn v100_with_nics() -> Tree {
    let mut tree = Tree::testdata("v100");
    for number in 0..3 {
        let dir = tree.add_pci(
            &format!("pci0000:f{number}/0000:f{number}:00.0"),
            "15b3:101b",
            "0x020700",
            0,
        );
        tree.add_rdma(&dir, &format!("mlx5_{number}"));
        for (file, value) in [
            ("board_id", "MT_1"),
            ("fw_ver", "20.1"),
            ("ports/1/state", "4: ACTIVE"),
            ("ports/1/rate", "200 Gb/sec (4X HDR)"),
            ("ports/1/counters/link_downed", "2"),
        ] {
            tree.set(format!("{dir}/infiniband/mlx5_{number}/{file}"), value);
        }
    }
    tree
}

pub fn v100_with_nic_file(file: &str, value: &str) -> Tree {
    let mut tree = v100_with_nics();
    tree.set(format!("{}/infiniband/mlx5_1/{file}", tree.pci("0000:f1:00.0")), value);
    tree
}
