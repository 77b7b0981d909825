//! The process can open no GPU. sysfs lists every GPU of the host, so a container that was given
//! none, or a user outside the files' group, sees a healthy machine that no runtime can use.

use std::collections::BTreeSet;

use super::device_files::Barred;
use super::{Fix, Job, NO_PROCESS, Severity, Tally};
use crate::catalog::Runtime;
use crate::model::{DeviceAccess, DeviceNodeKind, Enclosure, Gpu, GpuState, Permission, Vendor};

enum Reach {
    /// At least one GPU. These files of the others lack only a group.
    Some(Barred),
    None(Barred),
    /// A cgroup hides every GPU, so that even their files are unknown.
    Hidden,
    Unknown,
}

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    let cards = job.cards();
    let Some(devices) = &job.surroundings.devices else {
        return tally.skip("/dev", NO_PROCESS);
    };
    if cards.is_empty() {
        return tally.skip("GPUs", "no driver here offers one for compute");
    }
    let mut by_vendor = Vec::new();
    for vendor in BTreeSet::from_iter(cards.iter().map(|gpu| gpu.vendor())) {
        let own: Vec<_> = cards.iter().copied().filter(|gpu| gpu.vendor() == vendor).collect();
        by_vendor.push((vendor, reach(vendor, &own, devices)));
    }
    // A job has one vendor's GPUs, and another's may only drive a display.
    let has_any = by_vendor.iter().any(|(_, reach)| matches!(reach, Reach::Some(_)));
    let worst = if has_any { Severity::Info } else { Severity::Error };
    for (vendor, reach) in by_vendor {
        let brand = vendor.brand();
        match reach {
            Reach::Some(others) if others.is_empty() => tally.pass(),
            Reach::Some(others) => {
                let message = format!("some {brand} GPUs cannot be used: {}", others.cause());
                job.find(tally, Severity::Warning, message, &fix(vendor, &others));
            }
            Reach::None(barred) if may_yet_be_made(job, vendor, &barred, devices) => {
                let message =
                    format!("{}, until CUDA first runs and makes its files", barred.cause());
                job.find(tally, Severity::Info, message, &fix(vendor, &barred));
            }
            Reach::None(barred) => {
                let message = format!("no {brand} GPU can be used: {}", barred.cause());
                job.find(tally, worst, message, &fix(vendor, &barred));
            }
            Reach::Hidden => {
                let message =
                    format!("no {brand} GPU can be used: a container or a cgroup hides them all");
                let outside = Fix::shell(
                    "cat /proc/self/cgroup  # whatever made this cgroup must give it a GPU",
                );
                job.find(tally, worst, message, &to_be_given(vendor, outside));
            }
            Reach::Unknown if has_any => {}
            Reach::Unknown => tally.skip(brand, "the GPUs' device files are unknown"),
        }
    }
}

fn reach(vendor: Vendor, gpus: &[Gpu<'_>], devices: &DeviceAccess) -> Reach {
    let kind = vendor.row().device_file.unwrap_or(DeviceNodeKind::Render);
    let mut needed: Vec<_> =
        vendor.row().control_files.iter().map(|path| path.to_string()).collect();
    let mut own = Vec::new();
    for gpu in gpus.iter().filter(|gpu| gpu.may_be_usable()) {
        own.extend(gpu.device_nodes().filter(|node| node.kind() == kind).map(|node| node.path()));
    }
    // To be given only some of a machine's GPUs is normal.
    let has_one = own.iter().any(|path| devices.files.get(path) == Some(&Permission::Granted));
    if !has_one {
        let is_any_there = own.iter().any(|path| devices.files.contains_key(path));
        own.retain(|path| !is_any_there || devices.files.contains_key(path));
        needed.append(&mut own);
    }
    let barred = Barred::among(&needed, devices);
    if !barred.is_empty() {
        return Reach::None(barred);
    }
    if has_one {
        own.retain(|path| matches!(devices.files.get(path), Some(Permission::NeedsGroup(_))));
        return Reach::Some(Barred::among(&own, devices));
    }
    let are_hidden = gpus.iter().all(|gpu| gpu.state() == Some(GpuState::Hidden));
    if are_hidden { Reach::Hidden } else { Reach::Unknown }
}

/// libcuda has the setuid `nvidia-modprobe` make what is missing, which works only on the host.
fn may_yet_be_made(job: &Job<'_>, vendor: Vendor, barred: &Barred, devices: &DeviceAccess) -> bool {
    vendor.has_runtime(Runtime::Cuda)
        && barred.denied.is_empty()
        && devices.is_hosts
        && !job.is_in_container()
}

fn fix(vendor: Vendor, barred: &Barred) -> Fix {
    let to_make = match vendor.row().runtime {
        Some(Runtime::Cuda) => "sudo nvidia-smi -L && sudo nvidia-modprobe -u -c 0",
        Some(Runtime::Rocm | Runtime::LevelZero) | None => {
            "sudo udevadm trigger  # or, in a sandbox, bind the host's files into /dev"
        }
    };
    let mut fix = to_be_given(vendor, barred.in_shell(to_make));
    if barred.missing.is_empty() {
        // Apptainer shows the host's files, so what denies them is further out.
        fix = fix.not_under(Enclosure::Apptainer);
    }
    barred.fix(fix)
}

fn to_be_given(vendor: Vendor, in_shell: Fix) -> Fix {
    let resource = |name| format!("resources: {{limits: {{{name}: 1}}}}");
    let fix = in_shell
        .under(Enclosure::Slurm, "#SBATCH --gpus-per-node=1  # or as many as the job needs");
    match vendor.row().runtime {
        Some(Runtime::Cuda) => fix
            .run_flags("--gpus all")
            .under(Enclosure::Podman, "podman run --device nvidia.com/gpu=all")
            .under(Enclosure::Apptainer, "apptainer exec --nv")
            .under(Enclosure::Kubernetes, resource("nvidia.com/gpu")),
        Some(Runtime::Rocm) => fix
            .run_flags("--device /dev/kfd --device /dev/dri")
            .under(Enclosure::Apptainer, "apptainer exec --rocm")
            .under(Enclosure::Kubernetes, resource("amd.com/gpu")),
        Some(Runtime::LevelZero) => fix
            .run_flags("--device /dev/dri")
            .under(Enclosure::Apptainer, "apptainer exec --bind /dev/dri")
            .under(Enclosure::Kubernetes, resource("gpu.intel.com/i915")),
        None => fix,
    }
}
