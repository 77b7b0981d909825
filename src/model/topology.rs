use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    Arch, CpuArch, CpuSet, Device, Error, Function, Gpu, GpuLabel, GpuRecord, Import, KfdNode,
    KfdNodeId, KfdNodeKind, Nic, NumaId, NumaNode, Package, PciAddress, Role, Text, Uuid, Warning,
    Wire, catalog, find_function, find_kfd_node, join,
};

/// How much of a machine to read. Less is faster: most of a server's PCI functions are parts of
/// its CPUs. What is left out is [`NotCollected`](crate::Unknown::NotCollected).
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Detail {
    /// The GPUs and NICs, and the distance and fabric between them.
    Distances,
    /// Also the state of the PCIe links above them, and of RDMA ports.
    Links,
    /// Also packages, cores, interface names, and all facts of every PCI function.
    Full,
}

/// The devices of one machine, and how they are wired.
///
/// It serialises as the document that `gputopo dump` prints, which is validated on load and
/// opens in every later release.
#[derive(Debug, Clone, PartialEq)]
pub struct Topology(
    pub(crate) Wire,
    /// The GPU generations whose NVSwitches are in view, which every pair of GPUs asks for.
    pub(crate) BTreeSet<Arch>,
);

impl Topology {
    pub(crate) fn new(wire: Wire) -> Self {
        let switches =
            wire.functions.iter().filter(|function| function.role == Some(Role::Nvswitch));
        let served = switches
            .filter_map(|switch| catalog::nvswitch(switch.vendor_id?, switch.device_id?))
            .collect();
        Self(wire, served)
    }

    /// The GPUs, in address order.
    pub fn gpus(&self) -> impl Iterator<Item = Gpu<'_>> + Clone {
        self.0
            .gpus
            .iter()
            .filter_map(|record| Some(Gpu { topology: self, record, address: record.address? }))
    }

    /// The GPU at `address`.
    pub fn gpu(&self, address: PciAddress) -> Option<Gpu<'_>> {
        self.gpus().find(|gpu| gpu.address == address)
    }

    /// The RDMA devices and Slingshot NICs, in address order.
    pub fn nics(&self) -> impl Iterator<Item = Nic<'_>> + Clone {
        self.0.nics.iter().map(|record| Nic { topology: self, record })
    }

    /// Every PCI function, in address order.
    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> + Clone {
        self.0.functions.iter().map(|record| Function { topology: self, record })
    }

    /// The PCI function at `address`.
    pub fn function(&self, address: PciAddress) -> Option<Function<'_>> {
        find_function(&self.0.functions, address).map(|record| Function { topology: self, record })
    }

    /// The rows of the matrix: GPUs, then NICs.
    ///
    /// Unlike [`gpus`](Self::gpus), it includes GPUs that saved output names without an address.
    pub fn devices(&self) -> impl Iterator<Item = Device<'_>> + Clone {
        let gpus = self.0.gpus.iter().map(|gpu| Device::of_gpu(self, gpu));
        gpus.chain(self.nics().map(Device::from))
    }

    /// The device with this label, interface name, PCI address or UUID, in either case.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `name` fits no device, or several.
    pub fn find(&self, name: &str) -> Result<Device<'_>, Error> {
        let (address, uuid) = (name.parse::<PciAddress>().ok(), name.parse::<Uuid>().ok());
        let label = name.parse::<GpuLabel>().ok();
        let named = |known: &Text| known.eq_ignore_ascii_case(name);
        let is_gpu = |gpu: &GpuRecord| {
            let mut uuids = gpu.partitions.iter().map(|p| p.uuid).chain([gpu.uuid]);
            label == Some(gpu.label) || uuid.is_some() && uuids.any(|own| own == uuid)
        };
        let mut found: Vec<Device<'_>> = self
            .devices()
            .filter(|device| {
                device.gpu.is_some_and(is_gpu)
                    || device.nic.is_some_and(|nic| named(&nic.label))
                    || address.is_some() && device.address() == address
            })
            .collect();
        if found.is_empty() {
            let fits = |f: &Function<'_>| {
                Some(f.address()) == address
                    || f.record.names.iter().chain(&f.record.stacked_interfaces).any(named)
            };
            found.extend(self.functions().filter(fits).map(Device::from));
        }
        let labels =
            |devices: &mut dyn Iterator<Item = Device<'_>>| join(devices.map(Device::label), ", ");
        match found[..] {
            [device] => Ok(device),
            [] => Err(Error::invalid(format!(
                "no device is called \"{name}\"; give a PCI address, a UUID or a label ({})",
                labels(&mut self.devices().take(32)),
            ))),
            _ => Err(Error::invalid(format!(
                "\"{name}\" fits several devices; name one of {}",
                labels(&mut found.into_iter()),
            ))),
        }
    }

    /// The online CPUs.
    pub fn cpus(&self) -> Option<&CpuSet> {
        self.0.cpus.as_ref()
    }

    /// The CPU sockets, ordered by their lowest CPU.
    pub fn packages(&self) -> Option<&[Package]> {
        self.0.packages.as_deref()
    }

    /// The NUMA nodes, in ascending order.
    pub fn numa_nodes(&self) -> Option<&[NumaNode]> {
        self.0.numa_nodes.as_deref()
    }

    /// The NUMA node numbered `id`.
    pub fn numa_node(&self, id: NumaId) -> Option<&NumaNode> {
        self.numa_nodes()?.iter().find(|node| node.id == id)
    }

    /// The family of the machine's own CPUs, whatever machine reads the snapshot.
    pub fn cpu_arch(&self) -> Option<CpuArch> {
        self.0.host.cpu_arch
    }

    /// The machine's host name.
    pub fn host_name(&self) -> Option<&str> {
        self.0.host.name.as_deref()
    }

    /// The version of NVIDIA's kernel driver.
    pub fn nvidia_driver(&self) -> Option<&str> {
        self.0.host.nvidia_driver.as_deref()
    }

    /// The KFD nodes that a container or a job's cgroup keeps from this process.
    pub fn hidden_kfd_nodes(&self) -> impl Iterator<Item = KfdNodeId> + '_ {
        let nodes = self.0.kfd_nodes.iter();
        nodes.filter(|node| node.kind == Some(KfdNodeKind::Hidden)).map(|node| node.id)
    }

    /// The saved vendor output that was joined in.
    pub fn imports(&self) -> &[Import] {
        &self.0.imports
    }

    /// The faults met while reading it.
    pub fn warnings(&self) -> &[Warning] {
        &self.0.warnings
    }

    pub(crate) fn kfd_node(&self, id: KfdNodeId) -> Option<&KfdNode> {
        find_kfd_node(&self.0.kfd_nodes, id)
    }

    /// The node that stands for `gpu` in KFD's graph: its first partition's.
    pub(crate) fn kfd_node_of(&self, gpu: &GpuRecord) -> Option<&KfdNode> {
        self.kfd_node(gpu.partitions.first()?.kfd_node)
    }

    pub(crate) fn gpu_of_kfd_node(&self, id: KfdNodeId) -> Option<&GpuRecord> {
        self.0
            .gpus
            .iter()
            .find(|gpu| gpu.partitions.iter().any(|partition| partition.kfd_node == id))
    }
}

impl Serialize for Topology {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(out)
    }
}

impl<'de> Deserialize<'de> for Topology {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let wire = Wire::deserialize(input)?;
        wire.validate().map_err(serde::de::Error::custom)?;
        Ok(Self::new(wire))
    }
}
