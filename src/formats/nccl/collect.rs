//! A topology file or dump of NCCL or RCCL.

use std::collections::BTreeMap;

use super::parse::{Cpu, Gpu, Net, Pci, System};
use crate::catalog;
use crate::evidence::{
    Account, Coverage, FunctionReport, GpuReport, IfNoGpu, MatrixDevice, MatrixReport, Scope,
};
use crate::model::{
    Arch, Basis, Error, Fact, FarEnd, FunctionRecord, GpuRecord, Layout, LayoutSwitch, Link,
    LinkKind, NicKind, NicRecord, NumaId, PciAddress, Port, PortState, Remedy, Role, StatedEnd,
    StatedPair, Text, Unknown, Vendor, VendorId, limits,
};

struct Walk<'a> {
    account: Account,
    nics: Vec<NicRecord>,
    /// Whose GPUs the file is for.
    vendor: Vendor,
    switch_count: u32,
    /// The `gpu` element of each of the account's GPUs.
    elements: Vec<Option<&'a Gpu>>,
}

pub(crate) fn account(system: &System) -> Account {
    let mut account = Account::new(Basis::Imported, Coverage::Addressed, "the NCCL topology file");
    account.scope = Scope::Job;
    let vendor = if system.is_rccl { Vendor::Amd } else { Vendor::Nvidia };
    let mut walk =
        Walk { account, nics: Vec::new(), vendor, switch_count: 0, elements: Vec::new() };
    for cpu in &system.cpus {
        let host = &mut walk.account.host;
        host.cpu_arch.offer(Fact::imported(cpu.arch));
        host.cpu_model.offer(Fact::imported(cpu.model));
        for device in &cpu.devices {
            walk.visit(cpu, device, Vec::new());
        }
        // NCCL repeats these below every node, so they are on none.
        walk.add_nics(&cpu.nets, None, None);
    }
    let mut account = walk.account;
    account.matrix = xgmi(&account.gpus, &walk.elements);
    account.nics = Some(walk.nics.into_iter().map(Into::into).collect());
    account.if_no_gpu = IfNoGpu::Refuse(
        Error::incomplete(
            "the NCCL topology file does not say which of its devices are GPUs; give it beside the \
         machine",
        )
        .remedied_by(Remedy::ImportIntoMachine),
    );
    account
}

impl<'a> Walk<'a> {
    fn visit(&mut self, cpu: &Cpu, pci: &'a Pci, mut switches: Vec<LayoutSwitch>) {
        if !pci.children.is_empty() {
            let holds_amd_gpu = self.vendor == Vendor::Amd
                && matches!(&pci.children[..], [only] if only.gpu.is_some());
            // From Vega on, AMD's GPUs have a switch of their own. Many files state no ids.
            let in_package = pci.id.map_or(holds_amd_gpu, |id| {
                catalog::is_amd_package_port(id)
                    || holds_amd_gpu && [VendorId::AMD, VendorId::AMD_CPU].contains(&id.vendor)
            });
            switches.push(LayoutSwitch {
                key: self.switch_count,
                id: pci.id,
                subsystem: pci.subsystem,
                link: pci.link,
                in_package,
            });
            self.switch_count += 1;
            for child in &pci.children {
                self.visit(cpu, child, switches.clone());
            }
            return;
        }
        let class = pci.class.map(|class| class.subclass());
        let Some(address) = pci.address.filter(|_| class != Some(0x0604) || !pci.nets.is_empty())
        else {
            return;
        };
        let gpu = pci.gpu.as_ref();
        let mut record = FunctionRecord::new(address, None);
        record.class = Fact::imported(pci.class);
        record.vendor_id = Fact::imported(pci.id.map(|id| id.vendor));
        record.device_id = Fact::imported(pci.id.map(|id| id.device));
        record.layout = Some(Box::new(Layout {
            numa_node: cpu.node,
            switches,
            link: pci.link,
            gdr: gpu.and_then(|gpu| gpu.gdr).or(pci.nets.iter().filter_map(|net| net.gdr).max()),
            index: gpu.and_then(|gpu| gpu.index),
            c2c: gpu.is_some_and(|gpu| gpu.c2c),
            overrides_pci: false,
        }));
        if gpu.is_some() || matches!(class, Some(0x0300..=0x03ff | 0x1200)) {
            record.role = Some(Role::Gpu);
            self.add_gpu(pci, address);
        } else if !pci.nets.is_empty() || matches!(class, Some(0x0200..=0x02ff)) {
            record.role = Some(Role::Network);
            self.add_nics(&pci.nets, Some(address), cpu.node);
            // A vendor's file lists only the NICs that are meant for NCCL.
            if pci.nets.is_empty() {
                self.nics.push(NicRecord {
                    basis: Basis::Inferred,
                    ..NicRecord::new(Text::new(address.to_string()), Some(address), NicKind::Rdma)
                });
            }
        }
        let local_cpus = cpu.affinity.clone().ok_or(Unknown::Absent);
        self.account.functions.push(FunctionReport {
            numa_node: Ok(cpu.node),
            local_cpus,
            ..FunctionReport::new(record)
        });
    }

    fn add_gpu(&mut self, pci: &'a Pci, address: PciAddress) {
        let arch = pci.gpu.as_ref().and_then(|gpu| gpu.arch);
        let vendor = pci
            .id
            .and_then(|id| Vendor::from_id(id.vendor))
            .or(arch.map(Arch::vendor))
            .unwrap_or(self.vendor);
        let mut record = GpuRecord::new(vendor, Some(address));
        record.arch = Fact::imported(arch);
        record.compute_units = Fact::imported(pci.gpu.as_ref().and_then(|gpu| gpu.compute_units));
        if vendor == Vendor::Nvidia {
            record.stated_ends =
                pci.gpu.as_ref().and_then(|gpu| nvlink_ends(gpu, address, pci.id.is_some()));
        }
        self.account.gpus.push(GpuReport::new(record));
        self.elements.push(pci.gpu.as_ref().filter(|_| vendor == Vendor::Amd));
    }

    /// Socket interfaces have port 0, and are no NICs here. NCCL lists only ports that are active.
    fn add_nics(&mut self, nets: &[Net], address: Option<PciAddress>, numa_node: Option<NumaId>) {
        for net in nets.iter().filter(|net| net.port > 0) {
            let port =
                Port { state: Some(PortState::Active), mbit_s: net.rate, ..Port::new(net.port) };
            if let Some(known) =
                self.nics.iter_mut().find(|nic| nic.label == net.name && nic.address == address)
            {
                let ports = known.ports.imported_list();
                if ports.iter().all(|own| own.number != port.number) {
                    ports.push(port);
                }
            } else if limits::NICS.allows(self.nics.len()) {
                let kind =
                    if net.name.starts_with("cxi") { NicKind::Slingshot } else { NicKind::Rdma };
                self.nics.push(NicRecord {
                    basis: Basis::Imported,
                    numa_node: Fact::imported(numa_node),
                    ports: Fact::imported(Some(vec![port])),
                    ..NicRecord::new(net.name.clone(), address, kind)
                });
            }
        }
    }
}

/// NCCL asks the driver for a GPU's links where the file lists none. So none says nothing in a
/// vendor's file, and that there are none in a dump, where NCCL has filled the rest in.
fn nvlink_ends(gpu: &Gpu, own: PciAddress, has_ids: bool) -> Option<Vec<StatedEnd>> {
    let mut ends = Vec::new();
    for links in &gpu.links {
        let to = match (links.target_class.map(|class| class.get()), links.target) {
            (Some(0x068000), _) => FarEnd::Switch,
            (Some(0x068001), _) => FarEnd::Cpu,
            // One vendor's file links each GPU to itself.
            (_, Some(target)) if target != own => FarEnd::Device(target),
            _ => return None,
        };
        ends.extend(std::iter::repeat_n(StatedEnd { link: None, to }, links.count.into()));
    }
    let is_dump = has_ids && gpu.index.is_some() && gpu.gdr.is_some();
    ((is_dump || !ends.is_empty()) && limits::FABRIC_LINKS.allows(ends.len())).then_some(ends)
}

/// RCCL lists direct links. Traffic between the other GPUs of a hive passes through those.
fn xgmi(gpus: &[GpuReport], elements: &[Option<&Gpu>]) -> Option<MatrixReport> {
    if elements.iter().all(Option::is_none) || !limits::IMPORTED_COLUMNS.allows(gpus.len()) {
        return None;
    }
    let mut neighbours = neighbours(gpus, elements);
    if !counts_are_real(&neighbours, elements) {
        for neighbour in neighbours.iter_mut().flatten() {
            neighbour.count = None;
        }
    }
    let mut cells = Vec::new();
    for from in 0..gpus.len() {
        let mut row = Vec::new();
        for (to, mut xgmi) in routes_from(from, &neighbours).into_iter().enumerate() {
            // Only where both are described does the lack of a route mean that there is none.
            if xgmi.is_none() && elements[from].is_some() && elements[to].is_some() {
                xgmi = Some(Link::none(Basis::Imported));
            }
            row.push(StatedPair { xgmi, ..StatedPair::default() });
        }
        cells.push(row);
    }
    Some(MatrixReport { devices: (0..gpus.len()).map(MatrixDevice::Gpu).collect(), cells })
}

/// A GPU that another has direct xGMI links to.
struct Neighbour {
    position: usize,
    count: Option<u32>,
}

/// By GPU.
fn neighbours(gpus: &[GpuReport], elements: &[Option<&Gpu>]) -> Vec<Vec<Neighbour>> {
    let mut positions = BTreeMap::new();
    for (position, gpu) in gpus.iter().enumerate() {
        positions.insert(gpu.record.address, position);
    }
    let mut all = Vec::new();
    for element in elements {
        let mut own = Vec::new();
        for links in element.iter().flat_map(|gpu| &gpu.links) {
            if let Some(&position) = positions.get(&links.target) {
                own.push(Neighbour { position, count: Some(links.count.into()) });
            }
        }
        all.push(own);
    }
    all
}

/// Older versions write 1 for any number of links. From the MI200 on, only a full mesh has that.
fn counts_are_real(neighbours: &[Vec<Neighbour>], elements: &[Option<&Gpu>]) -> bool {
    const FULL_MESH: usize = 7;
    neighbours.iter().any(|own| own.len() >= FULL_MESH)
        || neighbours.iter().flatten().any(|neighbour| neighbour.count != Some(1))
        || elements.iter().flatten().all(|gpu| gpu.arch < Some(Arch::gfx(0x90a)))
}

/// The shortest way to each other GPU, found breadth first.
fn routes_from(from: usize, neighbours: &[Vec<Neighbour>]) -> Vec<Option<Link>> {
    let mut links = vec![None; neighbours.len()];
    let mut frontier = vec![from];
    let mut hops = 0;
    while !frontier.is_empty() {
        hops += 1;
        for through in std::mem::take(&mut frontier) {
            for neighbour in &neighbours[through] {
                if neighbour.position == from || links[neighbour.position].is_some() {
                    continue;
                }
                let count = if hops == 1 { neighbour.count } else { Some(0) };
                links[neighbour.position] = Some(Link {
                    kind: LinkKind::Xgmi,
                    count,
                    hops: Some(hops),
                    ..Link::none(Basis::Imported)
                });
                frontier.push(neighbour.position);
            }
        }
    }
    links
}
