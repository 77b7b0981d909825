//! A machine's error counters, for Prometheus.

use super::samples::{Labels, Metric, Samples};
use crate::model::{Device, Gpu, Health, Nic, Topology};

const MEMORY: Metric =
    Metric::new("gpu_memory_errors_total", "A GPU's errors since its driver loaded.");
const PAGES: Metric = Metric::new("gpu_retired_pages_total", "Pages of memory taken out of use.");
const ROWS: Metric =
    Metric::new("gpu_remapped_rows_total", "Rows replaced after uncorrectable errors.");
const FABRIC: Metric =
    Metric::new("fabric_errors_total", "Errors of a GPU's xGMI links or NVLinks.");
const PCIE: Metric =
    Metric::new("pcie_errors_total", "PCIe errors of a GPU, a NIC or a bridge above one.");
const PORT: Metric =
    Metric::new("port_errors_total", "An RDMA port's errors, by the kernel's counter.");

/// Counters to follow [`prometheus`](super::prometheus)'s gauges. Unknown counts are left out.
///
/// ```
/// let machine = gputopo::Machine::example("mi250")?;
/// let topology = machine.topology()?;
/// let counters = gputopo::export::prometheus_counters(&topology, &machine.health(&topology)?);
/// assert!(counters.lines().all(|line| line.contains("_total")));
/// # Ok::<(), gputopo::Error>(())
/// ```
///
/// # Panics
/// If `health` is [another topology's](Health::is_of).
#[track_caller]
pub fn prometheus_counters(topology: &Topology, health: &Health) -> String {
    let mut samples = Samples::default();
    for gpu in topology.gpus() {
        add_gpu(&mut samples, gpu, health);
    }
    for nic in topology.nics() {
        add_ports(&mut samples, nic, health);
    }
    for function in topology.functions() {
        let Some(counts) = health.function(function) else { continue };
        let labels = Labels::of(Device::from(function));
        for (kind, count) in [
            ("correctable", counts.correctable_errors()),
            ("non-fatal", counts.non_fatal_errors()),
            ("fatal", counts.fatal_errors()),
        ] {
            samples.add(PCIE, &labels.clone().with("kind", Some(kind)), count);
        }
    }
    samples.text("counter")
}

#[track_caller]
fn add_gpu(samples: &mut Samples, gpu: Gpu<'_>, health: &Health) {
    let Some(counts) = health.gpu(gpu) else { return };
    for (metric, kind, count) in [
        (MEMORY, Some("correctable"), counts.correctable_errors()),
        (MEMORY, Some("deferred"), counts.deferred_errors()),
        (MEMORY, Some("uncorrectable"), counts.uncorrectable_errors()),
        (PAGES, None, counts.retired_pages()),
        (ROWS, None, counts.remapped_rows()),
        (FABRIC, Some("failure"), counts.link_failures()),
        (FABRIC, Some("retry"), counts.link_retries()),
    ] {
        samples.add(metric, &Labels::of(gpu.into()).with("kind", kind), count);
    }
}

fn add_ports(samples: &mut Samples, nic: Nic<'_>, health: &Health) {
    for port in nic.ports().unwrap_or_default() {
        let labels = Labels::of(nic.into()).with("port", Some(port.number()));
        for (name, count) in health.port(nic, port).into_iter().flat_map(|port| port.counters()) {
            samples.add(PORT, &labels.clone().with("counter", Some(name)), Some(count));
        }
    }
}
