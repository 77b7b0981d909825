//! A monitoring agent's sample: what each GPU is, what it is doing, and who is using it.
//!
//! `cargo run --example gpu_sampler -- [SNAPSHOT [SAVED_OUTPUT]]`
//!
//! AMD's readings are in the kernel's files. NVIDIA's need saved `nvidia-smi -q` and `pmon` output.

use gputopo::process::GpuUser;
use gputopo::telemetry::GpuTelemetry;
use gputopo::{Error, ErrorKind, Gpu, Machine, Vendor};
use serde_json::{Value, json};

fn main() -> Result<(), Error> {
    let mut paths = std::env::args_os().skip(1);
    let mut machine = paths.next().map_or(Ok(Machine::live()), Machine::open)?;
    for saved in paths {
        machine = machine.import_file(saved)?;
    }
    for line in sample(&machine)? {
        println!("{line}");
    }
    Ok(())
}

/// One record for each GPU. What is unknown is `null`, never 0.
pub fn sample(machine: &Machine) -> Result<Vec<Value>, Error> {
    let topology = machine.topology()?;
    let telemetry = machine.telemetry(&topology)?;
    let processes = match machine.processes(&topology) {
        Ok(processes) => Some(processes),
        Err(error) if error.kind() == ErrorKind::Incomplete => None,
        Err(error) => return Err(error),
    };

    let mut records = Vec::new();
    for (gpu, readings) in topology.gpus().zip(&telemetry.gpus) {
        let users: Option<Vec<_>> = processes.as_ref().map(|processes| {
            processes.users.iter().filter(|user| user.gpu == gpu.label()).map(process).collect()
        });
        records.push(json!({
            "card": card(gpu),
            "limits": limits(readings),
            "now": now(readings),
            "state": gpu.state(),
            "processes": users,
            "all_processes_seen": processes.as_ref().is_some_and(|processes| processes.complete),
        }));
    }
    Ok(records)
}

fn card(gpu: Gpu<'_>) -> Value {
    let topology = gpu.topology();
    let (driver, cuda) = match gpu.vendor() {
        Vendor::Amd => (topology.amdgpu_driver(), None),
        Vendor::Nvidia => (topology.nvidia_driver(), topology.newest_cuda()),
        _ => (None, None),
    };
    json!({
        "label": gpu.label(),
        "uuid": gpu.uuid(),
        "address": gpu.address(),
        "vendor": gpu.vendor(),
        "model": gpu.model(),
        "arch": gpu.arch(),
        "memory_bytes": gpu.memory(),
        "driver": driver,
        "cuda": cuda.map(|version| version.to_string()),
        "vbios": gpu.vbios(),
        "firmware": gpu.firmware(),
    })
}

fn limits(readings: &GpuTelemetry) -> Value {
    json!({
        "power_mw": readings.power_cap,
        "least_power_mw": readings.power_cap_min,
        "most_power_mw": readings.power_cap_max,
        "graphics_mhz": readings.graphics.max,
        "memory_mhz": readings.memory.max,
    })
}

fn now(readings: &GpuTelemetry) -> Value {
    json!({
        "busy_percent": readings.busy,
        "memory_busy_percent": readings.memory_busy,
        "memory_used_bytes": readings.memory_used,
        "memory_reserved_bytes": readings.memory_reserved,
        "fan_percent": readings.fan,
        "millicelsius": readings.temperature,
        "power_mw": readings.power,
        "graphics_mhz": readings.graphics.current,
        "memory_mhz": readings.memory.current,
        "performance": readings.pstate,
        "compute_mode": readings.compute_mode,
    })
}

fn process(user: &GpuUser) -> Value {
    json!({
        "pid": user.pid,
        "name": user.name,
        "gpu_percent": user.share,
        "memory_busy_percent": user.memory_busy,
        "memory_bytes": user.memory,
    })
}
