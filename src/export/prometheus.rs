use super::{linked_pairs, quoted};
use crate::model::{Device, GpuState, PcieLink, PortState, Topology, join};

/// Gauges in the format of node_exporter's textfile collector. Unknown values are left out.
pub fn prometheus(topology: &Topology) -> String {
    let mut out = Gauges::default();
    let gpus = || topology.devices().filter_map(|device| Some((device, device.gpu?)));
    let nics = || topology.devices().filter_map(|device| Some((device, device.nic?)));
    let text = |value: &dyn std::fmt::Display| value.to_string();

    out.add("gpus", "GPUs in view.", [(Vec::new(), Some(gpus().count() as u64))]);
    out.add(
        "nics",
        "RDMA and Slingshot NICs in view.",
        [(Vec::new(), Some(nics().count() as u64))],
    );
    out.add(
        "warnings",
        "Files that could not be read or understood.",
        [(Vec::new(), Some(topology.warnings().len() as u64))],
    );
    out.add(
        "gpu_info",
        "What a GPU is.",
        gpus().map(|(device, gpu)| {
            let facts = [
                ("vendor", Some(text(&gpu.vendor))),
                ("model", gpu.model.as_ref().map(|model| text(model))),
                ("arch", gpu.arch.map(|arch| text(&arch))),
                ("uuid", gpu.uuid.map(|uuid| text(&uuid))),
                ("state", gpu.state.map(|state| text(&state))),
            ];
            ([identity(device), facts.into()].concat(), Some(1))
        }),
    );
    out.add(
        "gpu_ready",
        "Whether the driver offers a GPU for compute.",
        gpus().map(|(device, gpu)| {
            (identity(device), gpu.state.map(|state| (state == GpuState::Ready).into()))
        }),
    );
    out.add(
        "gpu_memory_bytes",
        "The memory of a GPU.",
        gpus().map(|(device, gpu)| (identity(device), gpu.memory_bytes.map(|size| size.0))),
    );
    out.add(
        "gpu_partitions",
        "The KFD nodes of an AMD GPU.",
        gpus().map(|(device, gpu)| {
            (identity(device), Some(gpu.partitions.len() as u64).filter(|count| *count > 0))
        }),
    );
    out.add(
        "numa_node",
        "The NUMA node of a GPU or NIC.",
        topology
            .devices()
            .map(|device| (identity(device), device.numa_node().map(|node| node.0.into()))),
    );

    let slots = || {
        topology.devices().map(|device| {
            let hop = device.uplinks().and_then(|hops| hops.first().copied());
            (
                identity(device),
                device.gpu.map_or(hop.and_then(|hop| hop.link), |gpu| gpu.slot_link),
                hop.and_then(|hop| hop.max_link),
            )
        })
    };
    let lanes = |link: Option<PcieLink>| Some(u64::from(link?.width?.0));
    let speed = |link: Option<PcieLink>| Some(u64::from(link?.speed?.0) * 1_000_000);
    out.add(
        "slot_lanes",
        "The width of a slot's PCIe link.",
        slots().map(|(labels, link, _)| (labels, lanes(link))),
    );
    out.add(
        "slot_max_lanes",
        "The width that both ends of a slot allow.",
        slots().map(|(labels, _, max)| (labels, lanes(max))),
    );
    out.add(
        "slot_transfers_per_second",
        "The speed of a slot's PCIe link.",
        slots().map(|(labels, link, _)| (labels, speed(link))),
    );
    out.add(
        "slot_max_transfers_per_second",
        "The speed that both ends of a slot allow.",
        slots().map(|(labels, _, max)| (labels, speed(max))),
    );

    let ports = || {
        nics().flat_map(|(device, nic)| {
            nic.ports.iter().flatten().map(move |port| {
                ([identity(device), vec![("port", Some(text(&port.number)))]].concat(), port)
            })
        })
    };
    out.add(
        "port_active",
        "Whether an RDMA port passes data.",
        ports().map(|(labels, port)| {
            (labels, port.state.map(|state| (state == PortState::Active).into()))
        }),
    );
    out.add(
        "port_bytes_per_second",
        "The rate of an RDMA port.",
        ports().map(|(labels, port)| (labels, port.mbit_s.map(|rate| u64::from(rate.0) * 125_000))),
    );

    let pairs = linked_pairs(topology);
    let links = || {
        pairs.iter().map(|(a, b, link)| {
            let ends = [
                ("peer", Some(b.label())),
                ("peer_address", b.address().map(|address| text(&address))),
                ("kind", Some(text(&link.kind))),
                ("basis", Some(text(&link.basis))),
            ];
            ([identity(*a), ends.into()].concat(), link)
        })
    };
    out.add(
        "fabric_links",
        "The xGMI links or NVLinks between two GPUs.",
        links().map(|(labels, link)| (labels, link.count.map(u64::from))),
    );
    out.add(
        "fabric_bytes_per_second",
        "Their rate together, in one direction.",
        links().map(|(labels, link)| {
            (labels, link.max_bandwidth.map(|rate| u64::from(rate.0) * 1_000_000))
        }),
    );
    out.0
}

type Labels = Vec<(&'static str, Option<String>)>;

fn identity(device: Device<'_>) -> Labels {
    vec![
        ("device", Some(device.label())),
        ("address", device.address().map(|address| address.to_string())),
    ]
}

#[derive(Default)]
struct Gauges(String);

impl Gauges {
    fn add(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (Labels, Option<u64>)>,
    ) {
        let line = |(labels, value): (Labels, Option<u64>)| {
            let labels = join(
                labels
                    .into_iter()
                    .filter_map(|(key, text)| Some(format!("{key}={}", quoted(&text?)))),
                ",",
            );
            Some(format!(
                "gputopo_{name}{} {}\n",
                if labels.is_empty() { labels } else { format!("{{{labels}}}") },
                value?
            ))
        };
        let lines: String = samples.into_iter().filter_map(line).collect();
        if !lines.is_empty() {
            self.0 +=
                &format!("# HELP gputopo_{name} {help}\n# TYPE gputopo_{name} gauge\n{lines}");
        }
    }
}
