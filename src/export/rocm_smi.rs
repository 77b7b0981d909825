//! The topology tables of rocm-smi 7.0, byte for byte. Its hop counts are not true hop counts.

use crate::model::{Basis, Error, Field, Gpu, KfdLink, KfdNode, Topology, Weight, join};

const WIDTH: usize = 90;
const UNKNOWN: &str = "N/A";
const NUMA_NODE: &str = "(Topology) Numa Node";
const NUMA_AFFINITY: &str = "(Topology) Numa Affinity";

/// One of rocm-smi's tables, in the order that it prints them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Section {
    /// `--shownodesbw`.
    Bandwidth,
    /// `--showtopo`: the four below, spaced apart.
    Topo,
    /// `--showtopoweight`.
    Weight,
    /// `--showtopohops`.
    Hops,
    /// `--showtopotype`.
    Type,
    /// `--showtoponuma`.
    Numa,
}

const PARTS_OF_TOPO: [Section; 4] = [Section::Weight, Section::Hops, Section::Type, Section::Numa];

/// What rocm-smi adds for two CPU nodes that KFD does not link.
const UNLINKED_NODES: Weight = Weight(10);

/// rocm-smi's devices: one for each partition.
#[derive(Debug)]
pub struct Cards<'t> {
    cards: Vec<Card<'t>>,
}

#[derive(Debug)]
struct Card<'t> {
    gpu: Gpu<'t>,
    node: &'t KfdNode,
}

/// A table with a cell for each pair of cards.
struct Table {
    section: Section,
    title: &'static str,
    json_name: &'static str,
    diagonal: &'static str,
    cell: fn(&Card<'_>, &Card<'_>) -> Option<String>,
}

const BANDWIDTH: Table = Table {
    section: Section::Bandwidth,
    title: "Bandwidth",
    json_name: "Bandwidth",
    diagonal: UNKNOWN,
    cell: bandwidth,
};
const WEIGHT: Table = Table {
    section: Section::Weight,
    title: "Weight between two GPUs",
    json_name: "Weight",
    diagonal: "0",
    cell: weight,
};
const HOPS: Table = Table {
    section: Section::Hops,
    title: "Hops between two GPUs",
    json_name: "Hops",
    diagonal: "0",
    cell: hops,
};
const TYPE: Table = Table {
    section: Section::Type,
    title: "Link Type between two GPUs",
    json_name: "Link type",
    diagonal: "0",
    cell: link_type,
};

impl Table {
    fn between(&self, from: &Card<'_>, to: &Card<'_>) -> String {
        if from.node.id == to.node.id {
            return self.diagonal.into();
        }
        (self.cell)(from, to).unwrap_or(UNKNOWN.into())
    }
}

impl<'t> Cards<'t> {
    /// The devices that rocm-smi would list.
    ///
    /// # Errors
    /// [`Incomplete`](crate::ErrorKind::Incomplete) if KFD lists no GPU.
    pub fn of(topology: &'t Topology) -> Result<Self, Error> {
        let mut cards = Vec::new();
        for gpu in topology.gpus() {
            for partition in gpu.partitions() {
                if let Some(node) = topology.kfd_node(partition.kfd_node()) {
                    cards.push(Card { gpu, node });
                }
            }
        }
        if cards.is_empty() {
            return Err(Error::incomplete(
                "KFD lists no AMD GPU, so rocm-smi's tables would be empty",
            ));
        }
        Ok(Self { cards })
    }

    /// The report, with `sections` in the order given.
    pub fn text(&self, sections: &[Section]) -> String {
        let mut text = format!("\n\n{}", rule("ROCm System Management Interface"));
        for section in sections {
            text += &self.section(*section);
        }
        text + &rule("End of ROCm SMI Log")
    }

    fn section(&self, section: Section) -> String {
        match section {
            Section::Topo => join(PARTS_OF_TOPO.map(|part| self.section(part)), "\n"),
            Section::Weight => self.table(&WEIGHT),
            Section::Hops => self.table(&HOPS),
            Section::Type => self.table(&TYPE),
            Section::Numa => self.numa_lines(),
            Section::Bandwidth => self.table(&BANDWIDTH) + &self.bandwidth_notes(),
        }
    }

    fn table(&self, table: &Table) -> String {
        let mut text = rule(table.title) + &format!("{:<6} ", "");
        for number in 0..self.cards.len() {
            text += &format!("GPU{number:<9} ");
        }
        text += "\n";
        for (number, from) in self.cards.iter().enumerate() {
            text += &format!("GPU{number:<3} ");
            for to in &self.cards {
                text += &format!("{:<12} ", table.between(from, to));
            }
            text += "\n";
        }
        text
    }

    fn numa_lines(&self) -> String {
        let mut text = rule("Numa Nodes");
        for (number, card) in self.cards.iter().enumerate() {
            text += &format!("GPU[{number}]\t\t: {NUMA_NODE}: {}\n", card.numa_node());
            text += &format!("GPU[{number}]\t\t: {NUMA_AFFINITY}: {}\n", card.numa_affinity());
        }
        text
    }

    fn bandwidth_notes(&self) -> String {
        let mut text = String::from("Format: min-max; Units: mps\n");
        text += "\"0-0\" min-max bandwidth indicates devices are not connected directly\n";
        let reaches_all = |from: &Card<'_>| {
            self.cards.iter().all(|to| from.node.id == to.node.id || from.xgmi_to(to).is_some())
        };
        if !self.cards.iter().all(reaches_all) {
            text += "Non-xGMI links detected and is currently not supported\n";
        }
        text
    }

    /// One line, with Python's spacing. rocm-smi gives no bandwidths in JSON; these keys are ours.
    pub fn json(&self, sections: &[Section]) -> String {
        let mut wanted = sections.to_vec();
        if sections.contains(&Section::Topo) {
            wanted.extend(PARTS_OF_TOPO);
        }
        let mut members = Vec::new();
        if wanted.contains(&Section::Numa) {
            for (number, card) in self.cards.iter().enumerate() {
                let own = [
                    member(NUMA_NODE, &card.numa_node()),
                    member(NUMA_AFFINITY, &card.numa_affinity()),
                ];
                members.push(format!("\"card{number}\": {}", object(&own)));
            }
        }
        let mut system = Vec::new();
        for table in [BANDWIDTH, WEIGHT, HOPS, TYPE] {
            if wanted.contains(&table.section) {
                system.extend(self.json_pairs(&table));
            }
        }
        if !system.is_empty() {
            members.push(format!("\"system\": {}", object(&system)));
        }
        object(&members) + "\n"
    }

    fn json_pairs(&self, table: &Table) -> Vec<String> {
        let mut members = Vec::new();
        for (first, from) in self.cards.iter().enumerate() {
            for (second, to) in self.cards.iter().enumerate().skip(first + 1) {
                let key = format!(
                    "(Topology) {} between DRM devices {first} and {second}",
                    table.json_name
                );
                members.push(member(&key, &table.between(from, to)));
            }
        }
        members
    }
}

/// The way between two cards that xGMI does not join.
struct PcieRoute<'t> {
    up: &'t KfdLink,
    down: &'t KfdLink,
    /// The link between their CPU nodes.
    across: Option<&'t KfdLink>,
}

impl<'t> Card<'t> {
    fn xgmi_to(&self, other: &Card<'_>) -> Option<&'t KfdLink> {
        self.node.xgmi_to(other.node.id)
    }

    fn host_link(&self) -> Option<&'t KfdLink> {
        self.node.host_link(self.gpu.topology().kfd_nodes())
    }

    fn over_pcie(&self, other: &Self) -> Option<PcieRoute<'t>> {
        // A missing xGMI link proves PCIe only where every link was read.
        if !self.node.io_links_complete {
            return None;
        }
        let (up, down) = (self.host_link()?, other.host_link()?);
        let cpu = self.gpu.topology().kfd_node(up.to);
        let across = cpu.and_then(|cpu| cpu.io_links.iter().find(|link| link.to == down.to));
        Some(PcieRoute { up, down, across })
    }

    /// The CPU node that KFD links it to.
    fn numa_node(&self) -> String {
        self.host_link().map_or(UNKNOWN.into(), |link| link.to.to_string())
    }

    /// PCI's `numa_node`, which is -1 wherever gputopo had to infer one.
    fn numa_affinity(&self) -> String {
        let is_stated = self
            .gpu
            .function()
            .is_none_or(|function| function.basis(Field::NumaNode) == Ok(Basis::Observed));
        match self.gpu.numa_node() {
            Some(node) if is_stated => node.to_string(),
            _ => "-1".into(),
        }
    }
}

fn weight(from: &Card<'_>, to: &Card<'_>) -> Option<String> {
    if let Some(link) = from.xgmi_to(to) {
        return Some(link.weight?.to_string());
    }
    let PcieRoute { up, down, across } = from.over_pcie(to)?;
    let between_nodes = match across {
        _ if up.to == down.to => Weight(0),
        Some(link) => link.weight?,
        None => UNLINKED_NODES,
    };
    let total = u64::from(up.weight?.0) + u64::from(between_nodes.0) + u64::from(down.weight?.0);
    Some(total.to_string())
}

fn hops(from: &Card<'_>, to: &Card<'_>) -> Option<String> {
    if from.xgmi_to(to).is_some() {
        return Some("1".into());
    }
    let PcieRoute { up, down, across } = from.over_pcie(to)?;
    let hops = match across {
        _ if up.to == down.to => "2",
        Some(_) => "3",
        None => "4",
    };
    Some(hops.into())
}

fn link_type(from: &Card<'_>, to: &Card<'_>) -> Option<String> {
    if from.xgmi_to(to).is_some() {
        return Some("XGMI".into());
    }
    from.node.io_links_complete.then(|| "PCIE".into())
}

fn bandwidth(from: &Card<'_>, to: &Card<'_>) -> Option<String> {
    let link = from.xgmi_to(to)?;
    let [min, max] =
        [link.min_bandwidth, link.max_bandwidth].map(|rate| rate.map_or(0, |rate| rate.0));
    Some(format!("{min}-{max}"))
}

fn member(key: &str, value: &str) -> String {
    format!("\"{key}\": \"{value}\"")
}

fn object(members: &[String]) -> String {
    format!("{{{}}}", members.join(", "))
}

fn rule(title: &str) -> String {
    format!("{:=^WIDTH$}\n", format!(" {title} "))
}
