//! Which GPU is HIP's or CUDA's device N.

use serde_json::json;

use crate::common::generate::Spec;
use crate::common::{Tree, each};

#[test]
fn gpus_of_one_id_have_a_cuda_order_with_no_model_name() {
    let (mut tree, placed) = Spec { sockets: 1, internals: 0, ..Spec::server(1) }.build();
    for gpu in placed.iter().step_by(2) {
        tree.set_pci(&gpu.address, "device=0x2fff");
    }
    let topology = tree.topology();
    assert!(topology.gpus().all(|gpu| gpu.model().is_none()));
    assert_eq!(each(&tree.json("list")["gpus"], "/runtime_indices"), json!([[0], [1], [2], [3]]));
}

#[test]
fn a_mask_reorders_and_hides_indices() {
    let mut tree = Tree::testdata("v100");
    tree.set_variable("CUDA_VISIBLE_DEVICES", "3,1");
    assert_eq!(each(&tree.json("list")["gpus"], "/runtime_indices"), json!([[], [1], [], [0]]));
}
