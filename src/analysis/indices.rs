//! Which GPU is HIP's or CUDA's device N.

use std::collections::BTreeMap;
use std::fmt;

use super::runtime::{self, UnknownOrder};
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

/// Why a runtime's device N has no GPU.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NoDevice {
    /// The runtime shows the process fewer devices.
    OutOfRange {
        /// How many it shows.
        count: usize,
    },
    /// The input cannot tell. The runtime itself can: pass the address that it gives to
    /// [`Topology::gpu`].
    Unknown(UnknownOrder),
}

impl fmt::Display for NoDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfRange { count } => write!(f, "no such device: the process sees {count}"),
            Self::Unknown(why) => write!(f, "the order of devices is unknown: {why}"),
        }
    }
}

impl std::error::Error for NoDevice {}

impl Topology {
    /// The GPU that CUDA (for [`Vendor::Nvidia`]) or HIP (for [`Vendor::Amd`]) calls device `index`
    /// in the process of `view`. [`RuntimeOrder::device`] also says which partition of it.
    ///
    /// ```
    /// use gputopo::gpu::{NoDevice, RuntimeIndex};
    /// use gputopo::{Machine, Vendor, View};
    ///
    /// let topology = Machine::example("v100")?.topology()?;
    /// let view = View::default().with_variable("CUDA_VISIBLE_DEVICES", "2,0");
    /// let cuda = |index| topology.runtime_gpu(&view, Vendor::Nvidia, RuntimeIndex::new(index));
    /// assert_eq!(cuda(0)?.label().to_string(), "GPU2");
    /// assert_eq!(cuda(2), Err(NoDevice::OutOfRange { count: 2 }));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// There is no such device, or the order is unknown.
    #[doc(alias("cuda_device", "hip_device", "ordinal"))]
    pub fn runtime_gpu(
        &self,
        view: &View,
        vendor: Vendor,
        index: RuntimeIndex,
    ) -> Result<Gpu<'_>, NoDevice> {
        let agents = runtime::in_order(self, view, vendor).map_err(NoDevice::Unknown)?;
        Ok(at(&agents, index)?.gpu)
    }
}

fn at<T: Copy>(devices: &[T], index: RuntimeIndex) -> Result<T, NoDevice> {
    devices.get(index.get() as usize).copied().ok_or(NoDevice::OutOfRange { count: devices.len() })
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
    by_vendor: BTreeMap<Vendor, Result<Vec<RuntimeDevice>, UnknownOrder>>,
}

impl RuntimeOrder {
    /// The order for the process of `view`.
    pub fn of(topology: &Topology, view: &View) -> Self {
        let mut by_vendor = BTreeMap::new();
        for &vendor in Vendor::ALL {
            let devices = runtime::in_order(topology, view, vendor)
                .map(|agents| agents.iter().map(runtime::Agent::device).collect());
            by_vendor.insert(vendor, devices);
        }
        Self { topology: topology.clone(), by_vendor }
    }

    /// The devices of `vendor`'s runtime, by index. `None` where the input cannot tell the order,
    /// or cannot show that there are none.
    pub fn devices(&self, vendor: Vendor) -> Option<&[RuntimeDevice]> {
        self.by_vendor[&vendor].as_deref().ok()
    }

    /// Why [`devices`](Self::devices) gives `None`.
    pub fn why_unknown(&self, vendor: Vendor) -> Option<UnknownOrder> {
        self.by_vendor[&vendor].as_ref().err().copied()
    }

    /// The device at `index` of `vendor`'s runtime.
    ///
    /// # Errors
    /// There is no such device, or the order is unknown.
    pub fn device(&self, vendor: Vendor, index: RuntimeIndex) -> Result<RuntimeDevice, NoDevice> {
        match &self.by_vendor[&vendor] {
            Ok(devices) => at(devices, index),
            Err(why) => Err(NoDevice::Unknown(*why)),
        }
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
