use gputopo::nic::{Port, PortState};
use gputopo::report::{GpuEntry, List, NicEntry};
use gputopo::{Detail, GpuState};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, RED, YELLOW, count, join, known, paint};

pub fn run(session: &mut Session) -> Result<Status, Failure> {
    let list = List::of(&session.topology(Detail::Links)?, &session.view()?);
    session.answer(&list, |list| {
        let gpus = text::table_of_known(
            ["GPU", "Address", "Model", "Arch", "Memory", "NUMA", "CPUs", "Slot", "Index", "State"],
            "Model",
            list.gpus.iter().map(gpu_row).collect(),
        );
        let none = if list.hidden_kfd_nodes.is_empty() {
            session.no_gpus()
        } else {
            "No GPU is in view.\n".into()
        };
        text::paragraphs([
            if gpus.is_empty() { none } else { gpus },
            text::table_of_known(
                ["NIC", "Address", "Model", "NUMA", "Slot", "Ports"],
                "Model",
                list.nics.iter().map(nic_row).collect(),
            ),
            text::lines(&list.notes),
        ])
    })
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
