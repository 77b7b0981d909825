//! The topology XML of NCCL and RCCL: their dumps, and the files that cloud vendors supply.

use roxmltree::Node;

use crate::formats::xml::{self, attribute, children};
use crate::model::{
    Arch, ClassCode, CpuArch, CpuModel, CpuSet, CpuVendor, Lanes, MegabitsPerSecond,
    MegatransfersPerSecond, NumaId, ParseError, PciAddress, PciId, PcieLink, Text, limits,
};
use crate::parse::{cpuinfo, numa::cpu_mask, pci::link_speed};

#[derive(Debug)]
pub(crate) struct System {
    /// Version 2 is RCCL's.
    pub is_rccl: bool,
    pub cpus: Vec<Cpu>,
}

#[derive(Debug)]
pub(crate) struct Cpu {
    pub node: Option<NumaId>,
    pub affinity: Option<CpuSet>,
    pub arch: Option<CpuArch>,
    pub model: Option<CpuModel>,
    pub devices: Vec<Pci>,
    /// The NICs that NCCL could not place on PCI.
    pub nets: Vec<Net>,
}

/// A device, or a whole switch.
#[derive(Debug)]
pub(crate) struct Pci {
    /// A switch's can be invented.
    pub address: Option<PciAddress>,
    pub class: Option<ClassCode>,
    pub id: Option<PciId>,
    pub subsystem: Option<PciId>,
    pub link: Option<PcieLink>,
    pub gpu: Option<Gpu>,
    pub nets: Vec<Net>,
    pub children: Vec<Pci>,
}

#[derive(Debug)]
pub(crate) struct Gpu {
    pub index: Option<u32>,
    pub arch: Option<Arch>,
    pub compute_units: Option<u32>,
    pub gdr: Option<bool>,
    pub c2c: bool,
    pub links: Vec<FabricLinks>,
}

/// The `nvlink` or `xgmi` links to one target.
#[derive(Debug)]
pub(crate) struct FabricLinks {
    pub target: Option<PciAddress>,
    pub target_class: Option<ClassCode>,
    pub count: u8,
}

#[derive(Debug)]
pub(crate) struct Net {
    pub name: Text,
    /// 0 for a socket interface.
    pub port: u32,
    pub rate: Option<MegabitsPerSecond>,
    pub gdr: Option<bool>,
}

pub(crate) fn parse(text: &str) -> Result<System, ParseError> {
    let document = xml::parse(text)?;
    if !limits::FUNCTIONS.allows(document.descendants().filter(Node::is_element).count()) {
        return Err(ParseError::new(limits::FUNCTIONS));
    }
    let system = document.root_element();
    Ok(System {
        is_rccl: system.attribute("version") == Some("2"),
        cpus: children(system, "cpu").map(cpu).collect(),
    })
}

fn flag(node: Node<'_, '_>, name: &str) -> Option<bool> {
    Some(node.attribute(name)? != "0")
}

fn cpu(node: Node<'_, '_>) -> Cpu {
    let mut model = node
        .attribute("vendor")
        .map(|vendor| CpuModel::new(vendor, node.attribute("familyid"), node.attribute("modelid")));
    if let Some(CpuModel { vendor: CpuVendor::Amd, family: Some(family @ 128..), .. }) = &mut model
    {
        // NCCL joins CPUID's two parts as digits, where the kernel adds them.
        *family = (*family >> 4) + (*family & 0xf);
    }
    Cpu {
        node: attribute(node, "numaid").filter(|id: &NumaId| limits::NUMA_ID.allows(id.get())),
        affinity: node
            .attribute("affinity")
            .and_then(|mask| cpu_mask(mask).ok())
            .filter(|cpus| !cpus.is_empty()),
        arch: node.attribute("arch").and_then(|name| cpuinfo::machine(name).ok()),
        model,
        devices: children(node, "pci").map(pci).collect(),
        nets: nets(node),
    }
}

fn pci(node: Node<'_, '_>) -> Pci {
    let id = |vendor, device| {
        Some(PciId { vendor: attribute(node, vendor)?, device: attribute(node, device)? })
            .filter(|id| !matches!(id.vendor.get(), 0 | 0xffff))
    };
    let link = PcieLink {
        speed: node.attribute("link_speed").and_then(speed),
        width: attribute::<Lanes>(node, "link_width")
            .filter(|lanes| (1..=32).contains(&lanes.get())),
    };
    Pci {
        address: attribute(node, "busid"),
        class: attribute(node, "class"),
        id: id("vendor", "device"),
        subsystem: id("subsystem_vendor", "subsystem_device"),
        link: link.known(),
        gpu: children(node, "gpu").next().map(gpu),
        nets: nets(node),
        children: children(node, "pci").map(pci).collect(),
    }
}

/// NCCL knows only some spellings, and takes the rest for Gen3, as it does an empty one.
fn speed(text: &str) -> Option<MegatransfersPerSecond> {
    let is_known = text.ends_with("PCIe")
        || ["2.5 GT/s", "5 GT/s", "8 GT/s", "16 GT/s", "32 GT/s"].contains(&text);
    link_speed(text).ok().flatten().filter(|_| is_known)
}

fn gpu(node: Node<'_, '_>) -> Gpu {
    let (arch, compute_units) = match node.attribute("gcn") {
        Some("910") => ("gfx90a".parse().ok(), attribute(node, "sm")),
        Some(name) => (
            format!("gfx{}", name.trim_start_matches("gfx").split(':').next().unwrap_or(name))
                .parse()
                .ok(),
            attribute(node, "sm"),
        ),
        None => (node.attribute("sm").and_then(|sm| format!("sm_{sm}").parse().ok()), None),
    };
    let links = children(node, "nvlink").chain(children(node, "xgmi"));
    let links = links.filter_map(|link| {
        Some(FabricLinks {
            target: attribute(link, "target"),
            target_class: attribute(link, "tclass"),
            count: attribute(link, "count")?,
        })
    });
    Gpu {
        index: attribute(node, "dev"),
        arch,
        compute_units,
        gdr: flag(node, "gdr"),
        c2c: children(node, "c2c").next().is_some(),
        links: links.take(limits::FABRIC_LINKS.max as usize).collect(),
    }
}

fn nets(parent: Node<'_, '_>) -> Vec<Net> {
    // Some of RCCL's files state a rate a thousand times too high.
    let is_plausible = |rate: &MegabitsPerSecond| (1..10_000_000).contains(&rate.get());
    let net = |node: Node<'_, '_>| {
        Some(Net {
            name: Text::name(node.attribute("name")?),
            port: attribute(node, "port").unwrap_or(0),
            rate: attribute(node, "speed").filter(is_plausible),
            gdr: flag(node, "gdr"),
        })
    };
    children(parent, "nic").flat_map(|nic| children(nic, "net")).filter_map(net).collect()
}
