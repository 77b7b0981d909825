//! A node agent lists the AMD devices that it can hand to containers, as a Container Device
//! Interface file. Each partition of a GPU is a device of its own.
//!
//! `cargo run --example container_devices -- [SNAPSHOT]`

use gputopo::gpu::{DeviceNode, Partition};
use gputopo::{Error, Gpu, GpuState, Machine, Topology};
use serde_json::{Value, json};

fn main() -> Result<(), Error> {
    let machine = std::env::args_os().nth(1).map_or(Ok(Machine::live()), Machine::open)?;
    println!("{:#}", specification(&machine.topology()?));
    Ok(())
}

pub fn specification(topology: &Topology) -> Value {
    let mut devices = Vec::new();
    for gpu in topology.gpus().filter(|gpu| gpu.state() == Some(GpuState::Ready)) {
        devices.extend(gpu.partitions().iter().filter_map(|partition| device(gpu, partition)));
    }
    let host = [
        ("cpus", topology.cpus().map(|cpus| cpus.len().to_string())),
        ("memory-bytes", topology.host_memory().map(|memory| memory.get().to_string())),
    ];
    json!({
        "cdiVersion": "0.6.0",
        "kind": "example.org/gpu",
        "annotations": annotations(&host),
        "containerEdits": { "deviceNodes": [{ "path": "/dev/kfd" }] },
        "devices": devices,
    })
}

/// `None` without a render node, since a container could not use it.
fn device(gpu: Gpu<'_>, partition: &Partition) -> Option<Value> {
    let mut files = vec![file(partition.render_node()?)];
    files.extend(partition.card_node().map(file));
    let facts = [
        ("model", gpu.model().map(String::from)),
        ("arch", gpu.arch().map(|arch| arch.to_string())),
        ("address", gpu.address().map(|address| address.to_string())),
        ("uuid", partition.uuid().or(gpu.uuid()).map(|uuid| uuid.to_string())),
        ("memory-bytes", partition.memory().map(|memory| memory.get().to_string())),
        ("numa-node", gpu.numa_node().map(|node| node.to_string())),
        ("hive", gpu.hive().map(|hive| hive.to_string())),
        ("compute-partition", gpu.compute_partition_mode().map(String::from)),
        ("memory-partition", gpu.memory_partition_mode().map(String::from)),
        ("link-weights", link_weights(gpu, partition)),
    ];
    Some(json!({
        "name": name(gpu, partition),
        "annotations": annotations(&facts),
        "containerEdits": { "deviceNodes": files },
    }))
}

fn name(gpu: Gpu<'_>, partition: &Partition) -> String {
    format!("{}.{}", gpu.label(), partition.id())
}

fn file(node: DeviceNode) -> Value {
    json!({ "path": node.path(), "type": "c", "major": node.major(), "minor": node.minor() })
}

/// KFD's cost of the xGMI link to each other device, by which a scheduler keeps a job together.
fn link_weights(gpu: Gpu<'_>, partition: &Partition) -> Option<String> {
    let topology = gpu.topology();
    let node = topology.kfd_node(partition.kfd_node())?;
    let mut weights = Vec::new();
    for peer in topology.gpus() {
        for part in peer.partitions() {
            if let Some(link) = node.xgmi_to(part.kfd_node()) {
                weights.push(format!("{}={}", name(peer, part), link.weight?));
            }
        }
    }
    node.io_links_complete.then(|| weights.join(","))
}

/// A fact that is unknown is left out.
fn annotations(facts: &[(&str, Option<String>)]) -> Value {
    let known = facts.iter().filter_map(|(key, value)| Some((key, value.clone()?)));
    known.map(|(key, value)| (format!("example.org/{key}"), value)).collect()
}
