//! Which GPU is HIP's or CUDA's device N.

use std::collections::BTreeMap;

use super::runtime;
use crate::model::{Gpu, GpuLabel, PartitionId, RuntimeIndex, Topology, Vendor, View};

/// What a runtime calls one device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct RuntimeDevice {
    /// The GPU.
    pub gpu: GpuLabel,
    /// Its partition; 0 where the GPU is whole.
    pub partition: PartitionId,
}

/// The order in which HIP and CUDA show GPUs to one process, after its masks.
///
/// ```
/// use gputopo::gpu::RuntimeIndex;
/// use gputopo::{Machine, RuntimeOrder, Vendor, View};
///
/// let topology = Machine::example("v100")?.topology()?;
/// let view = View::default().with_variable("CUDA_VISIBLE_DEVICES", "2,0");
/// let order = RuntimeOrder::of(&topology, &view);
/// assert_eq!(order.devices(Vendor::Nvidia).unwrap()[0].gpu.to_string(), "GPU2");
/// let first = topology.gpus().next().unwrap();
/// assert_eq!(order.indices(first), Some(vec![RuntimeIndex::new(1)]));
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct RuntimeOrder {
    topology: Topology,
    /// A vendor whose order is unknown has no entry.
    by_vendor: BTreeMap<Vendor, Vec<RuntimeDevice>>,
}

impl RuntimeOrder {
    /// The order for the process of `view`.
    pub fn of(topology: &Topology, view: &View) -> Self {
        let mut by_vendor = BTreeMap::new();
        for &vendor in Vendor::ALL {
            if let Some(agents) = runtime::in_order(topology, view, vendor) {
                by_vendor.insert(vendor, agents.iter().map(runtime::Agent::device).collect());
            }
        }
        Self { topology: topology.clone(), by_vendor }
    }

    /// The devices of `vendor`'s runtime, by index. `None` where the input cannot tell the order,
    /// or cannot show that there are none.
    pub fn devices(&self, vendor: Vendor) -> Option<&[RuntimeDevice]> {
        self.by_vendor.get(&vendor).map(Vec::as_slice)
    }

    /// The index of each of its partitions. It is empty for a GPU that the process cannot see.
    ///
    /// # Panics
    /// If `gpu` is of another topology than the order was made from.
    #[track_caller]
    pub fn indices(&self, gpu: Gpu<'_>) -> Option<Vec<RuntimeIndex>> {
        self.topology.own(gpu);
        let mut own: Vec<_> = (0..)
            .zip(self.devices(gpu.vendor())?)
            .filter(|(_, device)| device.gpu == gpu.label())
            .collect();
        own.sort_by_key(|(_, device)| device.partition);
        Some(own.into_iter().map(|(index, _)| RuntimeIndex::new(index)).collect())
    }
}
