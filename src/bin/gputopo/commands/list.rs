use gputopo::cpu::NumaNode;
use gputopo::nic::{Port, PortState};
use gputopo::report::{GpuEntry, List, NicEntry};
use gputopo::{Detail, Device, Gpu, GpuState, Topology};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, BOLD, RED, YELLOW, count, join, known, paint};

pub fn run(session: &mut Session) -> Result<Status, Failure> {
    let topology = session.any_topology(Detail::Identity)?;
    let list = List::of(&topology, &session.view()?);
    session.answer(&list, |list| {
        let gpus = text::table_of_known(
            ["GPU", "Address", "Model", "Arch", "Memory", "NUMA", "CPUs", "Link", "Index", "State"],
            "Model",
            list.gpus.iter().map(gpu_row).collect(),
        );
        let none = if !topology.can_show_gpus() {
            cpus(&topology)
        } else if list.hidden_kfd_nodes.is_empty() {
            session.no_gpus()
        } else {
            "No GPU is in view.\n".into()
        };
        let host = topology.host().to_string();
        text::paragraphs([
            text::lines((!host.is_empty()).then(|| paint(BOLD, host))),
            if gpus.is_empty() { none } else { gpus },
            text::table_of_known(
                ["NIC", "Address", "Model", "NUMA", "Link", "Ports"],
                "Model",
                list.nics.iter().map(nic_row).collect(),
            ),
            parts(&topology),
            text::lines(&list.notes),
        ])
    })
}

/// Where each GPU and NIC is, and which part, as far as that is known.
fn parts(topology: &Topology) -> String {
    let is_known = |device: &Device<'_>| device.position().is_some() || device.serial().is_some();
    let row = |device: Device<'_>| {
        [
            device.label(),
            known(device.position()),
            known(device.serial()),
            known(device.part_number()),
        ]
    };
    let rows = topology.devices().filter(is_known).map(row).collect();
    let mut places =
        Vec::from_iter(topology.gpus().find_map(Gpu::rack_place).map(ToString::to_string));
    for pod in topology.gpus().filter_map(Gpu::pod).map(ToString::to_string) {
        if !places.contains(&pod) {
            places.push(pod);
        }
    }
    text::table_of_known(["Part", "Position", "Serial", "Part number"], "Position", rows)
        + &text::lines(places.iter().map(|place| format!("In {place}")))
}

/// What stands in place of the GPUs, where the input cannot show them.
fn cpus(topology: &Topology) -> String {
    let Some(nodes) = topology.numa_nodes() else {
        return text::lines(topology.cpus().map(|cpus| format!("CPUs {}", text::cpus(Some(cpus)))));
    };
    let row = |node: &NumaNode| {
        let has_none = node.cpus().is_some_and(|cpus| cpus.is_empty());
        let cpus = if has_none { "none".into() } else { text::cpus(node.cpus()) };
        [node.id().to_string(), cpus, known(node.memory().map(gputopo::units::Bytes::rounded))]
    };
    text::table_of_known(["NUMA", "CPUs", "Memory"], "CPUs", nodes.iter().map(row).collect())
}

fn gpu_row(gpu: &GpuEntry) -> [String; 10] {
    let mig_instances = gpu.mig_instances.as_ref().map_or(0, Vec::len);
    let remarks = [
        Some(known(gpu.state.map(|state| {
            if state == GpuState::Ready { state.to_string() } else { paint(RED, state) }
        }))),
        (gpu.asleep == Some(true)).then(|| "asleep".into()),
        (gpu.integrated == Some(true)).then(|| "integrated".into()),
        (gpu.partitions.len() > 1).then(|| count(gpu.partitions.len(), "partition")),
        (mig_instances > 0).then(|| count(mig_instances, "MIG instance")),
        gpu.memory_node.map(|node| format!("memory node {node}")),
    ];
    [
        gpu.label.to_string(),
        known(gpu.address),
        known(gpu.model.as_ref()),
        known(gpu.arch)
            + &gpu.compute_units.map(|units| format!(", {units} CUs")).unwrap_or_default(),
        known(gpu.memory_bytes.map(gputopo::units::Bytes::rounded)),
        known(gpu.numa_node),
        text::cpus(gpu.cpus.as_ref()),
        known(gpu.slot_link),
        known(gpu.runtime_indices.as_deref().map(|indices| match indices {
            [] => "none".into(),
            [first, _, .., last]
                if indices.windows(2).all(|pair| pair[0].get() + 1 == pair[1].get()) =>
            {
                format!("{first}-{last}")
            }
            _ => join(indices, ","),
        })),
        join(remarks.into_iter().flatten(), ", "),
    ]
}

fn nic_row(nic: &NicEntry) -> [String; 6] {
    let port = |port: &Port| {
        let state = known(port.state().map(|state| {
            if state == PortState::Active { state.to_string() } else { paint(YELLOW, state) }
        }));
        let rate = port.rate().map(|rate| format!("{} Gb/s", f64::from(rate.get()) / 1000.0));
        join(
            [Some(state), rate, port.link_layer().map(|layer| layer.name().into())]
                .into_iter()
                .flatten(),
            " ",
        )
    };
    [
        if nic.interfaces.is_empty() {
            nic.label.clone()
        } else {
            format!("{} ({})", nic.label, nic.interfaces.join(","))
        },
        known(nic.address),
        known(nic.model.as_ref()),
        known(nic.numa_node),
        known(nic.slot_link),
        known(nic.ports.as_ref().map(|ports| join(ports.iter().map(port), ", "))),
    ]
}
