//! libcuda or NVML does not fit NVIDIA's kernel module. They must be equal in every part of their
//! versions. Only the forward-compatibility package may be newer, and only on a data-centre GPU.

use std::cmp::Ordering;

use super::{Fix, Job, Severity, Tally};
use crate::catalog::Runtime;
use crate::model::{DriverLibraries, DriverLibrary, Enclosure, LibraryKind};

const CUDA: &str = "libcuda.so.1";
const NVML: &str = "libnvidia-ml.so.1";

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    if !job.gpus.iter().any(|gpu| gpu.vendor().has_runtime(Runtime::Cuda)) {
        return;
    }
    let DriverLibraries { cuda, nvml } = &job.surroundings.driver_libraries;
    match (cuda, nvml) {
        (Some(cuda), Some(nvml)) if cuda == nvml => {
            judge(job, tally, &format!("{CUDA} and {NVML} are"), cuda, "CUDA and NVML");
        }
        (None, Some(_)) if job.is_in_container() && !job.surroundings.is_rooted_elsewhere => {
            let message =
                format!("the container was given {NVML} and no {CUDA}, so CUDA finds no driver");
            job.find(tally, Severity::Error, message, &compute_capability());
        }
        _ => {
            match cuda {
                Some(cuda) => judge(job, tally, &format!("{CUDA} is"), cuda, "CUDA"),
                // A program's own RPATH may lead to one, as on NixOS.
                None => tally.skip(CUDA, "it is not in view on the loader's path"),
            }
            if let Some(nvml) = nvml {
                judge(job, tally, &format!("{NVML} is"), nvml, "NVML, which NCCL needs,");
            }
        }
    }
}

/// `subject` names the files, and `user` what needs them.
fn judge(job: &Job<'_>, tally: &mut Tally, subject: &str, library: &DriverLibrary, user: &str) {
    if library.kind == LibraryKind::Stub {
        let message = format!("{subject} taken from the toolkit's stubs, so {user} cannot start");
        return job.find(tally, Severity::Error, message, &without_stubs(library));
    }
    let Some((own, module)) = library.version.as_deref().zip(job.topology.nvidia_driver()) else {
        return tally
            .skip(user.trim_end_matches(','), "its version, or the module's, is not in view");
    };
    let is_compat = library.kind == LibraryKind::Compat;
    let fault = match parts(own).cmp(&parts(module)) {
        Ordering::Equal => return tally.pass(),
        _ if !is_compat => format!("{own}, and the kernel module is {module}"),
        Ordering::Less => {
            format!("{own} from a compat folder, older than the kernel module's {module}")
        }
        Ordering::Greater if job.gpus.iter().any(|gpu| gpu.is_consumer()) => format!(
            "{own} from a compat folder, which a GeForce card does not take over module {module}"
        ),
        Ordering::Greater => return tally.pass(),
    };
    let message = format!("{subject} {fault}, so {user} cannot start");
    job.find(tally, Severity::Error, message, &fix(job, library, own));
}

fn parts(version: &str) -> Vec<Option<u32>> {
    version.split('.').map(|part| part.parse().ok()).collect()
}

fn fix(job: &Job<'_>, library: &DriverLibrary, version: &str) -> Fix {
    let is_images = job.is_in_container() && !job.surroundings.is_rooted_elsewhere;
    if library.shadows_another || library.is_chosen && is_images {
        let holds_it = format!("ls \"$d\"/lib*.so.{version} >/dev/null 2>&1");
        let fix = without_folders(&holds_it);
        return match library.shadows_another {
            true => fix,
            false => {
                fix.remark("and give the container the host's own, as `docker run --gpus` does")
            }
        };
    }
    let removal = format!("find /usr -name 'lib*.so.{version}' -delete && ldconfig");
    match library.kind {
        _ if is_images => Fix::shell(removal)
            .remark("when the image is built; if nvidia-smi fails on the host too, reboot that"),
        LibraryKind::Compat => {
            Fix::shell("sudo sed -i '\\|cuda.*compat|d' /etc/ld.so.conf.d/*.conf && sudo ldconfig")
        }
        LibraryKind::Driver | LibraryKind::Stub => {
            Fix::shell("sudo reboot  # if they still differ then, install the driver again")
        }
    }
}

fn without_stubs(library: &DriverLibrary) -> Fix {
    if library.shadows_another {
        return without_folders(&format!(
            "readlink -e \"$d\"/{CUDA} \"$d\"/{NVML} | grep -q /stubs/"
        ));
    }
    Fix::shell("find /usr -path '*/stubs/lib*.so.1' -delete && ldconfig  # as root")
}

/// `LD_LIBRARY_PATH`, less each folder `$d` of which the shell's `test` is true.
fn without_folders(test: &str) -> Fix {
    let filter = format!("while read -r d; do {test} || echo \"$d\"; done");
    Fix::shell(format!(
        "export LD_LIBRARY_PATH=\"$(echo \"$LD_LIBRARY_PATH\" | tr : '\\n' | {filter} | paste -sd:)\""
    ))
}

/// NVIDIA's container toolkit mounts libcuda only for the `compute` capability.
fn compute_capability() -> Fix {
    Fix::shell("apptainer exec --nv")
        .run_flags("-e NVIDIA_DRIVER_CAPABILITIES=compute,utility")
        .under(
            Enclosure::Kubernetes,
            "env: [{name: NVIDIA_DRIVER_CAPABILITIES, value: \"compute,utility\"}]",
        )
}
