//! Machines with one NVIDIA GPU, under a driver of the test's choice.

use super::Tree;

pub const K80: &str = "10de:102d";
pub const P100: &str = "10de:15f8";
pub const V100: &str = "10de:1db5";
pub const T4: &str = "10de:1eb8";
pub const A100: &str = "10de:20b2";
pub const L40S: &str = "10de:26b9";
pub const H100: &str = "10de:2330";
pub const B200: &str = "10de:2901";
pub const RTX_5090: &str = "10de:2b85";
pub const GB10: &str = "10de:2e12";

/// Its driver's version is unknown.
pub fn with_gpu(id: &str) -> Tree {
    let mut tree = Tree::default();
    let dir = tree.add_pci("pci0000:00/0000:00:01.0/0000:01:00.0", id, "030200", 0);
    tree.bind(&dir, "nvidia");
    tree
}

pub fn with_driver(id: &str, version: &str) -> Tree {
    let mut tree = with_gpu(id);
    tree.set(
        "proc/driver/nvidia/version",
        format!("NVRM version: NVIDIA UNIX x86_64 Kernel Module  {version}"),
    );
    tree
}
