//! NCCL's route from each GPU to each NIC, and the NICs that each GPU then prefers.

use super::rccl::{self, AddressGap};
use super::system::{Direct, GpuNode, NicNode, Outcome, Path, System};
use super::{PathType, p2p};
use crate::model::Device;

/// One entry for each GPU and NIC: by GPU, then by NIC.
type Table<T> = Vec<Vec<Option<T>>>;

/// The positions of the NICs that a GPU prefers, in the order of its channels.
pub(super) type Picks = Vec<usize>;

pub(super) struct Network {
    pub routes: Table<Outcome>,
    /// By GPU.
    pub picks: Vec<Option<Picks>>,
}

pub(super) fn network(system: &System<'_>) -> Network {
    let own_paths = own_paths(system);
    let relays = relays(system, &own_paths);
    let mut routes = Vec::new();
    let mut final_paths = Vec::new();
    for gpu in &system.gpus {
        let mut row = Vec::new();
        for nic in &system.nics {
            row.push(route(system, &own_paths, gpu, nic, relays[nic.position]));
        }
        final_paths.push(row.iter().map(|route| Some(route.as_ref()?.path)).collect());
        routes.push(row);
    }
    Network { routes, picks: picks(system, &final_paths) }
}

/// Each GPU's path to each NIC, before the rewrites that depend on other GPUs.
fn own_paths(system: &System<'_>) -> Table<Path> {
    let hyper_v_gap = AddressGap::of_hyper_v(system);
    let mut table = Vec::new();
    for gpu in &system.gpus {
        let mut row = Vec::new();
        for nic in &system.nics {
            row.push(over_pci(system, gpu, nic, hyper_v_gap));
        }
        if gpu.has_c2c {
            // Only the best of its CPU's NICs become P2C.
            for position in best(row.iter().copied()).unwrap_or_default() {
                if let Some(path) = &mut row[position]
                    && path.kind == PathType::Phb
                {
                    path.kind = PathType::P2c;
                }
            }
        }
        table.push(row);
    }
    table
}

fn over_pci(
    system: &System<'_>,
    gpu: &GpuNode<'_>,
    nic: &NicNode<'_>,
    hyper_v_gap: Option<AddressGap>,
) -> Option<Path> {
    let nic_place = nic.place.as_ref()?;
    let mut path = system.over_pci(gpu.place.as_ref()?, nic_place)?;
    // C2C takes the place of the GPU's own PCIe link, and is faster than any NIC's.
    if gpu.has_c2c && path.kind == PathType::Phb {
        path.bandwidth = nic_place.bandwidth_up_to(0);
    }
    if hyper_v_gap.is_some() && hyper_v_gap == AddressGap::between(gpu, nic) {
        path.kind = path.kind.min(PathType::Pxb);
    }
    Some(capped(path, nic))
}

fn capped(path: Path, nic: &NicNode<'_>) -> Path {
    Path { bandwidth: path.bandwidth.min(nic.speed), ..path }
}

/// The positions of the paths with the most bandwidth, and of those with the best type. It is
/// unknown if any path is.
fn best(paths: impl Iterator<Item = Option<Path>>) -> Option<Vec<usize>> {
    let paths: Vec<Path> = paths.collect::<Option<_>>()?;
    let winner =
        paths.iter().max_by(|a, b| a.bandwidth.cmp(&b.bandwidth).then(b.kind.cmp(&a.kind)));
    Some((0..paths.len()).filter(|position| Some(&paths[*position]) == winner).collect())
}

fn nearest_gpus(paths: &Table<Path>, nic: usize) -> Option<Vec<usize>> {
    best(paths.iter().map(|row| row[nic]))
}

fn picks(system: &System<'_>, paths: &Table<Path>) -> Vec<Option<Picks>> {
    system.gpus.iter().map(|gpu| picks_of(gpu, paths)).collect()
}

fn picks_of(gpu: &GpuNode<'_>, paths: &Table<Path>) -> Option<Picks> {
    let nics = best(paths[gpu.position].iter().copied())?;
    let Some(&first) = nics.first() else { return Some(nics) };
    // The GPUs that share a set of NICs each start at another, by their device numbers.
    let sharers = nearest_gpus(paths, first)?.len();
    let mut start = gpu.device_number % sharers;
    if nics.len().is_power_of_two() {
        start = mirrored(start, nics.len().ilog2());
    }
    let mut picks = Vec::new();
    for channel in 0..nics.len().div_ceil(sharers) {
        picks.push(nics[(start + channel) % nics.len()]);
    }
    Some(picks)
}

/// The lowest `bits` bits of `number`, in reverse order.
fn mirrored(number: usize, bits: u32) -> usize {
    number.reverse_bits().checked_shr(usize::BITS - bits).unwrap_or(0)
}

/// For each NIC, the GPU that others may send through to reach it. NCCL calls that PXN.
fn relays<'s, 't>(system: &'s System<'t>, paths: &Table<Path>) -> Vec<Option<&'s GpuNode<'t>>> {
    let mut relays = vec![None; system.nics.len()];
    if !system.variables.uses_pxn {
        return relays;
    }
    // Of the nearest GPUs, it is the one that uses the NIC for its earliest channel.
    let picks = picks(system, paths);
    for (nic, relay) in relays.iter_mut().enumerate() {
        let mut earliest = usize::MAX;
        for gpu in nearest_gpus(paths, nic).unwrap_or_default() {
            let channel = picks[gpu].iter().flatten().position(|picked| *picked == nic);
            if let Some(channel) = channel
                && channel < earliest
            {
                earliest = channel;
                *relay = Some(&system.gpus[gpu]);
            }
        }
    }
    relays
}

fn route(
    system: &System<'_>,
    paths: &Table<Path>,
    gpu: &GpuNode<'_>,
    nic: &NicNode<'_>,
    relay: Option<&GpuNode<'_>>,
) -> Option<Outcome> {
    let own = paths[gpu.position][nic.position]?;
    // Which GPU relays for a NIC depends on where all the others are.
    if system.has_data_direct && system.variables.uses_pxn && !gpu.neighbours.is_empty() {
        return None;
    }
    if let Some(relay) = relay
        && gpu.neighbours.contains(&relay.position)
        && p2p::route(system, gpu, relay)?.direct == Direct::On
    {
        let theirs = paths[relay.position][nic.position]?;
        let direct = gdr(system, relay, nic, theirs.kind);
        let is_better = theirs.bandwidth > own.bandwidth || own.kind > PathType::Pxn;
        if theirs.kind <= PathType::P2c && is_better && !matches!(direct, Direct::Off(_)) {
            return Some(Outcome { path: Path { kind: PathType::Pxn, ..theirs }, direct });
        }
    }
    let direct = gdr(system, gpu, nic, own.kind);
    if own.kind >= PathType::Phb || !matches!(direct, Direct::Off(_)) {
        return Some(Outcome { path: own, direct });
    }
    // Without GPUDirect RDMA, data is staged in host memory.
    let detour = system.through_cpu(gpu.place.as_ref()?, nic.place.as_ref()?)?;
    Some(Outcome { path: capped(detour, nic), direct })
}

fn gdr(system: &System<'_>, gpu: &GpuNode<'_>, nic: &NicNode<'_>, kind: PathType) -> Direct {
    let gpu_support = stated_support(gpu.gpu.into());
    let nic_support = stated_support(nic.nic.into());
    let is_consumer_card = gpu.gpu.model().is_some_and(|model| model.contains("GeForce"));
    if !gpu_support.unwrap_or(!is_consumer_card) || nic_support == Some(false) {
        return Direct::Off("the GPU or the NIC does not support GPUDirect RDMA".into());
    }
    let level = gdr_level(system, gpu, nic);
    if kind > level {
        // Without C2C no path is P2C, and people know the default as PXB.
        let shown = if level == PathType::P2c && !gpu.has_c2c { PathType::Pxb } else { level };
        return Direct::Off(format!("{kind} is past the GPUDirect RDMA level, {shown}"));
    }
    if nic_support == Some(true) || system.topology.has_peer_memory() {
        return Direct::On;
    }
    Direct::If("it needs DMA-BUF or a peer-memory module")
}

fn stated_support(device: Device<'_>) -> Option<bool> {
    device.as_function()?.layout()?.gdr
}

/// The farthest type on which GPUDirect RDMA is allowed.
fn gdr_level(system: &System<'_>, gpu: &GpuNode<'_>, nic: &NicNode<'_>) -> PathType {
    if let Some(level) = system.variables.gdr_level {
        level
    } else if rccl::share_a_quadrant(system, gpu, nic) {
        PathType::Phb
    } else if !system.variables.allows_gdr_over_c2c {
        PathType::Pxb
    } else {
        PathType::P2c
    }
}
