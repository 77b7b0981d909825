//! The model's methods whose answers come from the tables. They are here so that the model needs
//! no catalogue.

use super::processors::Processor;
use super::{is_efa, is_passthrough_driver, listed_name, nvidia};
use crate::model::{
    Arch, Basis, Device, DeviceNode, Function, FunctionRecord, Gpu, GpuRecord, Isa, LinkLayer, Nic,
    NicKind, PciId, Port, Records, Role, Topology, Vendor, VendorId, View,
};

impl Arch {
    /// Whose instruction set it is.
    pub fn vendor(self) -> Vendor {
        match self.0 {
            Isa::Gfx(_) => Vendor::Amd,
            Isa::Sm(_) => Vendor::Nvidia,
        }
    }

    pub(crate) fn processor(self) -> Processor {
        super::processor(self)
    }

    /// Whether one GPU can appear as several KFD nodes.
    pub(crate) fn partitions(self) -> bool {
        self.processor().can_partition
    }
}

impl GpuRecord {
    pub fn id(&self) -> Option<PciId> {
        Some(PciId { vendor: self.vendor.id(), device: self.device_id.value()? })
    }
}

impl Gpu<'_> {
    /// Its PCI ids, from whichever source states them.
    pub fn id(self) -> Option<PciId> {
        self.record().id()
    }

    /// Whether it is a card for desktops, which many makers build to designs of their own.
    pub(crate) fn is_consumer(self) -> bool {
        (self.vendor().row().is_consumer)(self.id(), self.model())
    }

    /// Whether the product is known to be made for servers.
    pub(crate) fn is_for_servers(self) -> bool {
        let Some(device) = self.record().device_id.value() else { return false };
        self.vendor() == Vendor::Nvidia && super::nvidia::product(device).is_some()
            || self.vendor() == Vendor::Amd && super::amd::instinct_name(device).is_some()
    }

    /// Its own file, such as `/dev/nvidia3`, where its vendor has such files.
    pub(crate) fn device_file(self) -> Option<DeviceNode> {
        Some(DeviceNode::new(self.vendor().row().device_file?, self.minor()?))
    }
}

impl View {
    /// Whether it is known that the device file of `gpu` cannot be opened, as in another job.
    pub(crate) fn bars_gpu(&self, gpu: Gpu<'_>) -> bool {
        gpu.device_file().is_some_and(|node| self.bars(&node.path()))
    }
}

impl<'t> Device<'t> {
    /// Its product name. Names from `pci.ids` come with the `names` feature.
    pub fn model(self) -> Option<&'t str> {
        self.as_gpu().and_then(Gpu::model).or_else(|| listed_name(self.as_function()?.id()?))
    }
}

impl Function<'_> {
    /// Whether it is bound to VFIO, or held for it, so that only a guest can use it.
    pub fn is_passed_through(self) -> bool {
        self.driver().is_some_and(is_passthrough_driver)
    }
}

impl Nic<'_> {
    /// The kind of network that `port` is on; with `None`, as far as the product alone tells.
    pub fn link_layer(self, port: Option<&Port>) -> Option<LinkLayer> {
        let function = self.function();
        if self.kind() == NicKind::Slingshot {
            return Some(LinkLayer::Slingshot);
        }
        if function.is_some_and(|function| {
            function.id().is_some_and(is_efa) || function.driver() == Some("efa")
        }) {
            return Some(LinkLayer::Efa);
        }
        match port.and_then(Port::link_layer) {
            Some(layer) => Some(layer),
            // Without its ports, the class of the function tells how the adapter is set up.
            None if self.basis() != Basis::Observed => match function?.class()?.subclass() {
                0x0200 => Some(LinkLayer::Ethernet),
                0x0207 | 0x0208 | 0x0c06 => Some(LinkLayer::Infiniband),
                _ => None,
            },
            None => None,
        }
    }
}

impl crate::model::KernelEvent {
    /// Whose GPU it is about, if the line shows that it is about one.
    pub fn gpu_vendor(&self) -> Option<Vendor> {
        if matches!(self.kind, crate::model::EventKind::Sxid { .. }) {
            return None;
        }
        Vendor::find(|row| row.log_driver == Some(self.driver))
    }
}

/// The NVSwitches in view, and those that their boards have.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SwitchCount {
    pub found: usize,
    pub expected: usize,
}

impl Topology {
    /// The newest CUDA release that [NVIDIA's driver](Self::nvidia_driver) takes in full. It is
    /// inferred from NVIDIA's table of releases, and unknown for a driver that is newer than that.
    pub fn newest_cuda(&self) -> Option<crate::model::CudaVersion> {
        let driver: super::DriverVersion = self.nvidia_driver()?.parse().ok()?;
        Some(driver.release()?.cuda)
    }

    pub(crate) fn switch_count(&self) -> Option<SwitchCount> {
        self.records().switch_count()
    }
}

impl Records {
    /// `None` where no NVSwitch is in view, or where a function may be one that cannot be identified.
    pub fn switch_count(&self) -> Option<SwitchCount> {
        let switches =
            || self.functions.iter().filter(|function| function.role == Some(Role::Nvswitch));
        // A switch's ids can read as zeros. It then still sits below the same root port as the others.
        let is_blank = |function: &FunctionRecord| {
            function.class.value().is_some_and(|class| class.get() == 0)
                && switches().any(|switch| switch.bridges().first() == function.bridges().first())
        };
        let mut generations = Vec::new();
        for function in self.functions.iter().filter(|function| function.path.is_some()) {
            match function.id().and_then(nvidia::nvswitch) {
                Some(arch) => generations.push(arch),
                None if function.role == Some(Role::Nvswitch) || is_blank(function) => return None,
                None if function.role.is_none()
                    && function.vendor_id.value().is_none_or(|id| id == VendorId::NVIDIA) =>
                {
                    return None;
                }
                None => {}
            }
        }
        let per_board = nvidia::switches_per_board(*generations.first()?);
        Some(SwitchCount {
            found: generations.len(),
            expected: generations.len().next_multiple_of(per_board),
        })
    }
}
