//! Reconciles the views into one list of GPUs. `docs/model.md` gives the order of precedence.

use std::collections::BTreeMap;

use super::drm::{Drm, DrmNode};
use super::kfd::Kfd;
use super::locality::Locality;
use super::numa::Numa;
use super::nvidia::Nvidia;
use super::partitions::{self, Owners};
use super::pci::{self, Pci};
use super::{Settings, amdgpu};
use crate::model::{
    Basis, Error, Field, FunctionRecord, GpuLabel, GpuRecord, GpuState, KfdNodeKind, NumaId,
    PciAddress, Role, Text, Unknown, Vendor, Warning, WarningKind, catalog, find_kfd_node, first,
    hops, inferred, limits,
};
use crate::source::Reader;

pub(super) fn gpus(
    reader: &Reader<'_>,
    settings: Settings,
    pci: &mut Pci<'_>,
    numa: &Numa,
    kfd: &Kfd,
    drm: &Drm<'_>,
    nvidia: &Nvidia<'_>,
) -> Result<Vec<GpuRecord>, Error> {
    let owners = partitions::assign(reader, kfd, pci, drm);
    let vendors = vendors(reader, pci, &owners, nvidia);
    limits::GPUS.check(vendors.len())?;
    for (address, vendor) in &vendors {
        pci::mark_package_bridges(pci, *address, vendor.id());
        if let Some(function) = pci.function_mut(*address) {
            function.role = Some(Role::Gpu);
        }
    }
    let views = Views { reader, settings, pci, numa, kfd, drm, nvidia, owners, vendors };
    let mut gpus: Vec<_> = (0..)
        .zip(&views.vendors)
        .map(|(at, (address, vendor))| views.gpu(GpuLabel(at), *address, *vendor))
        .collect();
    partitions::count(reader, &mut gpus, views.hidden_nodes() > 0);
    Ok(gpus)
}

/// Every address that some view calls a GPU.
fn vendors(
    reader: &Reader<'_>,
    pci: &Pci<'_>,
    owners: &Owners<'_>,
    nvidia: &Nvidia<'_>,
) -> BTreeMap<PciAddress, Vendor> {
    let of_amd = owners.keys().map(|address| (*address, Vendor::Amd));
    let mut vendors: BTreeMap<_, _> =
        of_amd.chain(nvidia.gpus.keys().map(|address| (*address, Vendor::Nvidia))).collect();
    for function in &pci.functions {
        let by_driver = match function.driver.as_deref() {
            Some("amdgpu") => Some(Vendor::Amd),
            Some("nvidia") => Some(Vendor::Nvidia),
            _ => None,
        };
        let vendor = function.vendor_id.map_or(by_driver, Vendor::from_id);
        let known_product = function.is(|vendor, id| {
            catalog::arch(vendor, id).is_some() && catalog::nvswitch(vendor, id).is_none()
        });
        let is_gpu =
            function.role.map_or(by_driver.is_some() || known_product, |role| role == Role::Gpu);
        let claimed = vendors.get(&function.address).copied();
        let warn = |kind, message: String| {
            reader.warn(Warning::new(kind, message).about(function.address))
        };
        match (vendor.filter(|_| is_gpu), claimed) {
            (_, None) if pci.is_shadowed(function.address) => {}
            (Some(vendor), None) => drop(vendors.insert(function.address, vendor)),
            (_, Some(claimed)) if function.vendor_id.is_some_and(|id| id != claimed.id()) => {
                warn(
                    WarningKind::Disagreement,
                    format!(
                        "the {claimed} driver lists a GPU here, where PCI has another vendor's device"
                    ),
                );
            }
            (None, None)
                if function.role.is_none()
                    && function.class.is_some()
                    && function.path.is_some() =>
            {
                warn(
                    WarningKind::Incomplete,
                    "this display adapter's vendor is unknown, so it may be a GPU".into(),
                );
            }
            _ => {}
        }
    }
    vendors
}

struct Views<'a, 'r> {
    reader: &'a Reader<'a>,
    settings: Settings,
    pci: &'a Pci<'r>,
    numa: &'a Numa,
    kfd: &'a Kfd,
    drm: &'a Drm<'a>,
    nvidia: &'a Nvidia<'a>,
    owners: Owners<'a>,
    vendors: BTreeMap<PciAddress, Vendor>,
}

impl Views<'_, '_> {
    fn gpu(&self, label: GpuLabel, address: PciAddress, vendor: Vendor) -> GpuRecord {
        let function = self.pci.function(address);
        let nodes = self.owners.get(&address).map_or(&[][..], Vec::as_slice);
        let dir = self
            .pci
            .dirs
            .get(&address)
            .cloned()
            .unwrap_or_else(|| self.reader.dir("/").unless(true, Unknown::Absent));

        let mut gpu = GpuRecord::new(label, Some(address), vendor);
        gpu.sysfs_path = dir.path().ok().map(Text::new);
        gpu.device_id =
            function.and_then(|f| f.device_id).or(nodes.iter().find_map(|node| node.device_id));
        let facts = &mut gpu.provenance;
        for field in [
            Field::ComputeUnits,
            Field::Memory,
            Field::WavefrontSize,
            Field::Uuid,
            Field::Minor,
            Field::MemoryNode,
        ] {
            facts.keep::<()>(field, Err(Unknown::Absent));
        }
        gpu.asleep = facts.keep(
            Field::Asleep,
            function.map_or(Err(Unknown::Absent), |f| f.provenance.fact(Field::Asleep, f.asleep)),
        );
        gpu.model = facts.keep(
            Field::Model,
            inferred(gpu.device_id.and_then(|id| catalog::model(vendor.id(), id)).map(Text::new)),
        );
        gpu.arch = facts.keep(
            Field::Arch,
            inferred(gpu.device_id.and_then(|id| catalog::arch(vendor.id(), id))),
        );

        let offered = match vendor {
            Vendor::Nvidia => self.nvidia.describe(&mut gpu, self.settings),
            Vendor::Amd => {
                amdgpu::describe(
                    &mut gpu,
                    nodes,
                    &dir,
                    &self.settings.gate(&dir, function.and_then(|f| f.asleep)),
                );
                (!nodes.is_empty()).then_some(GpuState::Ready)
            }
            Vendor::Intel => self
                .drm
                .nodes(address)
                .any(|node| matches!(node, DrmNode::Render(_)))
                .then_some(GpuState::Ready),
        };
        gpu.state = match function {
            Some(function) if function.is_passed_through() => Some(GpuState::Passthrough),
            _ => offered.or_else(|| self.state_of_unlisted(function?, vendor)),
        };
        gpu.assume_wavefront_size();
        let on_root_bus =
            function.and_then(|f| f.path.as_ref()).map(|path| path.bridges.is_empty());
        gpu.integrated = match vendor {
            Vendor::Intel => on_root_bus
                .map(|on_root_bus| on_root_bus && address.bus() == 0 && address.device() == 2),
            _ => gpu.arch.and_then(catalog::integrated),
        };
        self.add_locality(&mut gpu, address);
        self.add_slot_link(&mut gpu, function);
        self.add_device_nodes(&mut gpu, address);
        gpu
    }

    fn hidden_nodes(&self) -> usize {
        self.kfd.nodes.iter().filter(|node| node.kind == Some(KfdNodeKind::Hidden)).count()
    }

    /// The state of a GPU that its vendor's compute view does not list.
    fn state_of_unlisted(&self, function: &FunctionRecord, vendor: Vendor) -> Option<GpuState> {
        match (function.driver.as_deref(), vendor) {
            (None, _) => {
                let unbound = function.path.is_some()
                    && function.provenance.basis(Field::Driver) == Err(Unknown::Absent);
                unbound.then_some(GpuState::NoDriver)
            }
            (Some("nvidia"), _) => self.nvidia.listed.then_some(GpuState::Hidden),
            (Some("amdgpu"), _) => self.state_without_kfd_node(),
            (Some(_), Vendor::Intel) => None,
            (Some(_), _) => Some(GpuState::NoCompute),
        }
    }

    fn state_without_kfd_node(&self) -> Option<GpuState> {
        let all_read = self.kfd.nodes.iter().all(|node| node.kind.is_some())
            && self.kfd.gpus.iter().all(|gpu| gpu.address.is_some());
        let driven = |address: &&PciAddress| {
            self.pci.function(**address).is_some_and(|f| f.driver.as_deref() == Some("amdgpu"))
        };
        let without_node = self
            .vendors
            .keys()
            .filter(driven)
            .filter(|address| !self.owners.contains_key(address))
            .count();
        match self.hidden_nodes() {
            _ if self.kfd.nodes.is_empty() || !all_read => None,
            0 => Some(GpuState::NoCompute),
            // With fewer hidden nodes than such GPUs, there is no telling which are which.
            hidden => (hidden >= without_node).then_some(GpuState::Hidden),
        }
    }

    fn add_locality(&self, gpu: &mut GpuRecord, address: PciAddress) {
        let Locality { mut node, mut cpus, disclaimed } =
            self.pci.localities.get(&address).cloned().unwrap_or(Locality::ABSENT);
        let kfd_node = gpu
            .partitions
            .first()
            .and_then(|partition| find_kfd_node(&self.kfd.nodes, partition.kfd_node));
        let host =
            kfd_node.and_then(|node| node.host_link(&self.kfd.nodes)).map(|link| NumaId(link.to.0));
        match (node, host) {
            (Err(Unknown::Absent), _) if !disclaimed => {
                node = inferred(host.or(self.numa.only_node()));
                cpus = first([
                    cpus,
                    inferred(node.ok().and_then(|(node, _)| self.numa.cpus_of(node))),
                ]);
            }
            (Ok((node, Basis::Observed)), Some(host)) if node != host => {
                let message = format!(
                    "PCI puts it on NUMA node {node} and KFD on node {host}; PCI's is used"
                );
                self.reader.warn(Warning::new(WarningKind::Disagreement, message).about(address));
            }
            _ => {}
        }
        gpu.numa_node = gpu.provenance.keep(Field::NumaNode, node);
        gpu.cpus = gpu.provenance.keep(Field::Cpus, cpus);
    }

    fn add_slot_link(&self, gpu: &mut GpuRecord, function: Option<&FunctionRecord>) {
        // Without its path, an AMD or Intel GPU's own link may be the one inside its package.
        let function = function.filter(|f| f.path.is_some() || gpu.vendor == Vendor::Nvidia);
        let slot =
            function.and_then(|function| hops(&self.pci.functions, function).first().copied());
        let reason = slot
            .and_then(|slot| self.pci.function(slot.device)?.provenance.basis(Field::Link).err());
        let link = match slot.and_then(|slot| slot.link) {
            _ if gpu.asleep == Some(true) && !self.settings.wake => Err(Unknown::Asleep),
            Some(link) => Ok((link, Basis::Observed)),
            None => Err(reason.unwrap_or(Unknown::Absent)),
        };
        gpu.slot_link = gpu.provenance.keep(Field::SlotLink, link);
    }

    fn add_device_nodes(&self, gpu: &mut GpuRecord, address: PciAddress) {
        let of_partitions = gpu
            .partitions
            .iter()
            .filter_map(|partition| partition.render_minor)
            .map(DrmNode::Render);
        let drm: std::collections::BTreeSet<_> =
            self.drm.nodes(address).chain(of_partitions).collect();
        let nvidia = gpu.minor.map(|minor| format!("/dev/nvidia{minor}"));
        gpu.device_nodes =
            nvidia.into_iter().chain(drm.into_iter().map(DrmNode::path)).map(Text::new).collect();
    }
}
