use std::collections::BTreeMap;

use crate::model::{CpuId, CpuSet, Device, Error, GpuRecord, Topology, Vendor, join};

keywords! {
    /// What `Cores=` covers.
    pub SlurmCores {
        /// The GPU's whole socket, as Slurm demands from 24.11.
        Socket = "socket",
        /// Only its local cores, for sites that set `numa_node_as_socket`.
        Local = "local",
    }
}

/// The node's `gres.conf`, with a line for each GPU or partition, in PCI order.
///
/// `Cores` and `Links` are left out where unknown. It needs
/// [`Detail::Full`](crate::Detail::Full).
///
/// # Errors
/// [`Incomplete`](crate::ErrorKind::Incomplete) if no GPU is usable, or the device file of one is
/// unknown: Slurm would then leave it open to every job.
pub fn slurm(topology: &Topology, cores: SlurmCores) -> Result<String, Error> {
    let mut gpus: Vec<_> = topology.0.gpus.iter().filter(|gpu| gpu.may_be_usable()).collect();
    if gpus.iter().any(|gpu| gpu.integrated != Some(true)) {
        gpus.retain(|gpu| gpu.integrated != Some(true));
    }
    if gpus.is_empty() {
        return Err(Error::incomplete("no GPU is usable, so there is nothing for gres.conf"));
    }
    let devices: Vec<_> = gpus.iter().map(|gpu| Device::of_gpu(topology, gpu)).collect();
    let count = |a: Device<'_>, b: Device<'_>| {
        if a == b { Some(-1) } else { topology.route(a, b).link()?.count.map(i64::from) }
    };
    let links: Option<Vec<Vec<_>>> =
        devices.iter().map(|a| devices.iter().map(|b| count(*a, *b)).collect()).collect();
    let links = links.filter(|_| gpus.iter().all(|gpu| !gpu.is_partitioned()));

    let (mut lines, mut totals) = (Vec::new(), BTreeMap::<_, usize>::new());
    for (at, gpu) in gpus.iter().enumerate() {
        let flags = match gpu.vendor {
            Vendor::Amd => "amd_gpu_env",
            Vendor::Nvidia => "nvidia_gpu_env",
            Vendor::Intel => "intel_gpu_env",
        };
        let kind = gpu.model.as_deref().map(type_name).filter(|name| !name.is_empty());
        for file in files(gpu).ok_or_else(|| {
            Error::incomplete(format!("the device file of {} is unknown", gpu.name()))
        })? {
            let fields = [
                kind.as_ref().map(|kind| format!("Type={kind}")),
                Some(format!("File={file}")),
                logical_cores(topology, gpu, cores).map(|cores| format!("Cores={cores}")),
                links.as_ref().map(|links| format!("Links={}", join(&links[at], ","))),
            ];
            lines.push(format!(
                "Name=gpu {} Flags={flags}",
                join(fields.into_iter().flatten(), " ")
            ));
            *totals
                .entry(kind.as_ref().map_or("gpu".into(), |kind| format!("gpu:{kind}")))
                .or_default() += 1;
        }
    }
    let mut comments = vec![format!(
        "# In slurm.conf: Gres={}",
        join(totals.iter().map(|(kind, count)| format!("{kind}:{count}")), ",")
    )];
    let left_out =
        topology.0.gpus.iter().filter(|gpu| !gpus.iter().any(|listed| listed.label == gpu.label));
    comments.extend(left_out.map(|gpu| {
        format!(
            "# {} is left out: it is {}",
            gpu.name(),
            gpu.state
                .filter(|_| !gpu.may_be_usable())
                .map_or("integrated".into(), |state| state.to_string())
        )
    }));
    comments.extend(gpus.iter().filter(|gpu| gpu.has_mig_instances()).map(|gpu| {
        format!("# {} has MIG instances, which only AutoDetect=nvml can list", gpu.name())
    }));
    comments.extend(
        links
            .is_none()
            .then(|| "# Links are left out: the wiring between these GPUs is not known".into()),
    );
    Ok(join(comments.into_iter().chain(lines), "\n") + "\n")
}

/// As Slurm's own detection spells it, with nothing that its parser would act on.
fn type_name(model: &str) -> String {
    join(
        model
            .to_ascii_lowercase()
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
            .filter(|word| !word.is_empty()),
        "_",
    )
}

fn files(gpu: &GpuRecord) -> Option<Vec<String>> {
    let render_node =
        |minor: &str| minor.parse::<u32>().ok().map(|minor| format!("/dev/dri/renderD{minor}"));
    match gpu.vendor {
        Vendor::Nvidia => Some(vec![format!("/dev/nvidia{}", gpu.minor?)]),
        _ if gpu.partitions.is_empty() => Some(vec![
            gpu.device_nodes
                .iter()
                .find_map(|node| render_node(node.strip_prefix("/dev/dri/renderD")?))?,
        ]),
        _ => gpu
            .partitions
            .iter()
            .map(|partition| Some(format!("/dev/dri/renderD{}", partition.render_minor?)))
            .collect(),
    }
}

/// Slurm numbers cores, not CPUs, socket by socket; and within one, by NUMA node, as hwloc does.
fn logical_cores(topology: &Topology, gpu: &GpuRecord, extent: SlurmCores) -> Option<CpuSet> {
    let local = gpu.cpus.as_ref()?;
    let is_local = |cpus: &CpuSet| !cpus.intersection(local).is_empty();
    let first_of_node = |core: &CpuSet| {
        let first = core.iter().next()?;
        topology
            .numa_nodes()?
            .iter()
            .filter_map(|node| node.cpus.as_ref())
            .find(|cpus| cpus.contains(first))?
            .iter()
            .next()
    };
    let mut chosen = Vec::new();
    for package in topology.packages()? {
        let mut cores: Vec<_> = package.cores.as_ref()?.iter().collect();
        cores.sort_by_cached_key(|core| first_of_node(core));
        chosen.extend(
            cores.into_iter().map(|core| {
                is_local(if extent == SlurmCores::Socket { &package.cpus } else { core })
            }),
        );
    }
    let cores: CpuSet =
        (0..).zip(chosen).filter(|(_, chosen)| *chosen).map(|(index, _)| CpuId(index)).collect();
    (!cores.is_empty()).then_some(cores)
}
