use std::collections::BTreeMap;
use std::fmt::Display;

use crate::model::{
    CpuId, CpuSet, DeviceNode, DeviceNodeKind, Error, Gpu, Partition, Remedy, Topology, Warning,
    join,
};

keywords! {
    /// What `Cores=` covers.
    pub SlurmCores {
        /// The GPU's whole socket, as Slurm demands from 24.11.
        Socket = "socket",
        /// Only its local cores, for sites that set `numa_node_as_socket`.
        Local = "local",
    }
}

/// A node's `gres.conf`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GresConf {
    /// The whole file.
    pub text: String,
    /// What can go wrong if it is used as it is. Each is a comment in the file too.
    pub warnings: Vec<Warning>,
}

/// The node's `gres.conf`, with a line for each GPU or partition, in PCI order.
///
/// `Cores` and `Links` are left out where unknown. It needs
/// [`Detail::Full`](crate::Detail::Full).
///
/// # Errors
/// [`Incomplete`](crate::ErrorKind::Incomplete) if no GPU is usable, or the device file of one is
/// unknown: Slurm would then leave it open to every job.
pub fn slurm(topology: &Topology, cores: SlurmCores) -> Result<GresConf, Error> {
    topology.require(crate::Detail::Full)?;
    let any_discrete = topology.gpus().any(|gpu| gpu.may_be_usable() && !gpu.is_integrated());
    let (mut gpus, mut comments) = (Vec::new(), Vec::new());
    for gpu in topology.gpus() {
        let left_out = |why: &dyn Display| format!("# {} is left out: it is {why}", gpu.name());
        match gpu.state().filter(|_| !gpu.may_be_usable()) {
            Some(state) => comments.push(left_out(&state)),
            None if any_discrete && gpu.is_integrated() => comments.push(left_out(&"integrated")),
            None => gpus.push(gpu),
        }
        if gpu.has_mig_instances() {
            comments
                .push(format!("# {} has MIG instances, which need AutoDetect=nvml", gpu.name()));
        }
    }
    if gpus.is_empty() {
        return Err(Error::incomplete("no GPU is usable, so there is nothing for gres.conf"));
    }
    let links = link_counts(topology, &gpus);
    let mut warnings = Vec::new();
    if links.is_none() {
        comments.push("# Links are left out: the wiring between these GPUs is not known".into());
        if !gpus.iter().filter_map(|gpu| gpu.minor()).is_sorted() {
            warnings.push(
                Warning::incomplete(
                    "without Links, Slurm numbers these GPUs by device file, and CUDA by \
                 PCI address; set ConstrainDevices=yes, or give saved `nvidia-smi topo -m` output",
                )
                .remedied_by(Remedy::Import),
            );
        }
    }
    comments.extend(warnings.iter().map(|warning| format!("# warning: {warning}")));

    let (mut lines, mut totals) = (Vec::new(), BTreeMap::<String, usize>::new());
    for (position, &gpu) in gpus.iter().enumerate() {
        let unknown = || Error::incomplete(format!("the device file of {} is unknown", gpu.name()));
        let files = files(gpu).ok_or_else(unknown)?;
        let kind = gpu.model().map(type_name).filter(|name| !name.is_empty());
        *totals.entry(field("gpu:", kind.as_ref())).or_default() += files.len();
        let kind = field(" Type=", kind);
        let cores = field(" Cores=", logical_cores(topology, gpu, cores));
        let links = field(" Links=", links.as_ref().map(|rows| &rows[position]));
        let line = |file| {
            format!("Name=gpu{kind} File={file}{cores}{links} Flags={}_gpu_env", gpu.vendor())
        };
        lines.extend(files.iter().map(line));
    }
    let total = |(kind, count): (&String, _)| {
        format!("{}:{count}", if kind.is_empty() { "gpu" } else { kind })
    };
    comments.insert(0, format!("# In slurm.conf: Gres={}", join(totals.iter().map(total), ",")));
    Ok(GresConf { text: join(comments.into_iter().chain(lines), "\n") + "\n", warnings })
}

/// Nothing, where the value is unknown.
fn field(key: &str, value: Option<impl Display>) -> String {
    value.map(|value| format!("{key}{value}")).unwrap_or_default()
}

/// A row for each GPU, with -1 for itself.
fn link_counts(topology: &Topology, gpus: &[Gpu<'_>]) -> Option<Vec<String>> {
    let mut rows = Vec::new();
    for &from in gpus {
        // Slurm has no way to write the links of a GPU that is several of its devices.
        if from.is_partitioned() {
            return None;
        }
        let mut row = Vec::new();
        for &to in gpus {
            row.push(if from == to {
                -1
            } else {
                i64::from(topology.route(from, to).link()?.count?)
            });
        }
        rows.push(join(row, ","));
    }
    Some(rows)
}

/// As Slurm's own detection spells it, with nothing that its parser would act on.
fn type_name(model: &str) -> String {
    let words = model.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    join(words.filter(|word| !word.is_empty()), "_").to_ascii_lowercase()
}

fn files(gpu: Gpu<'_>) -> Option<Vec<DeviceNode>> {
    if gpu.vendor().row().device_file.is_some() {
        return Some(vec![gpu.device_file()?]);
    }
    if !gpu.partitions().is_empty() {
        return gpu.partitions().iter().map(Partition::render_node).collect();
    }
    Some(vec![gpu.device_node(DeviceNodeKind::Render)?])
}

/// Slurm numbers cores, not CPUs, socket by socket; and within one, by NUMA node, as hwloc does.
fn logical_cores(topology: &Topology, gpu: Gpu<'_>, extent: SlurmCores) -> Option<CpuSet> {
    let local = gpu.cpus()?;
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
