use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use super::{LinkedPair, linked_pairs, quoted};
use crate::analysis::check::{Report, Severity};
use crate::model::{Device, Gpu, GpuState, Link, LinkLayer, Port, PortState, Topology, join};

/// A gauge's name, less the prefix, and its help text.
type Gauge = (&'static str, &'static str);

const GPUS: Gauge = ("gpus", "GPUs in view.");
const NICS: Gauge = ("nics", "RDMA and Slingshot NICs in view.");
const WARNINGS: Gauge = ("warnings", "Files that could not be read or understood.");
const GPU_INFO: Gauge = ("gpu_info", "What a GPU is.");
const GPU_READY: Gauge = ("gpu_ready", "Whether the driver offers a GPU for compute.");
const GPU_MEMORY: Gauge = ("gpu_memory_bytes", "The memory of a GPU.");
const PARTITIONS: Gauge = ("gpu_partitions", "The KFD nodes of an AMD GPU.");
const NUMA_NODE: Gauge = ("numa_node", "The NUMA node of a GPU or NIC.");
const LANES: Gauge = ("slot_lanes", "The width of a slot's PCIe link.");
const MAX_LANES: Gauge = ("slot_max_lanes", "The width that both ends of a slot allow.");
const SPEED: Gauge = ("slot_transfers_per_second", "The speed of a slot's PCIe link.");
const MAX_SPEED: Gauge = ("slot_max_transfers_per_second", "The speed that both ends allow.");
const PORT_ACTIVE: Gauge = ("port_active", "Whether an RDMA port passes data.");
const PORT_RATE: Gauge = ("port_bytes_per_second", "The rate of an RDMA port.");
const LINKS: Gauge = ("fabric_links", "The xGMI links or NVLinks between two GPUs.");
const LINK_RATE: Gauge = ("fabric_bytes_per_second", "The rate of those links, one way.");

const PORT_INFO: Gauge = ("port_info", "The states of an RDMA port.");
const ACTIVE_LINKS: Gauge = ("gpu_active_links", "The xGMI links or NVLinks of a GPU that are up.");
const FINDINGS: Gauge = ("findings", "What a check found, by severity.");
const HEALTH: Gauge = ("health", "The outcome of all checks, as the label `state`.");
const CHECKED: Gauge = ("checked", "Whether an area of health was checked on every device.");

const MEGA: u64 = 1_000_000;

/// Gauges in the format of node_exporter's textfile collector. Unknown values are left out.
///
/// With a `report`, they include its outcome and a count for each severity of each check that ran.
pub fn prometheus(topology: &Topology, report: Option<&Report>) -> String {
    topology.assert_detail(crate::Detail::Links);
    let mut samples = Samples::default();
    if let Some(report) = report {
        samples.add_health(report);
    }
    let counts = [
        (GPUS, topology.gpus().count()),
        (NICS, topology.nics().count()),
        (WARNINGS, topology.warnings().len()),
    ];
    for (gauge, count) in counts {
        samples.add(gauge, &Labels::default(), Some(count as u64));
    }
    for device in topology.devices() {
        samples.add_device(device);
    }
    for LinkedPair { from, to, link } in linked_pairs(topology) {
        samples.add_link(from.into(), to.into(), link);
    }
    let family = |((name, help), lines): (Gauge, String)| {
        format!("# HELP gputopo_{name} {help}\n# TYPE gputopo_{name} gauge\n{lines}")
    };
    samples.0.into_iter().map(family).collect()
}

#[derive(Clone, Default)]
struct Labels(Vec<String>);

impl Labels {
    fn with(mut self, key: &str, value: Option<impl Display>) -> Self {
        self.0.extend(value.map(|value| format!("{key}={}", quoted(&value.to_string()))));
        self
    }

    fn of(device: Device<'_>) -> Self {
        Self::default().with("device", Some(device.label())).with("address", device.address())
    }
}

#[derive(Default)]
struct Samples(BTreeMap<Gauge, String>);

impl Samples {
    fn add(&mut self, gauge: Gauge, labels: &Labels, value: Option<impl Into<u64>>) {
        let Some(value) = value else { return };
        let labels = match &labels.0[..] {
            [] => String::new(),
            pairs => format!("{{{}}}", join(pairs, ",")),
        };
        *self.0.entry(gauge).or_default() +=
            &format!("gputopo_{}{labels} {}\n", gauge.0, value.into());
    }

    fn add_health(&mut self, report: &Report) {
        let state = super::labels::health_word(report);
        self.add(HEALTH, &Labels::default().with("state", Some(state)), Some(1u64));
        for (areas, is_checked) in [(&report.covered, true), (&report.not_covered, false)] {
            for area in areas {
                self.add(CHECKED, &Labels::default().with("area", Some(area)), Some(is_checked));
            }
        }
        let mut ids: BTreeSet<_> = report.findings.iter().map(|finding| finding.id).collect();
        ids.extend(&report.passed);
        for id in ids {
            for severity in [Severity::Error, Severity::Warning, Severity::Info] {
                let findings = report.findings.iter();
                let count =
                    findings.filter(|found| found.id == id && found.severity == severity).count();
                let labels =
                    Labels::default().with("id", Some(id)).with("severity", Some(severity));
                self.add(FINDINGS, &labels, Some(count as u64));
            }
        }
    }

    fn add_device(&mut self, device: Device<'_>) {
        let labels = Labels::of(device);
        self.add(NUMA_NODE, &labels, device.numa_node().map(|node| node.0));
        let allowed = device.uplinks().and_then(|hops| hops.first()?.max_link);
        for (link, lanes, speed) in
            [(device.slot_link(), LANES, SPEED), (allowed, MAX_LANES, MAX_SPEED)]
        {
            let link = link.unwrap_or_default();
            self.add(lanes, &labels, link.width.map(|width| width.0));
            self.add(speed, &labels, link.speed.map(|speed| u64::from(speed.0) * MEGA));
        }
        if let Some(gpu) = device.as_gpu() {
            self.add_gpu(&labels, gpu);
        }
        for port in device.as_nic().and_then(|nic| nic.ports()).unwrap_or_default() {
            self.add_port(&labels, port);
        }
    }

    fn add_gpu(&mut self, labels: &Labels, gpu: Gpu<'_>) {
        let info = labels
            .clone()
            .with("vendor", Some(gpu.vendor()))
            .with("model", gpu.model())
            .with("arch", gpu.arch())
            .with("uuid", gpu.uuid())
            .with("state", gpu.state());
        self.add(GPU_INFO, &info, Some(1u64));
        self.add(GPU_READY, labels, gpu.state().map(|state| state == GpuState::Ready));
        let links = gpu.fabric_links().filter(|links| !links.is_empty());
        self.add(
            ACTIVE_LINKS,
            labels,
            gpu.active_links()
                .or(links
                    .and_then(|links| links.iter().map(|link| link.active.map(u32::from)).sum())),
        );
        self.add(GPU_MEMORY, labels, gpu.memory().map(|size| size.0));
        self.add(
            PARTITIONS,
            labels,
            Some(gpu.partitions().len() as u64).filter(|count| *count > 0),
        );
    }

    fn add_port(&mut self, labels: &Labels, port: &Port) {
        let labels = labels.clone().with("port", Some(port.number));
        let info = labels
            .clone()
            .with("state", port.state())
            .with("physical_state", port.physical_state())
            .with("link_layer", port.link_layer().map(LinkLayer::name));
        self.add(PORT_INFO, &info, Some(1u64));
        self.add(PORT_ACTIVE, &labels, port.state.map(|state| state == PortState::Active));
        self.add(PORT_RATE, &labels, port.mbit_s.map(|rate| u64::from(rate.0) * MEGA / 8));
    }

    fn add_link(&mut self, a: Device<'_>, b: Device<'_>, link: Link) {
        let labels = Labels::of(a)
            .with("peer", Some(b.label()))
            .with("peer_address", b.address())
            .with("kind", Some(link.kind))
            .with("basis", Some(link.basis));
        self.add(LINKS, &labels, link.count);
        self.add(LINK_RATE, &labels, link.max_bandwidth.map(|rate| u64::from(rate.0) * MEGA));
    }
}
