//! nvidia-smi's layouts. Scripts ignore warnings, so what is unknown here is an error.

use crate::model::{
    Device, Error, FabricLink, Gpu, LinkKind, NicKind, PciClass, Remedy, Topology, Vendor, View,
    join,
};

const LEGEND: &str = "
Legend:

  X    = The device itself
  SYS  = Over PCIe, and over the interconnect that joins two NUMA nodes
  NODE = Over PCIe, between two host bridges of one NUMA node
  PHB  = Over PCIe, through one host bridge
  PXB  = Over several PCIe switches, short of the host bridge
  PIX  = Over one PCIe switch at most
";
const NVLINK_LEGEND: &str = "  NV#  = Over # NVLinks together\n";
/// The first drivers that print NUMA affinity, that number NICs, and that print a GPU's own node.
const NUMA_COLUMN: u32 = 450;
const NUMBERED_NICS: u32 = 525;
const GPU_NUMA_COLUMN: u32 = 535;

/// Inside a job, nvidia-smi lists and numbers the job's GPUs alone.
fn gpus<'t>(topology: &'t Topology, view: &View) -> Result<Vec<Gpu<'t>>, Error> {
    let listed =
        topology.gpus().filter(|gpu| gpu.vendor() == Vendor::Nvidia && !view.bars_gpu(*gpu));
    // Leaving it out would give its number to the next GPU.
    if let Some(lost) = listed.clone().find(|gpu| gpu.state() == Some(crate::GpuState::Lost)) {
        return Err(Error::incomplete(format!("{} is lost", lost.name())));
    }
    let gpus: Vec<_> = listed.filter(|gpu| gpu.may_be_usable()).collect();
    if gpus.is_empty() {
        Err(Error::incomplete("NVIDIA's driver lists no GPU here"))
    } else {
        Ok(gpus)
    }
}

fn heading(index: usize, gpu: Gpu<'_>) -> Result<String, Error> {
    let unknown = || {
        let what = format!("the model or UUID of {} is unknown", gpu.name());
        if gpu.topology().is_only_saved_output() {
            return Error::incomplete(format!("{what}; ask the sender for `nvidia-smi -L`"));
        }
        Error::incomplete(format!("{what}; give saved `nvidia-smi -q` output, or wake it"))
            .remedied_by(Remedy::ImportOrWake)
    };
    let (model, uuid) = gpu.model().zip(gpu.uuid()).ok_or_else(unknown)?;
    Ok(format!("GPU {index}: {model} (UUID: {uuid})\n"))
}

fn lacks_nvlink_facts(what: &str, command: &str) -> Error {
    Error::incomplete(format!(
        "NVIDIA's files do not show {what}; use `topo -mp` for PCI alone, or give saved \
         `nvidia-smi {command}` output"
    ))
    .remedied_by(Remedy::Import)
}

/// `nvidia-smi -L`.
///
/// # Errors
/// [`Incomplete`](crate::ErrorKind::Incomplete) if a GPU's model or UUID is unknown.
pub fn list(topology: &Topology, view: &View) -> Result<String, Error> {
    gpus(topology, view)?.into_iter().enumerate().map(|(index, gpu)| heading(index, gpu)).collect()
}

/// `nvidia-smi nvlink --status`.
///
/// # Errors
/// [`Incomplete`](crate::ErrorKind::Incomplete) if the state of a link is unknown.
pub fn nvlink_status(topology: &Topology, view: &View) -> Result<String, Error> {
    let unknown = || lacks_nvlink_facts("the state of every NVLink", "nvlink --status");
    let mut text = String::new();
    for (index, gpu) in gpus(topology, view)?.into_iter().enumerate() {
        let all_stated = |links: &&[FabricLink]| links.iter().all(|link| link.active.is_some());
        let links = gpu.fabric_links().filter(all_stated).ok_or_else(unknown)?;
        text += &heading(index, gpu)?;
        for (number, link) in links.iter().enumerate() {
            let state = if link.active == Some(true) {
                format!("{} GB/s", f64::from(link.rate.ok_or_else(unknown)?.get()) / 1000.0)
            } else {
                "<inactive>".into()
            };
            text += &format!("\t Link {number}: {state}\n");
        }
    }
    Ok(text)
}

/// `topo -m`, or without `nvlink` `topo -mp`, as the machine's own driver version lays it out.
///
/// # Errors
/// [`Incomplete`](crate::ErrorKind::Incomplete) if a cell is unknown.
pub fn topo(topology: &Topology, view: &View, nvlink: bool) -> Result<String, Error> {
    let driver: u32 = topology
        .nvidia_driver()
        .and_then(|version| version.split('.').next()?.parse().ok())
        .unwrap_or(NUMA_COLUMN);
    let gpus = gpus(topology, view)?;
    let on_pci = |nic: &crate::model::Nic<'_>| {
        nic.address().is_some() || topology.functions().next().is_none()
    };
    let nics: Vec<_> =
        topology.all_nics().filter(|nic| nic.kind() == NicKind::Rdma).filter(on_pci).collect();
    let devices: Vec<_> = gpus
        .iter()
        .map(|gpu| Device::from(*gpu))
        .chain(nics.iter().map(|nic| Device::from(*nic)))
        .collect();
    let nic_labels = nics.iter().enumerate().map(|(at, nic)| {
        if driver >= NUMBERED_NICS { format!("NIC{at}") } else { nic.label().into() }
    });
    let labels: Vec<_> = (0..gpus.len()).map(|at| format!("GPU{at}")).chain(nic_labels).collect();
    let columns = match driver {
        ..NUMA_COLUMN => 1,
        NUMA_COLUMN..GPU_NUMA_COLUMN => 2,
        _ => 3,
    };
    let trailing = |cells: [String; 3]| cells[..columns].join("\t");

    let mut text = format!(
        "\t{}\t{}\n",
        labels.join("\t"),
        trailing(["CPU Affinity", "NUMA Affinity", "GPU NUMA ID"].map(String::from))
    );
    for (label, from) in labels.iter().zip(&devices) {
        let cells: Vec<_> =
            devices.iter().map(|to| cell(*from, *to, nvlink)).collect::<Result<_, _>>()?;
        let known = |value: Option<String>| value.unwrap_or("N/A".into());
        let affinity = from.as_gpu().map(|gpu| {
            let memory_node =
                format!("\t{}", known(gpu.memory_node().map(|node| node.to_string())));
            [
                known(gpu.cpus().map(ToString::to_string)),
                known(gpu.numa_node().map(|node| node.to_string())),
                memory_node,
            ]
        });
        text +=
            &format!("{label}\t{}\t{}\n", cells.join("\t"), trailing(affinity.unwrap_or_default()));
    }
    text += LEGEND;
    text += if nvlink { NVLINK_LEGEND } else { "" };
    if driver >= NUMBERED_NICS && !nics.is_empty() {
        text += &format!(
            "\nNIC Legend:\n\n{}\n",
            join(
                nics.iter().enumerate().map(|(at, nic)| format!("  NIC{at}: {}\n", nic.label())),
                ""
            )
        );
    }
    Ok(text)
}

fn cell(from: Device<'_>, to: Device<'_>, nvlink: bool) -> Result<String, Error> {
    let route = from.topology().route(from, to);
    if nvlink {
        let link = route.link().ok_or_else(|| lacks_nvlink_facts("NVLink wiring", "topo -m"))?;
        if let (LinkKind::Nvlink, Some(count)) = (link.kind, link.count) {
            return Ok(format!("NV{count}"));
        }
    }
    match route.pci() {
        Some(PciClass::Same) => Ok(" X ".into()),
        Some(class) => Ok(class.to_string()),
        None => Err(Error::incomplete(format!(
            "the PCI class from {} to {} is unknown; `gputopo matrix` shows what is known",
            from.label(),
            to.label()
        ))),
    }
}
