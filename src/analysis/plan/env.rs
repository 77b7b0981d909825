//! The variables that tell communication libraries and launchers of a job's resources.

use std::collections::BTreeSet;

use super::cpus::Host;
use super::rails::Network;
use crate::analysis::hca;
use crate::analysis::runtime::Variable;
use crate::model::{LinkLayer, NicKind, View, join};

/// One port of an RDMA device. It prints as `mlx5_0:1`.
pub(super) struct VerbsPort<'t> {
    pub nic: &'t str,
    pub number: u32,
}

impl std::fmt::Display for VerbsPort<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.nic, self.number)
    }
}

/// EFA is left out: NCCL reaches it through a plugin, and to UCX the list
/// would forbid TCP as well as name devices that older versions cannot open.
pub(super) fn verbs_ports<'t>(
    network: &Network<'t>,
    positions: impl IntoIterator<Item = usize>,
) -> Option<Vec<VerbsPort<'t>>> {
    let mut ports = Vec::new();
    for rail in positions.into_iter().map(|position| &network.rails[position]) {
        // An inferred NIC has only an address for a name, which no library knows it by.
        if rail.nic.kind() != NicKind::Rdma
            || rail.nic.basis() == crate::Basis::Inferred
            || rail.layer == Some(LinkLayer::Efa)
        {
            continue;
        }
        let nic = rail.nic.label();
        ports.extend(rail.ports.iter().map(|port| VerbsPort { nic, number: port.number() }));
        // Every RDMA device has a port 1, and UCX needs one named.
        if rail.ports.is_empty() {
            ports.push(VerbsPort { nic, number: 1 });
        }
    }
    (!ports.is_empty()).then_some(ports)
}

/// NCCL knows a NIC by its place in each rank's own list, so all ranks must have the same list.
pub(super) fn of_job(
    network: &Network<'_>,
    view: &View,
    positions: BTreeSet<usize>,
) -> Vec<Variable> {
    let Some(ports) = verbs_ports(network, positions) else { return Vec::new() };
    let items = ports.iter().map(|port| match hca::rail_and_plane(view, port.nic, port.number) {
        Some(fields) => format!("{port}:{fields}"),
        None => port.to_string(),
    });
    // Without the `=`, NCCL takes names as prefixes, and mlx5_1 would select mlx5_10 too.
    vec![("NCCL_IB_HCA", format!("={}", join(items, ",")))]
}

pub(super) fn of_rank(network: &Network<'_>, own: &[usize], host: &Host) -> Vec<Variable> {
    let mut variables = Vec::new();
    if !network.pairing_is_wrong
        && let Some(ports) = verbs_ports(network, own.iter().copied())
    {
        variables.push(("UCX_NET_DEVICES", join(ports, ",")));
    }
    variables.push((
        "GPUTOPO_NICS",
        join(own.iter().map(|position| network.rails[*position].nic.label()), ","),
    ));
    variables.push(("GPUTOPO_CPUS", join(&host.cpus, "")));
    variables.push(("GPUTOPO_NUMA_NODE", join(&host.numa_nodes, ",")));
    variables
}
