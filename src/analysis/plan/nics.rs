//! Each rank's NICs, decided for the whole machine at once.

use std::collections::BTreeMap;

use super::{Options, placement};
use crate::model::{Device, Error, Nic, Port, Topology, View, Warning};

/// The usable NICs nearest to one GPU: positions among the usable ones, each with its speed.
type Nearest = Vec<(usize, u64)>;

pub(super) fn assign<'t>(
    topology: &'t Topology,
    view: &View,
    options: &Options,
    gpus: &[Device<'t>],
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Vec<Nic<'t>>>, Error> {
    let nics = usable(topology, view, options, warnings)?;
    let distance = |gpu: Device<'t>, nic: Nic<'t>| {
        let class = topology.route(gpu, nic).pci();
        (class.is_none(), class, gpu.numa_node().is_none() || gpu.numa_node() != nic.numa_node())
    };
    let (mut order, mut nearest) = (Vec::new(), Vec::new());
    for (rank, gpu) in gpus.iter().enumerate() {
        let distances: Vec<_> = nics.iter().map(|nic| distance(*gpu, *nic)).collect();
        let best = distances.iter().min().copied();
        let positions: Vec<_> = (0..nics.len()).filter(|at| Some(distances[*at]) == best).collect();
        order.push((best, positions.len(), rank));
        nearest.push(
            positions.iter().copied().zip(speeds(positions.iter().map(|at| nics[*at]))).collect(),
        );
    }
    // Ranks with a NIC close by, or with little choice, go first; the rest even out the load.
    order.sort_unstable();
    let chosen = several_each(&nearest).unwrap_or_else(|| {
        one_each(&nearest, order.into_iter().map(|(.., rank)| rank), nics.len())
    });
    Ok(chosen.into_iter().map(|own| own.into_iter().map(|at| nics[at]).collect()).collect())
}

fn usable<'t>(
    topology: &'t Topology,
    view: &View,
    options: &Options,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Nic<'t>>, Error> {
    let find = |name: &String| {
        let device = topology.find(name)?;
        device
            .as_nic()
            .map(|_| device)
            .ok_or_else(|| Error::invalid(format!("{name} is no RDMA or Slingshot NIC")))
    };
    let only: Vec<_> = options.nics.iter().map(find).collect::<Result<_, _>>()?;
    // One launch script serves nodes that differ, so excluding what is not there is no error.
    let mut excluded = Vec::new();
    for name in &options.excluded_nics {
        match find(name) {
            Ok(device) => excluded.push(device),
            Err(error) => {
                warnings.push(Warning::incomplete(format_args!("nothing was excluded: {error}")))
            }
        }
    }
    // A software device carries cluster traffic only when it is asked to.
    let wanted = |nic: &Nic<'t>| {
        if only.is_empty() { nic.address().is_some() } else { only.contains(&(*nic).into()) }
    };
    let mut nics: Vec<_> =
        topology.nics().filter(wanted).filter(|nic| !excluded.contains(&(*nic).into())).collect();
    let any_wanted = !nics.is_empty();
    nics.retain(|nic| {
        let is_up =
            nic.ports().is_none_or(|ports| ports.is_empty() || ports.iter().any(Port::may_be_up));
        is_up && !nic.device_node().is_some_and(|node| view.bars(node))
    });
    if any_wanted && nics.is_empty() {
        warnings.push(placement("every NIC is down or out of reach, so no rank has one".into()));
    }
    Ok(nics)
}

/// By port rate, or else by slot, whichever is known for all.
fn speeds<'t>(nics: impl Iterator<Item = Nic<'t>> + Clone) -> Vec<u64> {
    let port_rate = |nic: Nic<'t>| {
        nic.ports()?
            .iter()
            .filter(|port| port.may_be_up())
            .filter_map(Port::rate)
            .max()
            .map(|rate| rate.0)
    };
    let slot_rate = |nic: Nic<'t>| Some(Device::from(nic).slot_link()?.bandwidth()?.0);
    let rates: Option<Vec<_>> = nics.clone().map(port_rate).collect();
    let rates = rates.or_else(|| nics.clone().map(slot_rate).collect());
    rates.map_or_else(
        || nics.map(|_| 1).collect(),
        |rates| rates.into_iter().map(u64::from).collect(),
    )
}

/// Where the fastest of the nearest NICs divide into two or more for every rank, with none shared.
fn several_each(nearest: &[Nearest]) -> Option<Vec<Vec<usize>>> {
    let mut pools: BTreeMap<Vec<usize>, Vec<usize>> = BTreeMap::new();
    for (rank, nics) in nearest.iter().enumerate() {
        let fastest = nics.iter().map(|(_, speed)| *speed).max()?;
        pools
            .entry(nics.iter().filter(|(_, speed)| *speed == fastest).map(|(at, _)| *at).collect())
            .or_default()
            .push(rank);
    }
    let mut all: Vec<_> = pools.keys().flatten().collect();
    all.sort_unstable();
    if all.windows(2).any(|pair| pair[0] == pair[1])
        || pools.iter().any(|(nics, ranks)| nics.len() < 2 * ranks.len())
    {
        return None;
    }
    let mut chosen = vec![Vec::new(); nearest.len()];
    for (nics, ranks) in pools {
        for (share, rank) in nics.chunks(nics.len() / ranks.len()).zip(&ranks) {
            chosen[*rank] = share.to_vec();
        }
    }
    Some(chosen)
}

/// Each rank takes the nearest NIC on which it would get the most bandwidth.
fn one_each(
    nearest: &[Nearest],
    order: impl Iterator<Item = usize>,
    nic_count: usize,
) -> Vec<Vec<usize>> {
    let mut load = vec![0u64; nic_count];
    let mut chosen = vec![Vec::new(); nearest.len()];
    for rank in order {
        let share = |(at, speed): &&(usize, u64)| {
            (std::cmp::Reverse((speed << 16) / (load[*at] + 1)), load[*at])
        };
        if let Some(&(at, _)) = nearest[rank].iter().min_by_key(share) {
            load[at] += 1;
            chosen[rank].push(at);
        }
    }
    chosen
}
