use std::collections::{BTreeMap, BTreeSet};

use super::samples::{Labels, Metric, Samples};
use super::{LinkedPair, linked_pairs};
use crate::analysis::check::{Report, Severity};
use crate::model::{Device, Gpu, GpuState, Link, LinkLayer, Port, PortState, Topology};

const GPUS: Metric = Metric::new("gpus", "GPUs in view.");
const NICS: Metric = Metric::new("nics", "RDMA and Slingshot NICs in view.");
const WARNINGS: Metric = Metric::new("warnings", "Files that could not be read or understood.");
const GPU_INFO: Metric = Metric::new("gpu_info", "What a GPU is.");
const GPU_READY: Metric = Metric::new("gpu_ready", "Whether the driver offers a GPU for compute.");
const GPU_MEMORY: Metric = Metric::new("gpu_memory_bytes", "The memory of a GPU.");
const PARTITIONS: Metric = Metric::new("gpu_partitions", "The KFD nodes of an AMD GPU.");
const NUMA_NODE: Metric = Metric::new("numa_node", "The NUMA node of a GPU or NIC.");
const LANES: Metric = Metric::new("slot_lanes", "The width of a slot's PCIe link.");
const MAX_LANES: Metric =
    Metric::new("slot_max_lanes", "The width that both ends of a slot allow.");
const SPEED: Metric = Metric::new("slot_transfers_per_second", "The speed of a slot's PCIe link.");
const MAX_SPEED: Metric =
    Metric::new("slot_max_transfers_per_second", "The speed that both ends allow.");
const PORT_ACTIVE: Metric = Metric::new("port_active", "Whether an RDMA port passes data.");
const PORT_RATE: Metric = Metric::new("port_bytes_per_second", "The rate of an RDMA port.");
const LINKS: Metric = Metric::new("fabric_links", "The xGMI links or NVLinks between two GPUs.");
const LINK_RATE: Metric =
    Metric::new("fabric_bytes_per_second", "The rate of those links, one way.");

const PORT_INFO: Metric = Metric::new("port_info", "The states of an RDMA port.");
const ACTIVE_LINKS: Metric =
    Metric::new("gpu_active_links", "The xGMI links or NVLinks of a GPU that are up.");
const FINDINGS: Metric = Metric::new("findings", "What a check found, by severity.");
const FINDING: Metric =
    Metric::new("finding", "What a check found of one device, or of the machine.");
const HEALTH: Metric = Metric::new("health", "The outcome of all checks, as the label `state`.");
const CHECKED: Metric =
    Metric::new("checked", "Whether an area of health was checked on every device.");

const MEGA: u64 = 1_000_000;

/// Gauges in the format of node_exporter's textfile collector. Unknown values are left out.
///
/// With a `report`, they include its outcome, a count for each severity of each check that ran, and
/// each finding with its device.
pub fn prometheus(topology: &Topology, report: Option<&Report>) -> String {
    topology.assert_detail(crate::Detail::Links);
    let mut samples = Samples::default();
    if let Some(report) = report {
        samples.add_health(report);
        samples.add_findings(report);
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
    samples.text("gauge")
}

impl Samples {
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

    /// Two findings can have the same labels, and a series must appear once.
    fn add_findings(&mut self, report: &Report) {
        let mut counts = BTreeMap::<Labels, u64>::new();
        for finding in &report.findings {
            let labels = Labels::default()
                .with("id", Some(finding.id))
                .with("severity", Some(finding.severity))
                .with("kind", finding.kind)
                .with("device", finding.device.as_ref())
                .with("address", finding.address)
                .with("position", finding.position.as_ref());
            *counts.entry(labels).or_default() += 1;
        }
        for (labels, count) in counts {
            self.add(FINDING, &labels, Some(count));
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
            .with("serial", gpu.serial())
            .with("position", gpu.position())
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
