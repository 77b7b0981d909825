//! The description of a made-up machine, and what it yields.

use std::collections::BTreeMap;

use super::layout::{Layout, Placed};
use super::model::Driver;
use super::tree::{Entry, Tree};
use super::{Fabric, Fault, Model, amdgpu, cpus, nvidia, pci, rdma};
use crate::analysis::check;
use crate::machine::Machine;
use crate::model::{Error, LinkLayer, limits};
use crate::source::Files;

/// A made-up x86 server. The same description always gives the same files.
///
/// Each socket is one NUMA node, and each of its PCIe switches has a host bridge of its own.
///
/// ```
/// use gputopo::testing::{Fabric, Model, Server};
///
/// let server = Server::new(Model::Mi210).switches_per_socket(1).gpus_per_switch(2);
/// let topology = server.fabric(Fabric::Xgmi).machine()?.topology()?;
/// assert_eq!((topology.gpus().count(), topology.nics().count()), (4, 2));
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Server {
    pub(super) model: Model,
    pub(super) hostname: String,
    pub(super) sockets: usize,
    pub(super) cores_per_socket: usize,
    pub(super) cores_per_l3: usize,
    pub(super) functions_per_cpu: usize,
    pub(super) switches_per_socket: usize,
    pub(super) leaves_per_switch: usize,
    pub(super) gpus_per_switch: usize,
    pub(super) nics_per_switch: usize,
    pub(super) link_layer: LinkLayer,
    pub(super) is_driver_order_reversed: bool,
    fabric: Option<Fabric>,
    faults: Vec<Fault>,
}

impl Server {
    /// Two sockets of 16 cores, each with four switches that hold one GPU and one InfiniBand NIC.
    pub fn new(model: Model) -> Self {
        Self {
            model,
            hostname: "made-up".into(),
            sockets: 2,
            cores_per_socket: 16,
            cores_per_l3: 8,
            functions_per_cpu: 0,
            switches_per_socket: 4,
            leaves_per_switch: 0,
            gpus_per_switch: 1,
            nics_per_switch: 1,
            link_layer: LinkLayer::Infiniband,
            is_driver_order_reversed: false,
            fabric: None,
            faults: Vec::new(),
        }
    }

    /// Its host name, from which its UUIDs, GUIDs and hive ids follow too.
    pub fn hostname(self, name: impl Into<String>) -> Self {
        Self { hostname: name.into(), ..self }
    }

    /// How many CPU sockets it has.
    pub fn sockets(self, count: usize) -> Self {
        Self { sockets: count, ..self }
    }

    /// How many cores a socket has. Each has two threads, numbered as Linux numbers them on x86.
    pub fn cores_per_socket(self, count: usize) -> Self {
        Self { cores_per_socket: count, ..self }
    }

    /// How many cores share an L3 cache; by default 8. A socket's last domain may have fewer.
    pub fn cores_per_l3(self, count: usize) -> Self {
        Self { cores_per_l3: count, ..self }
    }

    /// How many PCI functions are parts of each CPU; by default none. A real Xeon has about 200.
    pub fn functions_per_cpu(self, count: usize) -> Self {
        Self { functions_per_cpu: count, ..self }
    }

    /// How many PCIe switches hang from each socket.
    pub fn switches_per_socket(self, count: usize) -> Self {
        Self { switches_per_socket: count, ..self }
    }

    /// Puts this many switches below each of those, and the GPUs and NICs below these instead.
    pub fn leaves_per_switch(self, count: usize) -> Self {
        Self { leaves_per_switch: count, ..self }
    }

    /// How many GPUs each lowest switch holds.
    pub fn gpus_per_switch(self, count: usize) -> Self {
        Self { gpus_per_switch: count, ..self }
    }

    /// How many NICs each lowest switch holds. They are ConnectX adapters with one port, named
    /// `mlx5_N` in address order.
    pub fn nics_per_switch(self, count: usize) -> Self {
        Self { nics_per_switch: count, ..self }
    }

    /// Whether the NICs speak InfiniBand, or RoCE over Ethernet.
    pub fn link_layer(self, link_layer: LinkLayer) -> Self {
        Self { link_layer, ..self }
    }

    /// What joins the GPUs. By default it is the model's own fabric, where their number suits it.
    pub fn fabric(self, fabric: Fabric) -> Self {
        Self { fabric: Some(fabric), ..self }
    }

    /// Whether KFD's nodes, DRM's minors and NVIDIA's minors run against the order of addresses.
    /// On real machines the orders often differ, which trips a tool that takes one for the other.
    pub fn reverse_driver_order(self, is_reversed: bool) -> Self {
        Self { is_driver_order_reversed: is_reversed, ..self }
    }

    /// Plants a fault, beside any others.
    pub fn fault(mut self, fault: Fault) -> Self {
        self.faults.push(fault);
        self
    }

    /// The same machine with no fault.
    pub fn repaired(self) -> Self {
        Self { faults: Vec::new(), ..self }
    }

    /// The faults that were planted.
    pub fn faults(&self) -> &[Fault] {
        &self.faults
    }

    /// Options that hold a machine to as many GPUs, NICs and active ports as this one should have.
    pub fn expectations(&self) -> check::Options {
        let nics = self.nic_count();
        check::Options::default().expect_gpus(self.gpu_count()).expect_nics(nics).expect_ports(nics)
    }

    /// Where each GPU was put, in address order, even one that is missing.
    ///
    /// # Errors
    /// As for [`machine`](Self::machine).
    pub fn gpus(&self) -> Result<Vec<Placed>, Error> {
        Ok(self.layout()?.gpus)
    }

    /// Where each NIC was put, in address order.
    ///
    /// # Errors
    /// As for [`machine`](Self::machine).
    pub fn nics(&self) -> Result<Vec<Placed>, Error> {
        Ok(self.layout()?.nics)
    }

    /// The machine. Where only [`nvidia_smi`](Self::nvidia_smi) can show its fabric or a fault,
    /// that is imported.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a description that cannot be
    /// built, such as NVSwitches for three GPUs, or a fault of a GPU that it does not have; and
    /// [`Limit`](crate::ErrorKind::Limit) for one that is past a stated limit.
    pub fn machine(&self) -> Result<Machine, Error> {
        let machine = Machine::from_files(self.files()?)?;
        let has_dead_link = self.faults.iter().any(|it| matches!(it, Fault::DeadFabricLink { .. }));
        if (has_dead_link || self.chosen_fabric() == Fabric::Nvlink)
            && let Some(saved) = self.nvidia_smi()?
        {
            return machine.import(saved.as_bytes());
        }
        Ok(machine)
    }

    /// Its `sys`, `proc` and `dev`, to add to before [`Machine::from_files`].
    ///
    /// # Errors
    /// As for [`machine`](Self::machine).
    pub fn files(&self) -> Result<Files, Error> {
        Ok(self.tree()?.files())
    }

    /// The same, by path, for a tool that has a file system of its own. Paths have no leading slash.
    ///
    /// ```
    /// use gputopo::testing::{Entry, Model, Server};
    ///
    /// let entries = Server::new(Model::A100).entries()?;
    /// assert_eq!(entries["sys/devices/system/cpu/online"], Entry::File("0-63\n".into()));
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`machine`](Self::machine).
    pub fn entries(&self) -> Result<BTreeMap<String, Entry>, Error> {
        Ok(self.tree()?.entries)
    }

    /// Writes the same below `root`, which must be new or empty. Device nodes are empty files.
    ///
    /// # Errors
    /// [`Io`](crate::ErrorKind::Io), and as for [`machine`](Self::machine).
    #[cfg(unix)]
    pub fn write(&self, root: impl AsRef<std::path::Path>) -> Result<(), Error> {
        let root = root.as_ref();
        self.tree()?.write(root).map_err(|error| Error::io(error).in_file(root))
    }

    /// What `nvidia-smi nvlink --status` and `topo -m` say of its GPUs, if NVLinks join them.
    ///
    /// # Errors
    /// As for [`machine`](Self::machine).
    pub fn nvidia_smi(&self) -> Result<Option<String>, Error> {
        Ok(nvidia::smi_output(self, &self.layout()?))
    }

    fn tree(&self) -> Result<Tree, Error> {
        let layout = self.layout()?;
        let mut tree = Tree::default();
        cpus::write(self, &mut tree);
        pci::write(self, &layout, &mut tree);
        rdma::write(self, &layout, &mut tree);
        match self.model.product().driver {
            Driver::Nvidia(_) => nvidia::write(self, &layout, &mut tree),
            Driver::Amdgpu(chip) => amdgpu::write(self, chip, &layout, &mut tree),
        }
        Ok(tree)
    }

    fn layout(&self) -> Result<Layout, Error> {
        if [self.sockets, self.cores_per_socket, self.cores_per_l3].contains(&0) {
            return Err(Error::invalid("a server needs a socket, and a core in each L3 domain"));
        }
        if !matches!(self.link_layer, LinkLayer::Infiniband | LinkLayer::Ethernet) {
            let name = self.link_layer.name();
            return Err(Error::invalid(format!(
                "its NICs speak InfiniBand or Ethernet, not {name}"
            )));
        }
        let (gpus, nics, fabric) = (self.gpu_count(), self.nic_count(), self.chosen_fabric());
        limits::NUMA_ID.check(self.sockets - 1)?;
        limits::CPU_ID.check(self.cores_per_socket.saturating_mul(2 * self.sockets) - 1)?;
        limits::FUNCTIONS.check(self.functions_per_cpu.saturating_mul(self.sockets))?;
        limits::FUNCTIONS.check(self.lowest_switches())?;
        limits::GPUS.check(gpus)?;
        limits::NICS.check(nics)?;
        if !self.model.fabrics(gpus).contains(&fabric) {
            let name = self.model.product().name;
            return Err(Error::invalid(format!("{fabric:?} cannot join {gpus} of the {name}")));
        }
        if let Some(fault) = self.faults.iter().find(|it| !it.fits(gpus, nics, self.has_fabric())) {
            return Err(Error::invalid(format!(
                "{fault:?} does not fit {gpus} GPUs, {nics} NICs and the fabric {fabric:?}"
            )));
        }
        Layout::of(self)
    }

    fn lowest_switches(&self) -> usize {
        let switches = self.sockets.saturating_mul(self.switches_per_socket);
        switches.saturating_mul(self.leaves_per_switch.max(1))
    }

    pub(super) fn gpu_count(&self) -> usize {
        self.lowest_switches().saturating_mul(self.gpus_per_switch)
    }

    pub(super) fn nic_count(&self) -> usize {
        self.lowest_switches().saturating_mul(self.nics_per_switch)
    }

    pub(super) fn chosen_fabric(&self) -> Fabric {
        self.fabric.unwrap_or_else(|| self.model.fabrics(self.gpu_count())[0])
    }

    pub(super) fn has_fabric(&self) -> bool {
        self.chosen_fabric() != Fabric::None
    }

    pub(super) fn has(&self, fault: Fault) -> bool {
        self.faults.contains(&fault)
    }

    /// The GPUs that their driver found at boot, in its order.
    pub(super) fn driven_gpus(&self) -> Vec<usize> {
        let mut gpus = Vec::from_iter(0..self.gpu_count());
        gpus.retain(|&gpu| {
            !self.has(Fault::MissingGpu { gpu }) && !self.has(Fault::UnboundGpu { gpu })
        });
        if self.is_driver_order_reversed {
            gpus.reverse();
        }
        gpus
    }

    /// A number for serials, so that the nodes of a made-up fleet differ. It is FNV-1a, since the
    /// standard library's hash may change between releases.
    pub(super) fn identity(&self) -> u32 {
        let mix = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        self.hostname.bytes().fold(0x811c_9dc5, mix)
    }
}
