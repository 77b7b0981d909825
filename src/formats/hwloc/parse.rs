//! hwloc's XML, versions 1 to 3.

use std::collections::BTreeMap;

use roxmltree::Node;

use crate::formats::xml::{self, attribute, children};
use crate::model::{
    Bytes, ClassCode, CpuSet, L3Domain, NumaId, PackageId, ParseError, PciAddress, PciId, hex,
    limits,
};
use crate::parse::numa::cpu_mask;

/// `info` elements, by name.
pub(crate) type Infos = BTreeMap<String, String>;

#[derive(Debug, Default)]
pub(crate) struct Hwloc {
    /// Those of the machine, and of its first package.
    pub infos: Infos,
    pub cpus: Option<CpuSet>,
    pub nodes: Vec<NumaNode>,
    pub packages: Vec<Package>,
    pub l3_domains: Vec<L3Domain>,
    pub cpu_kinds: Vec<CpuKind>,
    pub functions: Vec<Function>,
    pub numa_distances: BTreeMap<(NumaId, NumaId), u32>,
    /// In MB/s, for the pairs that have any. `None` where hwloc was not built to ask.
    pub nvlink_bandwidths: Option<Vec<(Endpoint, Endpoint, u64)>>,
}

#[derive(Debug)]
pub(crate) struct NumaNode {
    pub id: NumaId,
    /// From version 2, a node without CPUs has those of the object that it hangs from.
    pub cpus: CpuSet,
    pub memory: Option<Bytes>,
    /// The GPU whose memory it is.
    pub owner: Option<PciAddress>,
}

#[derive(Debug)]
pub(crate) struct Package {
    pub id: Option<PackageId>,
    pub cores: Vec<CpuSet>,
}

/// hwloc also splits like cores by their frequencies and capacities.
#[derive(Debug)]
pub(crate) struct CpuKind {
    pub cpus: CpuSet,
    pub infos: Infos,
}

#[derive(Debug)]
pub(crate) struct Function {
    /// The bridges above it from its root bus down, and then its own address.
    pub chain: Vec<PciAddress>,
    pub class: Option<ClassCode>,
    pub id: Option<PciId>,
    pub subsystem: Option<PciId>,
    pub local_cpus: Option<CpuSet>,
    /// The kernel's name for the slot that it is in.
    pub slot: Option<String>,
    pub devices: Vec<OsDevice>,
}

#[derive(Debug)]
pub(crate) struct OsDevice {
    pub name: String,
    pub is_rdma: bool,
    pub is_interface: bool,
    pub infos: Infos,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Endpoint {
    /// A function, or a device of one.
    Function(PciAddress),
    Package,
}

struct Walk<'a> {
    found: Hwloc,
    is_version_3: bool,
    /// By `gp_index`, which the matrices refer to.
    endpoints: BTreeMap<&'a str, Endpoint>,
}

pub(crate) fn parse(text: &str) -> Result<Hwloc, ParseError> {
    let document = xml::parse(text)?;
    let root = document.root_element();
    let machine = children(root, "object")
        .next()
        .ok_or_else(|| ParseError::new("its XML has no hwloc objects"))?;
    let is_version_3 = root.attribute("version").is_some_and(|version| version.starts_with('3'));
    let mut walk = Walk { found: Hwloc::default(), is_version_3, endpoints: BTreeMap::new() };
    walk.found.infos = infos(root);
    walk.found.infos.extend(infos(machine));
    walk.found.cpus = cpuset(machine);
    walk.visit(machine, None, &[])?;
    for kind in children(root, "cpukind") {
        walk.found.cpu_kinds.extend(cpuset(kind).map(|cpus| CpuKind { cpus, infos: infos(kind) }));
    }
    for matrix in root.children().filter(|node| node.tag_name().name().starts_with("distances2")) {
        walk.add_matrix(matrix);
    }
    if let Some(matrix) = children(machine, "distances").next() {
        walk.add_version_1_distances(matrix);
    }
    Ok(walk.found)
}

fn infos(node: Node<'_, '_>) -> Infos {
    children(node, "info")
        .filter_map(|info| Some((info.attribute("name")?.into(), info.attribute("value")?.into())))
        .collect()
}

/// Words of 32 bits, highest first. A word of zeros is left empty.
fn cpuset(node: Node<'_, '_>) -> Option<CpuSet> {
    let words =
        node.attribute("cpuset")?.split(',').map(|word| word.strip_prefix("0x").unwrap_or("0"));
    cpu_mask(&words.collect::<Vec<_>>().join(",")).ok()
}

impl<'a> Walk<'a> {
    /// `local` holds the CPUs of the nearest object above that has any.
    fn visit(
        &mut self,
        object: Node<'a, '_>,
        local: Option<&CpuSet>,
        above: &[PciAddress],
    ) -> Result<(), ParseError> {
        let kind = object.attribute("type").unwrap_or_default();
        let has_devices = || {
            object
                .children()
                .any(|child| matches!(child.attribute("type"), Some("Bridge" | "PCIDev")))
        };
        let own = if matches!(kind, "NUMANode" | "Core") || has_devices() {
            cpuset(object)
        } else {
            None
        };
        let mut chain = above.to_vec();
        match (kind, attribute::<PciAddress>(object, "pci_busid")) {
            ("NUMANode", _) => {
                if let Some(id) = attribute::<NumaId>(object, "os_index")
                    .filter(|id| limits::NUMA_ID.allows(id.get()))
                {
                    let owner =
                        infos(object).get("PCIBusID").and_then(|address| address.parse().ok());
                    self.found.nodes.push(NumaNode {
                        id,
                        cpus: own.clone().unwrap_or_default(),
                        memory: attribute(object, "local_memory"),
                        owner,
                    });
                }
            }
            ("Package" | "Socket", _) => {
                if self.found.packages.is_empty() {
                    self.found.infos.extend(infos(object));
                }
                self.found
                    .packages
                    .push(Package { id: attribute(object, "os_index"), cores: Vec::new() });
                self.endpoints
                    .extend(object.attribute("gp_index").map(|index| (index, Endpoint::Package)));
            }
            // Version 1 has one type for all levels.
            ("L3Cache" | "Cache", _)
                if kind == "L3Cache" || object.attribute("depth") == Some("3") =>
            {
                let size_bytes =
                    attribute::<Bytes>(object, "cache_size").filter(|size| size.get() > 0);
                let cpus = cpuset(object).filter(|cpus| !cpus.is_empty());
                self.found.l3_domains.extend(cpus.map(|cpus| L3Domain { cpus, size_bytes }));
            }
            ("Core", _) => {
                if let Some(package) = self.found.packages.last_mut() {
                    package.cores.extend(own.clone().filter(|cpus| !cpus.is_empty()));
                }
            }
            ("Bridge" | "PCIDev", Some(address)) => {
                chain.push(address);
                self.add_function(object, chain.clone(), local)?;
            }
            // A host bridge has no address, and starts a tree of its own.
            ("Bridge", None) => chain.clear(),
            _ => {}
        }
        for child in children(object, "object") {
            self.visit(child, own.as_ref().or(local), &chain)?;
        }
        Ok(())
    }

    /// `pci_type` is `class [vendor:device] [subsystem] revision`.
    fn add_function(
        &mut self,
        object: Node<'a, '_>,
        chain: Vec<PciAddress>,
        local: Option<&CpuSet>,
    ) -> Result<(), ParseError> {
        let mut words = object.attribute("pci_type").unwrap_or_default().split(' ');
        let class = words.next().and_then(hex::<u16>).map(|class| ClassCode(u32::from(class) << 8));
        let mut ids = words.map(|word| word.trim_matches(['[', ']']).parse::<PciId>().ok());
        let endpoint = Endpoint::Function(chain[chain.len() - 1]);
        self.endpoints.extend(object.attribute("gp_index").map(|index| (index, endpoint)));
        let mut devices = Vec::new();
        for device in
            children(object, "object").filter(|child| child.attribute("type") == Some("OSDev"))
        {
            self.endpoints.extend(device.attribute("gp_index").map(|index| (index, endpoint)));
            // The type is a number up to version 2, and then a mask.
            let kind: u32 = attribute(device, "osdev_type").unwrap_or(0);
            let is_rdma = if self.is_version_3 { kind & 32 != 0 } else { kind == 3 };
            let is_interface = kind == if self.is_version_3 { 16 } else { 2 };
            devices.push(OsDevice {
                name: device.attribute("name").unwrap_or_default().into(),
                is_rdma,
                is_interface,
                infos: infos(device),
            });
        }
        let (id, subsystem) = (ids.next().flatten(), ids.next().flatten());
        self.found.functions.push(Function {
            chain,
            class,
            id,
            subsystem,
            local_cpus: local.cloned(),
            slot: infos(object).remove("PCISlot"),
            devices,
        });
        if limits::FUNCTIONS.allows(self.found.functions.len()) {
            Ok(())
        } else {
            Err(ParseError::new(limits::FUNCTIONS))
        }
    }

    /// Indexes and values are each split over many elements.
    fn add_matrix(&mut self, matrix: Node<'_, '_>) {
        let words = |name| {
            children(matrix, name).filter_map(|node| node.text()).flat_map(str::split_whitespace)
        };
        let indexes: Vec<_> =
            words("indexes").map(|index| index.rsplit(':').next().unwrap_or(index)).collect();
        let values: Vec<u64> = words("u64values").filter_map(|value| value.parse().ok()).collect();
        if indexes.len().checked_pow(2) != Some(values.len()) {
            return;
        }
        let is_nvlink = matrix.attribute("name") == Some("NVLinkBandwidth");
        let is_numa = matrix.attribute("type") == Some("NUMANode")
            && matrix.attribute("name").is_none_or(|name| name == "NUMALatency");
        for (position, value) in values.into_iter().enumerate() {
            let (from, to) = (indexes[position / indexes.len()], indexes[position % indexes.len()]);
            if is_numa
                && let (Ok(from), Ok(to), Ok(distance)) =
                    (from.parse(), to.parse(), value.try_into())
            {
                self.found.numa_distances.insert((from, to), distance);
            } else if is_nvlink
                && let (Some(from), Some(to)) = (self.endpoints.get(from), self.endpoints.get(to))
            {
                self.found
                    .nvlink_bandwidths
                    .get_or_insert_default()
                    .extend((from != to && value > 0).then_some((*from, *to, value)));
            }
        }
    }

    /// In the order of the nodes, as multiples of the least.
    fn add_version_1_distances(&mut self, matrix: Node<'_, '_>) {
        let values: Vec<f64> =
            children(matrix, "latency").filter_map(|latency| attribute(latency, "value")).collect();
        let base: f64 = attribute(matrix, "latency_base").unwrap_or(1.0);
        let nodes = &self.found.nodes;
        if nodes.len().pow(2) != values.len() {
            return;
        }
        // The kernel's scale has 10 for a node's own memory.
        let scale =
            if values.first().is_some_and(|own| own * base < 10.0) { base * 10.0 } else { base };
        for (position, value) in values.into_iter().enumerate() {
            let pair = (nodes[position / nodes.len()].id, nodes[position % nodes.len()].id);
            self.found.numa_distances.insert(pair, (value * scale).round() as u32);
        }
    }
}
