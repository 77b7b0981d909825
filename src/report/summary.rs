//! What a machine is, in a few lines.

use super::documents;
use crate::model::{Bytes, Device, Gpu, LinkKind, Peer, PortState, Topology, join};

documents! {
    /// One line about a machine, such as `GPUs: 8 × NVIDIA H100 SXM5`.
    pub struct SummaryLine {
        /// What it is about.
        pub subject: &'static str,
        /// What is known of that, in words.
        pub text: String,
    }
}

/// Those of which nothing is known are left out.
pub(super) fn of(topology: &Topology) -> Vec<SummaryLine> {
    let gpus = tally(topology.gpus().map(gpu));
    let lines = [
        ("Host", host(topology)),
        (
            "GPUs",
            if gpus.is_empty() && topology.can_show_gpus() { "none in view".into() } else { gpus },
        ),
        ("Fabric", fabric(topology)),
        ("Rack", rack(topology)),
        ("NICs", nics(topology)),
        ("CPUs", cpus(topology)),
    ];
    let known = lines.into_iter().filter(|(_, text)| !text.is_empty());
    known.map(|(subject, text)| SummaryLine { subject, text }).collect()
}

/// `1 port`, `2 ports`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `8 × this, 1 × that`, commonest first.
fn tally(items: impl Iterator<Item = String>) -> String {
    const MOST: usize = 3;
    let mut items = Vec::from_iter(items);
    items.sort_unstable();
    let mut alike: Vec<_> = items.chunk_by(|a, b| a == b).collect();
    alike.sort_by_key(|same| std::cmp::Reverse(same.len()));
    let others = alike.iter().skip(MOST).map(|same| same.len()).sum::<usize>();
    let named = alike.iter().take(MOST).map(|same| format!("{} × {}", same.len(), same[0]));
    join(named.chain((others > 0).then(|| counted(others, "other"))), ", ")
}

fn host(topology: &Topology) -> String {
    let host = topology.host().to_string();
    let guest = (topology.virtual_machine() == Some(true)).then(|| "a virtual machine".into());
    join([Some(host).filter(|host| !host.is_empty()), guest].into_iter().flatten(), ", ")
}

fn gpu(gpu: Gpu<'_>) -> String {
    let model = gpu.model().map_or(format!("{} GPU", gpu.vendor().brand()), String::from);
    let facts = [
        gpu.arch().map(|arch| arch.to_string()),
        gpu.memory().map(Bytes::rounded),
        gpu.is_partitioned().then(|| "partitioned".into()),
        gpu.is_in_mig_mode().then(|| "in MIG mode".into()),
    ];
    match join(facts.into_iter().flatten(), ", ") {
        facts if facts.is_empty() => model,
        facts => format!("{model} ({facts})"),
    }
}

fn fabric(topology: &Topology) -> String {
    let links =
        |gpu: Gpu<'_>, kind| gpu.edges().any(|(peer, link)| peer != Peer::Cpu && link.kind == kind);
    let mut kinds = Vec::new();
    for (kind, name) in [(LinkKind::Nvlink, "NVLink"), (LinkKind::Xgmi, "xGMI")] {
        let count = topology.gpus().filter(|gpu| links(*gpu, kind)).count();
        kinds.extend((count > 0).then(|| format!("{name} on {}", counted(count, "GPU"))));
    }
    kinds.extend(topology.switch_count().map(|count| format!("{} NVSwitches", count.found)));
    join(kinds, ", ")
}

fn rack(topology: &Topology) -> String {
    let place = topology.gpus().find_map(Gpu::rack_place).map(ToString::to_string);
    join(place.into_iter().chain(topology.gpus().find_map(Gpu::pod).map(ToString::to_string)), "; ")
}

fn nics(topology: &Topology) -> String {
    let model = |nic| Device::from(nic).model().unwrap_or("RDMA NIC").to_owned();
    let ports = topology.nics().flat_map(|nic| nic.ports().unwrap_or_default());
    let states: Vec<_> = ports.filter_map(|port| port.state()).collect();
    let active = states.iter().filter(|state| **state == PortState::Active).count();
    let mut line = tally(topology.nics().map(model));
    line.extend(
        (!states.is_empty())
            .then(|| format!("; {active} of {} active", counted(states.len(), "port"))),
    );
    line
}

fn cpus(topology: &Topology) -> String {
    let facts = [
        topology.cpus().map(|cpus| counted(cpus.len(), "CPU")),
        topology.packages().map(|packages| counted(packages.len(), "package")),
        topology.numa_nodes().map(|nodes| counted(nodes.len(), "NUMA node")),
        topology.host_memory().map(Bytes::rounded),
    ];
    join(facts.into_iter().flatten(), ", ")
}
