//! The topology tables of rocm-smi 7.0, byte for byte. Its hop counts are not true hop counts.

use crate::model::{AnyGpu, Basis, Error, Field, KfdLink, KfdNode, Topology, join};

const WIDTH: usize = 90;
const UNKNOWN: &str = "N/A";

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

/// rocm-smi's devices: one for each partition.
#[derive(Debug)]
pub struct Cards<'t> {
    topology: &'t Topology,
    cards: Vec<(AnyGpu<'t>, &'t KfdNode)>,
}

type Cell<'t> = fn(&Cards<'t>, &KfdNode, &KfdNode) -> Option<String>;

impl<'t> Cards<'t> {
    /// The devices that rocm-smi would list.
    ///
    /// # Errors
    /// [`Incomplete`](crate::ErrorKind::Incomplete) if KFD lists no GPU.
    pub fn of(topology: &'t Topology) -> Result<Self, Error> {
        let mut cards = Vec::new();
        for gpu in topology.all_gpus() {
            for partition in gpu.partitions() {
                cards.extend(topology.kfd_node(partition.kfd_node()).map(|node| (gpu, node)));
            }
        }
        if cards.is_empty() {
            return Err(Error::incomplete(
                "KFD lists no AMD GPU, so rocm-smi's tables would be empty",
            ));
        }
        Ok(Self { topology, cards })
    }

    /// The report, with `sections` in the order given.
    pub fn text(&self, sections: &[Section]) -> String {
        let body: String = sections.iter().map(|section| self.section(*section)).collect();
        format!(
            "\n\n{}{body}{}",
            rule("ROCm System Management Interface"),
            rule("End of ROCm SMI Log")
        )
    }

    fn section(&self, section: Section) -> String {
        match section {
            Section::Topo => join(
                [Section::Weight, Section::Hops, Section::Type, Section::Numa]
                    .map(|section| self.section(section)),
                "\n",
            ),
            Section::Weight => self.table("Weight between two GPUs", "0", Self::weight),
            Section::Hops => self.table("Hops between two GPUs", "0", Self::hops),
            Section::Type => self.table("Link Type between two GPUs", "0", Self::link_type),
            Section::Numa => {
                let lines = (0..self.cards.len()).flat_map(|at| {
                    self.numa(at).map(|(key, value)| format!("GPU[{at}]\t\t: {key}: {value}\n"))
                });
                rule("Numa Nodes") + &lines.collect::<String>()
            }
            Section::Bandwidth => {
                let all_xgmi = self.cards.iter().all(|(_, a)| {
                    self.cards.iter().all(|(_, b)| a.id == b.id || a.xgmi_to(b.id).is_some())
                });
                self.table("Bandwidth", UNKNOWN, Self::bandwidth)
                    + "Format: min-max; Units: mps\n\"0-0\" min-max bandwidth indicates devices \
                       are not connected directly\n"
                    + if all_xgmi {
                        ""
                    } else {
                        "Non-xGMI links detected and is currently not supported\n"
                    }
            }
        }
    }

    fn table(&self, title: &str, diagonal: &str, cell: Cell<'t>) -> String {
        let row = |label: String, cells: &mut dyn Iterator<Item = String>| {
            format!("{label:<6} {}\n", cells.map(|cell| format!("{cell:<12} ")).collect::<String>())
        };
        let mut text = rule(title)
            + &row(String::new(), &mut (0..self.cards.len()).map(|at| format!("GPU{at}")));
        for (at, (_, a)) in self.cards.iter().enumerate() {
            let mut cells = self.cards.iter().map(|(_, b)| {
                if a.id == b.id {
                    diagonal.into()
                } else {
                    cell(self, a, b).unwrap_or(UNKNOWN.into())
                }
            });
            text += &row(format!("GPU{at}"), &mut cells);
        }
        text
    }

    /// One line, with Python's spacing. rocm-smi gives no bandwidths in JSON; these keys are ours.
    pub fn json(&self, sections: &[Section]) -> String {
        let wanted = |section| {
            sections.contains(&section)
                || section != Section::Bandwidth && sections.contains(&Section::Topo)
        };
        let object = |members: Vec<String>| format!("{{{}}}", members.join(", "));
        let member = |(key, value): (&str, String)| format!("\"{key}\": \"{value}\"");
        let cards = (0..self.cards.len()).filter(|_| wanted(Section::Numa));
        let mut members: Vec<_> = cards
            .map(|at| format!("\"card{at}\": {}", object(self.numa(at).map(member).into())))
            .collect();
        let tables: [(_, _, Cell<'t>); 4] = [
            (Section::Bandwidth, "Bandwidth", Self::bandwidth),
            (Section::Weight, "Weight", Self::weight),
            (Section::Hops, "Hops", Self::hops),
            (Section::Type, "Link type", Self::link_type),
        ];
        let mut system = Vec::new();
        for (_, name, cell) in tables.into_iter().filter(|(section, ..)| wanted(*section)) {
            for (i, (_, a)) in self.cards.iter().enumerate() {
                let later = self.cards.iter().enumerate().skip(i + 1);
                system.extend(later.map(|(j, (_, b))| {
                    member((
                        &format!("(Topology) {name} between DRM devices {i} and {j}"),
                        cell(self, a, b).unwrap_or(UNKNOWN.into()),
                    ))
                }));
            }
        }
        members.extend((!system.is_empty()).then(|| format!("\"system\": {}", object(system))));
        object(members) + "\n"
    }

    fn host_link<'n>(&self, node: &'n KfdNode) -> Option<&'n KfdLink> {
        node.host_link(self.topology.kfd_nodes())
    }

    /// Both host links, and the link between their CPU nodes. A missing xGMI link proves PCIe
    /// only where every link was read.
    fn over_pcie<'n>(
        &'n self,
        a: &'n KfdNode,
        b: &'n KfdNode,
    ) -> Option<(&'n KfdLink, &'n KfdLink, Option<&'n KfdLink>)> {
        let (up, down) =
            self.host_link(a).zip(self.host_link(b)).filter(|_| a.io_links_complete)?;
        Some((
            up,
            down,
            self.topology
                .kfd_node(up.to)
                .and_then(|cpu| cpu.io_links.iter().find(|link| link.to == down.to)),
        ))
    }

    fn weight(&self, a: &KfdNode, b: &KfdNode) -> Option<String> {
        if let Some(link) = a.xgmi_to(b.id) {
            return Some(link.weight?.to_string());
        }
        let (up, down, across) = self.over_pcie(a, b)?;
        let across = if up.to == down.to {
            0
        } else {
            across.map_or(Some(10), |link| Some(link.weight?.0))?
        };
        Some([up.weight?.0, down.weight?.0, across].map(u64::from).iter().sum::<u64>().to_string())
    }

    fn hops(&self, a: &KfdNode, b: &KfdNode) -> Option<String> {
        let over_pcie = || {
            self.over_pcie(a, b).map(|(up, down, across)| {
                if up.to == down.to { "2" } else { across.map_or("4", |_| "3") }
            })
        };
        a.xgmi_to(b.id).map(|_| "1").or_else(over_pcie).map(String::from)
    }

    fn link_type(&self, a: &KfdNode, b: &KfdNode) -> Option<String> {
        a.xgmi_to(b.id).map(|_| "XGMI").or(a.io_links_complete.then_some("PCIE")).map(String::from)
    }

    fn bandwidth(&self, a: &KfdNode, b: &KfdNode) -> Option<String> {
        a.xgmi_to(b.id).map(|link| {
            join(
                [link.min_bandwidth, link.max_bandwidth].map(|rate| rate.map_or(0, |rate| rate.0)),
                "-",
            )
        })
    }

    /// KFD's host node, and PCI's `numa_node` with its -1.
    fn numa(&self, at: usize) -> [(&'static str, String); 2] {
        let (gpu, node) = self.cards[at];
        let function = gpu.address().and_then(|address| self.topology.function(address));
        let stated =
            function.is_none_or(|function| function.basis(Field::NumaNode) == Ok(Basis::Observed));
        [
            (
                "(Topology) Numa Node",
                self.host_link(node).map_or(UNKNOWN.into(), |link| link.to.to_string()),
            ),
            (
                "(Topology) Numa Affinity",
                gpu.numa_node().filter(|_| stated).map_or("-1".into(), |node| node.to_string()),
            ),
        ]
    }
}

fn rule(title: &str) -> String {
    format!("{:=^WIDTH$}\n", format!(" {title} "))
}
