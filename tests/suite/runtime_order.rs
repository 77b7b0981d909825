//! Which GPU is HIP's or CUDA's device N.

use gputopo::gpu::{NoDevice, RuntimeIndex, UnknownOrder};
use gputopo::testing::{Model, Server};
use gputopo::{Machine, RuntimeOrder, Topology, Vendor, View};
use serde_json::json;

use crate::common::{Tree, each};

#[test]
fn gpus_of_one_id_have_a_cuda_order_with_no_model_name() {
    let server = Server::new(Model::V100Pcie).sockets(1);
    let mut tree = Tree::made_up(&server);
    for gpu in server.gpus().unwrap() {
        tree.set_pci(gpu.address, "device=0x2fff");
        tree.replace(
            &format!("proc/driver/nvidia/gpus/{}/information", gpu.address),
            "Tesla V100-PCIE-32GB",
            "Unknown",
        );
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

fn cuda(topology: &Topology, view: &View, index: u32) -> Result<String, NoDevice> {
    let gpu = topology.runtime_gpu(view, Vendor::Nvidia, RuntimeIndex::new(index))?;
    Ok(gpu.label().to_string())
}

fn masked(mask: &str) -> View {
    View::default().with_variable("CUDA_VISIBLE_DEVICES", mask)
}

#[test]
fn device_n_is_its_gpu_or_says_why_not() {
    let mut tree = Tree::testdata("v100");
    let topology = tree.topology();
    let unknown = |why| Err(NoDevice::Unknown(why));
    assert_eq!(cuda(&topology, &masked("3,1"), 0).unwrap(), "GPU3");
    assert_eq!(cuda(&topology, &masked("3,1"), 2), Err(NoDevice::OutOfRange { count: 2 }));
    assert_eq!(cuda(&topology, &masked("1,1"), 0), unknown(UnknownOrder::UnresolvedMask));

    let second = topology.gpus().nth(1).unwrap();
    tree.set_pci(second.address().unwrap(), "device=0x20b0");
    let unlike = tree.topology();
    assert_eq!(cuda(&unlike, &View::default(), 0), unknown(UnknownOrder::UnlikeGpus));
    assert_eq!(cuda(&unlike, &masked("1"), 0), unknown(UnknownOrder::UnlikeGpus));
    assert_eq!(cuda(&unlike, &masked(&second.uuid().unwrap().to_string()), 0).unwrap(), "GPU1");
    let by_bus = masked("1").with_variable("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    assert_eq!(cuda(&unlike, &by_bus, 0).unwrap(), "GPU1");
}

#[test]
fn one_vendors_output_says_nothing_of_anothers_devices() {
    let topology = Machine::open("testdata/v100.nvidia-smi.txt").unwrap().topology().unwrap();
    let order = RuntimeOrder::of(&topology, &View::default());
    assert_eq!(order.why_unknown(Vendor::Amd), Some(UnknownOrder::GpusNotShown));
}

#[test]
fn hip_device_n_follows_both_of_its_masks() {
    let topology = Tree::testdata("mi250").topology();
    let all = RuntimeOrder::of(&topology, &View::default());
    let view = View::default()
        .with_variable("ROCR_VISIBLE_DEVICES", "4,5,6")
        .with_variable("HIP_VISIBLE_DEVICES", "2");
    let gpu = topology.runtime_gpu(&view, Vendor::Amd, RuntimeIndex::new(0)).unwrap();
    assert_eq!(gpu.label(), all.device(Vendor::Amd, RuntimeIndex::new(6)).unwrap().gpu);
    assert_eq!(
        all.device(Vendor::Nvidia, RuntimeIndex::new(0)),
        Err(NoDevice::OutOfRange { count: 0 })
    );
}

#[test]
fn each_runtime_reads_an_odd_mask_in_its_own_way() {
    let devices = |topology: &Topology, vendor, view: &View| -> Vec<_> {
        let order = RuntimeOrder::of(topology, view);
        (0..8)
            .map_while(|index| Some(order.device(vendor, RuntimeIndex::new(index)).ok()?.gpu))
            .collect()
    };
    let (amd, nvidia) = (("mi250", Vendor::Amd), ("v100", Vendor::Nvidia));
    for ((name, vendor), runtime, mask, indices) in [
        (amd, "HIP", " 2, 3", &[][..]),
        (amd, "HIP", "02", &[]),
        (amd, "HIP", "+2", &[]),
        (amd, "HIP", "0, 1", &[0]),
        (amd, "HIP", "\"2,3\"", &[2, 3]),
        (amd, "CUDA", "1,2x,3", &[1]),
        (amd, "ROCR", " 2, 03,0x4", &[2, 3, 4]),
        (amd, "ROCR", "1,2x,3", &[1]),
        (nvidia, "CUDA", "2x,3", &[2, 3]),
        (nvidia, "CUDA", " 02, +1,x3", &[2, 1]),
    ] {
        let topology = Tree::testdata(name).topology();
        let all = devices(&topology, vendor, &View::default());
        let view = View::default().with_variable(&format!("{runtime}_VISIBLE_DEVICES"), mask);
        let expected: Vec<_> = indices.iter().map(|index: &usize| all[*index]).collect();
        assert_eq!(devices(&topology, vendor, &view), expected, "{runtime} {mask}");
    }
}
